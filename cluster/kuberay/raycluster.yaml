# A standing cluster that grows from no workers to 64 spot workers. Needs KubeRay 1.6 or later, which
# makes the token and keeps it in a Secret named as the cluster is. See docs/cluster.md.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: sweeps
spec:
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
  workerGroupSpecs:
    - groupName: spot
      replicas: 0
      minReplicas: 0
      maxReplicas: 64
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          # Spot machines as GKE, EKS, Karpenter and AKS mark them. Without any, others are used.
          affinity:
            nodeAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  preference:
                    matchExpressions: [{key: cloud.google.com/gke-spot, operator: In, values: ["true"]}]
                - weight: 100
                  preference:
                    matchExpressions: [{key: eks.amazonaws.com/capacityType, operator: In, values: [SPOT]}]
                - weight: 100
                  preference:
                    matchExpressions: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]
                - weight: 100
                  preference:
                    matchExpressions: [{key: kubernetes.azure.com/scalesetpriority, operator: In, values: [spot]}]
          tolerations:
            - {key: cloud.google.com/gke-spot, operator: Exists, effect: NoSchedule}
            - {key: kubernetes.azure.com/scalesetpriority, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: exploration-sweeps:0.1.0
              envFrom:
                - secretRef: {name: sweep-credentials}
              resources:
                requests: {cpu: "15", memory: 28Gi}
                limits: {cpu: "15", memory: 28Gi}
