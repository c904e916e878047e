listen: :9480
objective: 10m
alertmanager: [http://alertmanager-0:9093, http://alertmanager-1:9093]

clusters:
  - name: eu
    bootstrap-server: kafka-eu:9093
    command-config: eu.properties
    exclude-group: ["console-consumer-*"]
  - name: us
    bootstrap-server: kafka-us:9093
    describe-only: true
    client:
      security.protocol: SASL_SSL
      sasl.mechanism: SCRAM-SHA-512
      sasl.username: headway
      sasl.password: ${file:/run/secrets/kafka-us}
  - name: jobs
    rabbitmq: http://rabbit:15672
    rabbitmq-user: headway
    rabbitmq-password-file: /run/secrets/rabbit

groups:
  - match: "billing-*"
    objective: 30s
    reaction-time: 5m
