# Scales a Deployment by flyball_replica_load, without KEDA. docs/recipes/autoscaling.md has the rule for prometheus-adapter.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: workers
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: workers
  minReplicas: 1
  maxReplicas: 20
  metrics:
    - type: Pods
      pods:
        metric:
          name: flyball_replica_load
        target:
          type: AverageValue
          averageValue: "1"
  behavior:
    scaleUp:
      # The last step must have shown in the figure before the next is taken.
      stabilizationWindowSeconds: 60
    scaleDown:
      stabilizationWindowSeconds: 300
