# A service and its relay in one pod. Set both images, the brokers, the group and the topics.
#
# The service must outlive the relay's drain, or the calls that are running fail and are
# repeated. So it is the service that is declared as the sidecar: Kubernetes 1.29 and later
# start it before the relay, and send it SIGTERM only once the relay has exited. On an older
# cluster, move it to `containers` with a preStop hook that sleeps for 310 seconds.
#
# The tests run a relay with these settings, but have not applied this file to a cluster.
apiVersion: v1
kind: ConfigMap
metadata:
  name: billing-relay
data:
  # Read only at start: after a change, run `kubectl rollout restart deployment/billing`.
  relay.yaml: |
    bootstrap-server: kafka:9092
    group: billing
    topic: orders
    dead-letter-topic: orders.dlq
    to: http://127.0.0.1:3000/records
    # Probes and Prometheus come to the pod's address, not to loopback.
    listen: ":9481"
    # To pause, set the rate or release held records while it runs. Whoever reaches the
    # port can then do so: close it with a NetworkPolicy, or add web-config.
    # allow-control: true
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  replicas: 2
  # A release that fails every call turns unready. This gives it the time to, so that
  # the rollout stops with old pods left.
  minReadySeconds: 30
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: billing}
  template:
    metadata:
      labels: {app.kubernetes.io/name: billing}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9481"
    spec:
      # Both containers share it: the drain, the last commit, then the service's own stop. The
      # drain ends with the last running call, after 5 minutes at most. Raise this with `timeout`.
      terminationGracePeriodSeconds: 360
      automountServiceAccountToken: false
      # A Service named headway would otherwise set HEADWAY_* variables, which are settings.
      enableServiceLinks: false
      initContainers:
        # It needs no startup probe, since the relay joins the group only once the port is
        # open. If you add a liveness probe, allow for the longest block of the event loop.
        - name: service
          restartPolicy: Always
          image: registry.example.com/billing:1.0.0
          resources:
            requests: {cpu: 500m, memory: 256Mi}
          # What the restricted Pod Security Standard asks. 1000 is the user of Node.js's images.
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
      containers:
        - name: relay
          image: registry.example.com/headway:1.0.0 # Its entry point is the headway binary.
          args: [relay, --config, /etc/headway/relay.yaml]
          ports:
            - {name: metrics, containerPort: 9481}
          # Fails only if the relay has hung. A restart would mend neither Kafka nor the service.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          # Drop this one if the pod also takes traffic from a Service, which would lose
          # every pod at once when the handler's dependency fails.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          # Raise the memory along with max-buffer, which is 64MiB by default.
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: relay-config, mountPath: /etc/headway, readOnly: true}
      volumes:
        - name: relay-config
          configMap: {name: billing-relay}
