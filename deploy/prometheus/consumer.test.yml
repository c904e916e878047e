rule_files: [consumer.rules.yml]
tests:
  - name: waits between 400 and 500 ms warn, and longer ones page
    interval: 1m
    input_series:
      - {series: 'headway_consumer_wait_seconds_bucket{group="quick", le="0.4"}', values: 0+995x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="quick", le="0.5"}', values: 0+995x6}
      - {series: 'headway_consumer_wait_seconds_count{group="quick"}', values: 0+1000x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="near", le="0.4"}', values: 0+950x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="near", le="0.5"}', values: 0+1000x6}
      - {series: 'headway_consumer_wait_seconds_count{group="near"}', values: 0+1000x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="over", le="0.4"}', values: 0+900x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="over", le="0.5"}', values: 0+950x6}
      - {series: 'headway_consumer_wait_seconds_count{group="over"}', values: 0+1000x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="idle", le="0.4"}', values: 0+0x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="idle", le="0.5"}', values: 0+0x6}
      - {series: 'headway_consumer_wait_seconds_count{group="idle"}', values: 0+0x6}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="HeadwayConsumerWaitNearObjective", group="near"}', value: 1}
          - {labels: '{alertname="HeadwayConsumerWaitNearObjective", group="over"}', value: 1}
          - {labels: '{alertname="HeadwayConsumerWaitOverObjective", group="over"}', value: 1}

  - name: a consumer that finishes nothing is late, and one slow call among many is not
    interval: 1m
    input_series:
      - {series: 'headway_consumer_wait_seconds_bucket{group="hung", le="0.4"}', values: 0+0x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="hung", le="0.5"}', values: 0+0x6}
      - {series: 'headway_consumer_wait_seconds_count{group="hung"}', values: 0+0x6}
      - {series: 'headway_consumer_partition_oldest_record_age_seconds{group="hung"}', values: 1+60x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="busy", le="0.4"}', values: 0+1000x6}
      - {series: 'headway_consumer_wait_seconds_bucket{group="busy", le="0.5"}', values: 0+1000x6}
      - {series: 'headway_consumer_wait_seconds_count{group="busy"}', values: 0+1000x6}
      - {series: 'headway_consumer_partition_oldest_record_age_seconds{group="busy"}', values: 3x6}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="HeadwayConsumerWaitNearObjective", group="hung"}', value: 1}
          - {labels: '{alertname="HeadwayConsumerWaitOverObjective", group="hung"}', value: 1}

  - name: an outage, held records and lost data
    interval: 1m
    input_series:
      - {series: 'headway_consumer_breaker_open{group="cut-off"}', values: 1x6}
      - {series: 'headway_consumer_breaker_open{group="well"}', values: 0x6}
      - {series: 'headway_consumer_held_records{group="poisoned"}', values: 2x6}
      - {series: 'headway_consumer_held_records{group="well"}', values: 0x6}
      - {series: 'headway_consumer_expired_offsets_total{group="late"}', values: 0 0 40x4}
      - {series: 'headway_consumer_expired_offsets_total{group="well"}', values: 7x6}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="HeadwayConsumerBreakerOpen", group="cut-off"}', value: 1}
          - {labels: '{alertname="HeadwayConsumerHoldsRecords", group="poisoned"}', value: 1}
          - {labels: '{alertname="HeadwayConsumerDataExpired", group="late"}', value: 1}

  - name: a partial outage that lasts warns with its figures, and a whole or a passing one does not
    interval: 1m
    input_series:
      - {series: 'headway_consumer_partial_outage{group="split", instance="a"}', values: 1x6}
      - {series: 'headway_consumer_outage_records{group="split", instance="a"}', values: 200x6}
      - {series: 'headway_consumer_failing_ratio{group="split", instance="a"}', values: 0.08x6}
      - {series: 'headway_consumer_partial_outage{group="split", instance="b"}', values: 1x6}
      - {series: 'headway_consumer_outage_records{group="split", instance="b"}', values: 100x6}
      - {series: 'headway_consumer_failing_ratio{group="split", instance="b"}', values: 0.12x6}
      - {series: 'headway_consumer_partial_outage{group="cut-off"}', values: 0x6}
      - {series: 'headway_consumer_outage_records{group="cut-off"}', values: 90x6}
      - {series: 'headway_consumer_partial_outage{group="passing"}', values: 0 0 0 0 1 1 0}
      - {series: 'headway_consumer_outage_records{group="passing"}', values: 0 0 0 0 9 9 0}
    alert_rule_test:
      - alertname: HeadwayConsumerPartialOutage
        eval_time: 5m
        exp_alerts:
          - exp_labels: {group: split, severity: warning}
            exp_annotations:
              summary: Group split is in a partial outage, and 300 records wait for a dependency.
              description: >-
                10% of first attempts fail. The rest are handled until the waiting records fill the buffer. More replicas will not help.
              runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#partial_outage

  - name: a tenant that stays down is named, and one that floods or recovers is not
    interval: 1m
    input_series:
      - {series: 'headway_consumer_tenant_waiting_records{group="g", tenant="acme", reason="down", instance="a"}', values: 100x7}
      - {series: 'headway_consumer_tenant_waiting_records{group="g", tenant="acme", reason="down", instance="b"}', values: 200x7}
      - {series: 'headway_consumer_tenant_waiting_records{group="g", tenant="bulk", reason="flooding"}', values: 9000x7}
      - {series: 'headway_consumer_tenant_waiting_records{group="g", tenant="brief", reason="down"}', values: 5 5 5 stale}
    alert_rule_test:
      - alertname: HeadwayConsumerTenantDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {group: g, tenant: acme, severity: warning}
            exp_annotations:
              summary: Tenant acme of group g is down, and 300 of its records wait.
              description: The other tenants go on. Mend it before the topic's retention deletes its records. More replicas will not help.
              runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#tenant_outage
