# Required: the image that you built from the Dockerfile.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The --config file, as in docs/configuration.md. It is stored in a Secret if it has a URL or a client's
# settings, and otherwise in a ConfigMap. It may refer to passwords but not hold them. A change restarts the pod.
config: {}
#  bootstrap-server: kafka:9093
#  command-config: /etc/secrets/kafka-client/client.properties
#  objective: 5m

# Existing Secrets. Each key becomes a file in mountPath, which is /etc/secrets/NAME unless you set it.
secretMounts: []
#  - name: kafka-client

# The container's environment: for ${env:NAME} in config, and for settings that are secrets themselves.
# Values that are written out here are stored in a Secret.
env: []
#  - name: HEADWAY_WEBHOOK
#    valueFrom: {secretKeyRef: {name: slack, key: url}}
envFrom: []

# More than one needs PostgreSQL, through which the copies are one monitor.
replicas: 1

# An existing Secret, and its key that holds a URL such as postgres://headway:PASSWORD@db:5432/headway.
# With it the store is that database, pods have no volume, and a new pod is ready before an old one stops.
postgres:
  existingSecret: ""
  key: uri

# Without PostgreSQL, the volume of the store, which keeps history, incidents and what was announced: see docs/store.md.
persistence:
  # true makes a claim, and false an emptyDir, which lasts as long as the pod. auto makes a claim unless the cluster
  # has no default StorageClass. If you may not list those, say true or false.
  enabled: auto
  storageClass: ""
  # Enough for 2,000 groups.
  size: 2Gi
  existingClaim: ""

# For files that are not in a Secret, such as a krb5.conf in a ConfigMap.
extraVolumes: []
extraVolumeMounts: []

service:
  type: ClusterIP
  port: 9480
  annotations: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  labels: {}
  # Any fields of an endpoint. With web-config, add its scheme, tlsConfig and basicAuth here.
  endpoint: {}

# By default the probes ask /healthz and /readyz. With web-config, which can demand a password or a
# certificate that the kubelet does not have, there is only a startup probe that waits for the port.
# Setting any of startupProbe, livenessProbe and readinessProbe here replaces all of the defaults.
probes: {}

# Enough for 1,000 groups of 100 partitions: see docs/benchmarks.md.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 512Mi}

# An existing ServiceAccount, such as one that is bound to an IAM role for MSK.
serviceAccountName: ""

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

fullnameOverride: ""
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
