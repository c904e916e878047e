bootstrap-server: kafka:9092
group: billing
topic: orders
dead-letter-topic: orders.dlq
to: http://127.0.0.1:3000/records
# Probes and Prometheus come to the pod's address, not to loopback.
listen: ":9481"
# A call that outlasts the drain is cancelled, and repeated by the next owner.
drain-timeout: 20s
