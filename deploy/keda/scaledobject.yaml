# Scales the Deployment `billing` by Headway's advice for the group `billing`.
# It needs the monitor of monitor.yaml, and KEDA 2.19 or later: before that, the fallback
# does not start a workload that is at zero. See docs/scaling.md.
#
# The tests ask a real monitor for this URL and value, but have not applied this file to a cluster.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: billing
spec:
  scaleTargetRef:
    name: billing
  # To scale to zero, set this and the monitor's min-replicas to 0.
  minReplicaCount: 1
  # Keep it equal to the monitor's max-replicas, or the advice will name sizes that never come.
  maxReplicaCount: 48
  # The monitor answers 503 when it does not know. This then keeps the present size,
  # and starts one replica if there is none. The default behavior, static, would shrink a busy group.
  fallback:
    failureThreshold: 3
    replicas: 1
    behavior: currentReplicasIfHigher
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # An HPA ignores a change within 10%, such as from 19 to 20. The advice is steady
        # by itself, so it needs no tolerance. The field takes the HPAConfigurableTolerance
        # feature gate (Kubernetes 1.33 and later): without it, delete both.
        scaleUp:
          tolerance: "0"
        scaleDown:
          tolerance: "0"
          stabilizationWindowSeconds: 300
  triggers:
    # Use no lag trigger beside this one: the HPA follows whichever asks for more.
    - type: metrics-api
      # With a target of 1, the value is the number of replicas. `Value` would multiply it by the pods.
      metricType: AverageValue
      metadata:
        # KEDA asks from its own namespace, so name the monitor's.
        url: http://headway-monitor.default.svc:9480/api/v1/scale?group=billing
        valueLocation: replicas
        targetValue: "1"
        activationTargetValue: "0"
