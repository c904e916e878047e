bootstrap-server: kafka:9092
listen: ":9480"
objective: 5m
target-utilization: 80%
min-replicas: 1
max-replicas: 48
