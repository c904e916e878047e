listen: 127.0.0.1:0
external-url: http://SERVER/headway
metrics-detail: topic
compat: kafka_exporter
alertmanager: [http://SERVER]
webhook:
  - http://SERVER/hook
interval: 10s
window: 2m
objective: 5m
reaction_time: 1h
exclude-group: [console-consumer-*, '_.*']
target-utilization: 70%
groups:
  - match: billing-*
    objective: 30s
    min-replicas: 0
    max-replicas: 12
clusters:
  - name: eu
    bootstrap-server: SERVER
    describe-only: yes
    isolation-level: read_committed
    client:
      security.protocol: SASL_SSL
      sasl: {mechanism: SCRAM-SHA-512, username: headway, password: example}
    groups:
      - match: [search, 'index-\d+']
        catch-up-time: 1d
  - name: jobs
    rabbitmq: http://monitoring:example@SERVER
