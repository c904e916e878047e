rule_files: [monitor.rules.yml]
tests:
  - name: alerts carry the owner, and go no further than the group allows
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x5}
      - {series: 'headway_group_backlog{cluster="eu", group="billing"}', values: 9x5}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x5}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x5}
      - {series: 'headway_group_owner{cluster="eu", group="billing", owner="payments"}', values: 1x5}
      - {series: 'headway_group_status{cluster="eu", group="stray", status="stalled"}', values: 1x5}
      - {series: 'headway_group_urgent{cluster="eu", group="stray"}', values: 1x5}
      - {series: 'headway_group_status{cluster="eu", group="indexer", status="behind"}', values: 1x5}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="indexer"}', values: 900x5}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="indexer"}', values: 300x5}
      - {series: 'headway_group_finding{cluster="eu", group="indexer", cause="data_expired"}', values: 1x5}
      - {series: 'headway_group_finding{cluster="eu", group="indexer", cause="retention_risk"}', values: 1x5}
      - {series: 'headway_group_owner{cluster="eu", group="indexer", owner="search"}', values: 1x5}
      - {series: 'headway_group_quiet{cluster="eu", group="indexer", alerts="warning"}', values: 1x5}
      - {series: 'headway_group_status{cluster="eu", group="nightly", status="stalled"}', values: 1x5}
      - {series: 'headway_group_urgent{cluster="eu", group="nightly"}', values: 1x5}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="nightly"}', values: 900x5}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="nightly"}', values: 300x5}
      - {series: 'headway_group_finding{cluster="eu", group="nightly", cause="data_expired"}', values: 1x5}
      - {series: 'headway_group_finding{cluster="eu", group="nightly", cause="retention_risk"}', values: 1x5}
      - {series: 'headway_group_finding{cluster="eu", group="nightly", cause="disk_risk"}', values: 1x5}
      - {series: 'headway_group_problem{cluster="eu", group="nightly", kind="denied"}', values: 1x5}
      - {series: 'headway_throttling_seconds{cluster="eu", group="nightly", topic="orders"}', values: 600x5}
      - {series: 'headway_group_quiet{cluster="eu", group="nightly", alerts="none"}', values: 1x5}
      # A queue of the same name is another's.
      - {series: 'headway_group_status{cluster="eu", vhost="/", group="nightly", status="stalled"}', values: 1x5}
      - {series: 'headway_group_owner{cluster="eu", vhost="/", group="nightly", owner="mail"}', values: 1x5}
    promql_expr_test:
      - expr: group by (alertname, vhost, group, owner, severity) (ALERTS)
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", group="billing", owner="payments", severity="critical"}', value: 1}
          - {labels: '{alertname="HeadwayGroupStalled", group="stray", severity="critical"}', value: 1}
          - {labels: '{alertname="HeadwayGroupNearObjective", group="indexer", owner="search", severity="warning"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective", group="indexer", owner="search", severity="warning"}', value: 1}
          - {labels: '{alertname="HeadwayGroupDataExpired", group="indexer", owner="search", severity="warning"}', value: 1}
          - {labels: '{alertname="HeadwayGroupRetentionRisk", group="indexer", owner="search", severity="warning"}', value: 1}
          - {labels: '{alertname="HeadwayGroupStalledNotUrgent", vhost="/", group="nightly", owner="mail", severity="warning"}', value: 1}

  - name: an alert ends while its group is quiet, and comes back with the new owner
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x9}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x9}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x9}
      - {series: 'headway_group_quiet{cluster="eu", group="billing", alerts="none"}', values: _x3 1 1 stale}
      - {series: 'headway_group_owner{cluster="eu", group="billing", owner="payments"}', values: 1x6 stale}
      - {series: 'headway_group_owner{cluster="eu", group="billing", owner="ledger"}', values: _x7 1x2}
    promql_expr_test:
      - {expr: 'group by (owner) (ALERTS)', eval_time: 2m, exp_samples: [{labels: '{owner="payments"}', value: 1}]}
      - {expr: 'group by (owner) (ALERTS)', eval_time: 3m, exp_samples: []}
      - {expr: 'group by (owner) (ALERTS)', eval_time: 5m, exp_samples: [{labels: '{owner="payments"}', value: 1}]}
      - {expr: 'group by (owner) (ALERTS)', eval_time: 7m, exp_samples: [{labels: '{owner="ledger"}', value: 1}]}

  - name: a warning keeps its owner, and does not become a page, while the monitor is away
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x3 stale}
      - {series: 'headway_group_status{cluster="eu", group="indexer", status="stalled"}', values: 1x3 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="indexer"}', values: 1x3 stale}
      - {series: 'headway_group_owner{cluster="eu", group="indexer", owner="search"}', values: 1x3 stale}
      - {series: 'headway_group_quiet{cluster="eu", group="indexer", alerts="warning"}', values: 1x3 stale}
    promql_expr_test:
      - expr: group by (alertname, owner, severity) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", owner="search", severity="warning"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorBlind", severity="critical"}', value: 1}

  - name: partitions with no leader page their group's owner, and an election does not
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x9}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="unknown"}', values: 1x5 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="ok"}', values: _x6 1x3}
      - {series: 'headway_group_leaderless{cluster="eu", group="billing"}', values: 1x4 stale}
      - {series: 'headway_group_owner{cluster="eu", group="billing", owner="payments"}', values: 1x9}
      - {series: 'headway_group_status{cluster="eu", group="search", status="unknown"}', values: 1x9}
      - {series: 'headway_group_leaderless{cluster="eu", group="search"}', values: _ 1 stale}
    promql_expr_test:
      - expr: group by (group, owner, severity) (ALERTS{alertname="HeadwayGroupStalled"})
        eval_time: 5m
        exp_samples:
          - {labels: '{group="billing", owner="payments", severity="critical"}', value: 1}
      - expr: ALERTS{alertname="HeadwayGroupStalled"}
        eval_time: 8m
        exp_samples: []
