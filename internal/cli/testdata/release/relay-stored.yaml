bootstrap-server: [SERVER]
group: billing
topic: [orders, refunds]
to: http://SERVER/records
listen: 127.0.0.1:0
dead-letter-topic: orders.dlq
header:
  X-Team: payments
timeout: 10s
max-concurrency: 64
rate-limit: 5k/s
max-buffer: 32MiB
key: json:customer.id
batch-size: 100
batch-wait: 50ms
class: header:type
shed-class: [view]
shed-after: 10m
shed-keep: 10%
start-at: latest
