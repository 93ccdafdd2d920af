# MLflow on PostgreSQL, with artifacts in your S3 bucket, reachable as http://mlflow:5000 inside the
# namespace. It starts only once the Secret `mlflow` exists. See docs/cluster.md.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mlflow-postgres}
spec:
  serviceName: mlflow-postgres
  selector:
    matchLabels: {app: mlflow-postgres}
  template:
    metadata:
      labels: {app: mlflow-postgres}
    spec:
      containers:
        - name: postgres
          image: postgres:15
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: PGDATA, value: /var/lib/postgresql/data/mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: mlflow, key: PGPASSWORD}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1, --username, mlflow]}
          resources:
            requests: {cpu: "1", memory: 2Gi}
          volumeMounts:
            - {name: database, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: database}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
---
apiVersion: v1
kind: Service
metadata: {name: mlflow-postgres}
spec:
  clusterIP: None
  selector: {app: mlflow-postgres}
  ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: mlflow-postgres}
spec:
  podSelector:
    matchLabels: {app: mlflow-postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: mlflow}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mlflow}
spec:
  selector:
    matchLabels: {app: mlflow}
  template:
    metadata:
      labels: {app: mlflow}
    spec:
      enableServiceLinks: false  # the Service would set MLFLOW_PORT to a URL, which MLflow reads
      securityContext: {runAsNonRoot: true}
      containers:
        - name: mlflow
          image: sweeps-mlflow:3.19.0
          env:
            - {name: PGHOST, value: mlflow-postgres}
            - {name: MLFLOW_SERVER_ALLOWED_HOSTS, value: "mlflow:5000,localhost:*,127.0.0.1:*"}
          envFrom:
            - secretRef: {name: mlflow}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: "2", memory: 3Gi}
---
apiVersion: v1
kind: Service
metadata: {name: mlflow}
spec:
  type: ClusterIP
  selector: {app: mlflow}
  ports: [{port: 5000}]
