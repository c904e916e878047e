# Alerts on the metrics that headwayprom offers for a consumer. docs/metrics.md explains them.
groups:
  - name: headway-consumer
    rules:
      # For an objective of 500 ms at the 99th percentile. Both bounds are edges
      # of buckets, so nothing is interpolated. A wait is counted when its call
      # returns, so a consumer that finishes nothing is judged by its oldest record.
      - alert: HeadwayConsumerWaitNearObjective
        expr: |
          1 - sum by (group) (rate(headway_consumer_wait_seconds_bucket{le="0.4"}[2m]))
            / sum by (group) (rate(headway_consumer_wait_seconds_count[2m])) > 0.01
          or max by (group) (headway_consumer_partition_oldest_record_age_seconds) > 0.4
            unless sum by (group) (rate(headway_consumer_wait_seconds_count[2m])) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Over 1% of the records of group {{ $labels.group }} wait longer than 400 ms, of the 500 ms allowed.
          description: &limit The metric headway_consumer_limited_by says what keeps the consumer from going faster.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#consumer_wait

      - alert: HeadwayConsumerWaitOverObjective
        expr: |
          1 - sum by (group) (rate(headway_consumer_wait_seconds_bucket{le="0.5"}[2m]))
            / sum by (group) (rate(headway_consumer_wait_seconds_count[2m])) > 0.01
          or max by (group) (headway_consumer_partition_oldest_record_age_seconds) > 0.5
            unless sum by (group) (rate(headway_consumer_wait_seconds_count[2m])) > 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Over 1% of the records of group {{ $labels.group }} wait longer than the 500 ms allowed.
          description: *limit
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#consumer_wait

      - alert: HeadwayConsumerBreakerOpen
        expr: max by (group) (headway_consumer_breaker_open) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Every call of the handler of group {{ $labels.group }} fails.
          description: headway explain says whether the calls panic, time out or are refused. The records wait, and none is lost.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#downstream_outage

      - alert: HeadwayConsumerPartialOutage
        expr: sum by (group) (headway_consumer_outage_records and headway_consumer_partial_outage == 1)
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Group {{ $labels.group }} is in a partial outage, and {{ $value | humanize }} records wait for a dependency.
          description: >-
            {{ with printf "avg(headway_consumer_failing_ratio{group=%q})" $labels.group | query }}{{ . | first | value | humanizePercentage }}{{ else }}Some{{ end }}
            of first attempts fail. The rest are handled until the waiting records fill the buffer. More replicas will not help.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#partial_outage

      - alert: HeadwayConsumerTenantDown
        expr: sum by (group, tenant) (headway_consumer_tenant_waiting_records{reason="down"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Tenant {{ $labels.tenant }} of group {{ $labels.group }} is down, and {{ $value | humanize }} of its records wait.
          description: The other tenants go on. Mend it before the topic's retention deletes its records. More replicas will not help.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#tenant_outage

      - alert: HeadwayConsumerHoldsRecords
        expr: sum by (group) (headway_consumer_held_records) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Group {{ $labels.group }} holds rejected records, and a person must decide whether they are bad or a deploy is.
          description: >-
            Its commits cannot pass them. If they wait for a token, call Consumer.ReleaseHeld, or POST /api/v1/release to a relay
            that has --allow-control. Each is tried once more before it is dead-lettered. The consumer's log gives the offsets and the reason.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#held_records

      - alert: HeadwayConsumerDataExpired
        expr: sum by (group) (increase(headway_consumer_expired_offsets_total[15m])) > 0
        labels:
          severity: critical
        annotations:
          summary: Records were deleted before group {{ $labels.group }} read them.
          description: Raise the topic's retention until the group has caught up. The consumer's log gives the offsets.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#data_expired
