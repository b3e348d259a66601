# Scales a Deployment by flyball_replica_load, through KEDA. docs/recipes/autoscaling.md explains it.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: workers
spec:
  scaleTargetRef:
    name: workers
  # The figure comes from the replicas, so one must run.
  minReplicaCount: 1
  maxReplicaCount: 20
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleUp:
          # The last step must have shown in the figure before the next is taken.
          stabilizationWindowSeconds: 60
        scaleDown:
          stabilizationWindowSeconds: 300
  triggers:
    - type: prometheus
      # The figure is a factor on the replicas that there are.
      metricType: Value
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # `and` leaves out replicas that have gone.
        query: avg(avg_over_time(flyball_replica_load{job="workers"}[1m]) and flyball_replica_load{job="workers"})
        threshold: "1"
        # No answer must not read as no work.
        ignoreNullValues: "false"
