# One sweep on a cluster of its own, which is removed afterwards. Needs KubeRay 1.6 or later, and the
# sweep file and its modules in a ConfigMap named `sweep`. See docs/cluster.md.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: sweep
spec:
  entrypoint: >-
    explore run /sweep/sweep.yaml --address auto
    --out s3://my-bucket/sweeps/first --tracking-uri http://mlflow:5000
  runtimeEnvYAML: |
    env_vars: {RAY_JOB_STOP_WAIT_TIME_S: "60"}
  backoffLimit: 3  # after a lost head, the same command continues on a new cluster
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {version: v2, idleTimeoutSeconds: 60}
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: {num-cpus: "0"}  # the head's cores are the driver's
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: head
              image: exploration-sweeps:0.1.0
              envFrom:
                - secretRef: {name: sweep-credentials}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: sweep, mountPath: /sweep}
          volumes:
            - name: sweep
              configMap: {name: sweep}
    workerGroupSpecs:
      - groupName: spot
        replicas: 0
        minReplicas: 0
        maxReplicas: 64
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            # GKE's spot machines; raycluster.yaml has the other clouds' labels.
            nodeSelector: {cloud.google.com/gke-spot: "true"}
            tolerations:
              - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: exploration-sweeps:0.1.0
                envFrom:
                  - secretRef: {name: sweep-credentials}
                resources:
                  requests: {cpu: "15", memory: 28Gi}
                  limits: {cpu: "15", memory: 28Gi}
