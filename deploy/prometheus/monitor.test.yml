rule_files: [monitor.rules.yml]
tests:
  - name: a stall outlasts a new monitor that at first takes it for a steady backlog
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x9}
      - {series: 'headway_group_info{cluster="eu", group="billing"}', values: 1x9}
      - {series: 'headway_group_warming_up{cluster="eu", group="billing"}', values: 0x4 1 1 0x3}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x4 stale _ 1x3}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x4 stale _ 1x3}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="behind"}', values: _x5 1 1 stale}
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="HeadwayGroupStalled"}', value: 1}]

  - name: a stall outlasts a dark cluster and a restart, and ends with recovery
    interval: 1m
    input_series:
      # Stalled until 4m, dark until 9m, the monitor gone until 14m, warming up until 16m, and then well.
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x4 1x4 stale _x4 1 1 0x5}
      - {series: 'headway_group_info{cluster="eu", group="billing"}', values: 1x9 stale _x6 1x5}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="unknown"}', values: _x5 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="ok"}', values: _x17 1x5}
      - {series: 'headway_group_cause{cluster="eu", group="billing", cause="no_consumers"}', values: 1x4 stale}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="billing"}', values: 900x4 stale _x11 0x5}
      - {series: 'headway_group_time_lag_at_most_seconds{cluster="eu", group="billing"}', values: 900x4 stale _x11 0x5}
      - {series: 'headway_group_problem{cluster="eu", group="billing", kind="unreachable"}', values: _x5 1x4 stale}
      - {series: 'headway_cluster_problem{cluster="eu", kind="warming_up"}', values: _x15 1 1 stale}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="billing"}', values: 300x9 stale _x6 300x5}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: # With the objective gone, the pages do not wait.
          - {labels: '{alertname="HeadwayGroupStalled", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective", group="billing"}', value: 1}
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupNearObjective", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorBlind"}', value: 1}
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupNearObjective", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorBlind"}', value: 1}
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupNearObjective", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective", group="billing"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorBlind"}', value: 1}
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples: []
    alert_rule_test:
      - alertname: HeadwayGroupStalled
        eval_time: 2m
        exp_alerts:
          - exp_labels: {cluster: eu, group: billing, severity: critical}
            exp_annotations:
              summary: Group billing has stalled.
              cause: no_consumers
              description: The group's page in Headway, or headway explain, gives the evidence and the next step.
              runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#no_consumers

  - name: deleting a group ends its alert
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x9}
      - {series: 'headway_group_info{cluster="eu", group="old"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="old", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="old"}', values: 1x4 stale}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", group="old"}', value: 1}
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: []

  - name: doubt alone opens nothing
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x9}
      - {series: 'headway_group_info{cluster="eu", group="new"}', values: 1x9}
      - {series: 'headway_group_status{cluster="eu", group="new", status="unknown"}', values: 1x9}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []

  - name: time lag warns at 80% and pages over 100%, but not for what may be a marker
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x5}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="well"}', values: 239x5}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="well"}', values: 300x5}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="near"}', values: 240x5}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="near"}', values: 300x5}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="over"}', values: 301x5}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="over"}', values: 300x5}
      - {series: 'headway_group_time_lag_at_most_seconds{cluster="eu", group="marker"}', values: 9000x5}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="marker"}', values: 0x5}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="marker"}', values: 300x5}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupNearObjective", group="near"}', value: 1}
          - {labels: '{alertname="HeadwayGroupNearObjective", group="over"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective", group="over"}', value: 1}

  - name: forecasts, lost data and denied groups
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x12}
      - {series: 'headway_group_finding{cluster="eu", group="growing", cause="retention_risk"}', values: 1x12}
      - {series: 'headway_group_finding{cluster="eu", group="growing", cause="disk_risk"}', values: 1x12}
      - {series: 'headway_group_finding{cluster="eu", group="late", cause="data_expired"}', values: 1x12}
      - {series: 'headway_group_finding{cluster="eu", group="skewed", cause="hot_partition"}', values: 1x12}
      - {series: 'headway_group_backlog{cluster="eu", group="late"}', values: 1x12}
      - {series: 'headway_group_problem{cluster="eu", group="hr", kind="denied"}', values: 1x12}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupAtRisk", group="growing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupRetentionRisk", group="growing"}', value: 1}
          - {labels: '{alertname="HeadwayGroupDataExpired", group="late"}', value: 1}
          - {labels: '{alertname="HeadwayGroupUnmeasured", group="hr"}', value: 1}
      - expr: group by (alertname) (ALERTS{severity="critical"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupRetentionRisk"}', value: 1}
          - {labels: '{alertname="HeadwayGroupDataExpired"}', value: 1}

  - name: a blind cluster is one alert
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 1x12}
      - {series: 'headway_group_problem{cluster="eu", group="billing", kind="unreachable"}', values: 1x12}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="HeadwayMonitorBlind"}', value: 1}

  - name: a monitor that was never scraped is missed
    interval: 1m
    input_series:
      - {series: 'up', values: 0x5}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="HeadwayMonitorBlind"}', value: 1}

  - name: queues are named with their vhost, a stream alerts nobody, and an alarm alerts once
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="mq"}', values: 0x15}
      - {series: 'headway_group_status{cluster="mq", vhost="a/b", group="jobs", status="stalled"}', values: 1x15}
      - {series: 'headway_group_urgent{cluster="mq", vhost="a/b", group="jobs"}', values: 1x15}
      - {series: 'headway_group_problem{cluster="mq", vhost="/", group="audit", kind="unsupported"}', values: 1x15}
      - {series: 'headway_group_finding{cluster="mq", vhost="/", group="jobs", cause="publishers_blocked"}', values: 1x15}
      - {series: 'headway_group_finding{cluster="mq", vhost="a/b", group="jobs", cause="publishers_blocked"}', values: 1x15}
    alert_rule_test:
      - {eval_time: 14m, alertname: HeadwayGroupUnmeasured}
      - eval_time: 14m
        alertname: HeadwayGroupStalled
        exp_alerts:
          - exp_labels: {cluster: mq, vhost: a/b, group: jobs, severity: critical}
            exp_annotations:
              summary: Queue jobs in vhost a/b has stalled.
              cause: unknown
              description: The queue's page in Headway, or headway explain, gives the evidence and the next step.
              runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#unknown
      - eval_time: 14m
        alertname: HeadwayPublishersBlocked
        exp_alerts:
          - exp_labels: {cluster: mq, severity: critical}
            exp_annotations:
              summary: A memory or disk alarm blocks the publishers of cluster mq.
              description: A queue's page in Headway, or headway explain, gives the evidence and the next step.
              runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#publishers_blocked

  - name: time lag closes only by its upper bound
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x12}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="behind"}', values: 1x12}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="billing"}', values: 300x12}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="billing"}', values: 330x3 0x9}
      - {series: 'headway_group_time_lag_at_most_seconds{cluster="eu", group="billing"}', values: _x6 400 280 250 200x3}
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupNearObjective"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective"}', value: 1}
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupNearObjective"}', value: 1}
          - {labels: '{alertname="HeadwayGroupOverObjective"}', value: 1}
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupNearObjective"}', value: 1}
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []

  - name: a healthy cluster of the same name hides nothing while a monitor is gone for hours, and returns blind
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{instance="a", cluster="default"}', values: 0x4 stale _x174 1x9 0x9}
      - {series: 'headway_cluster_info{instance="a", cluster="default", cluster_id="A"}', values: 1x4 stale _x184 1x9}
      - {series: 'headway_build_info{instance="a"}', values: 1x4 stale _x174 1x19}
      - {series: 'headway_cluster_problem{instance="a", cluster="default", kind="unreachable"}', values: _x180 1x9 stale}
      - {series: 'headway_group_status{instance="a", cluster="default", group="billing", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{instance="a", cluster="default", group="billing"}', values: 1x4 stale}
      - {series: 'headway_group_status{instance="a", cluster="default", group="billing", status="ok"}', values: _x190 1x9}
      - {series: 'headway_cluster_blind{instance="b", cluster="default"}', values: 0x199}
      - {series: 'headway_cluster_info{instance="b", cluster="default", cluster_id="B"}', values: 1x199}
      - {series: 'headway_group_status{instance="b", cluster="default", group="billing", status="ok"}', values: 1x199}
    promql_expr_test:
      - expr: group by (alertname, cluster_id) (ALERTS{alertstate="firing"})
        eval_time: 179m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", cluster_id="A"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorBlind", cluster_id="A"}', value: 1}
      - expr: group by (alertname, cluster_id) (ALERTS{alertstate="firing"})
        eval_time: 189m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", cluster_id="A"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorBlind", cluster_id="A"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorBlind"}', value: 1}
      - expr: group by (alertname, cluster_id) (ALERTS{alertstate="firing"})
        eval_time: 190m
        exp_samples: []

  - name: a standing limit is one warning, and hides neither a deletion nor an outage
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 1x12}
      - {series: 'headway_cluster_problem{cluster="eu", kind="denied"}', values: 1x12}
      - {series: 'headway_cluster_rounds_total{cluster="eu"}', values: 1+6x12}
      - {series: 'headway_group_backlog{cluster="eu", group="other"}', values: 0x12}
      - {series: 'headway_group_info{cluster="eu", group="billing"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x4 stale}
      - {series: 'headway_cluster_problem{cluster="eu", kind="unreachable"}', values: _x8 1x4}
    promql_expr_test:
      - expr: group by (alertname, kind) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorPartlyBlind", kind="denied"}', value: 1}
      - expr: group by (alertname, kind) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="HeadwayMonitorPartlyBlind", kind="denied"}', value: 1}
      - expr: group by (alertname, kind) (ALERTS{alertstate="firing"})
        eval_time: 11m
        exp_samples:
          - {labels: '{alertname="HeadwayMonitorPartlyBlind", kind="denied"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorPartlyBlind", kind="unreachable"}', value: 1}

  - name: a group that a restarted and limited monitor does not list is held
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 1x25}
      - {series: 'headway_cluster_problem{cluster="eu", kind="denied"}', values: 1x25}
      - {series: 'headway_cluster_rounds_total{cluster="eu"}', values: 50+6x4 1+6x20}
      - {series: 'headway_group_backlog{cluster="eu", group="other"}', values: 0x25}
      - {series: 'headway_group_info{cluster="eu", group="billing"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x4 stale}
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorPartlyBlind"}', value: 1}

  - name: a cluster that is taken out of the configuration takes its alerts along
    interval: 1m
    input_series:
      - {series: 'headway_build_info', values: 1x9}
      - {series: 'headway_cluster_blind{cluster="us"}', values: 0x9}
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x4 stale}
      - {series: 'headway_cluster_info{cluster="eu", cluster_id="A"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x4 stale}
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled"}', value: 1}
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: []

  - name: losing sight of retention, disks or alarms is no recovery
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x12}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="behind"}', values: 1x12}
      - {series: 'headway_group_finding{cluster="eu", group="billing", cause="retention_risk"}', values: 1x4 stale}
      - {series: 'headway_group_finding{cluster="eu", group="billing", cause="disk_risk"}', values: 1x4 stale}
      - {series: 'headway_group_limited{cluster="eu", group="billing", revoked="true"}', values: _x5 1x4 stale}
      - {series: 'headway_disk_size_bytes{cluster="eu"}', values: 9x4 stale _x4 9x2}
      - {series: 'headway_cluster_blind{cluster="mq"}', values: 0x12}
      - {series: 'headway_group_backlog{cluster="mq", vhost="/", group="jobs"}', values: 0x12}
      - {series: 'headway_group_status{cluster="mq", vhost="/", group="jobs", status="ok"}', values: 1x12}
      - {series: 'headway_group_finding{cluster="mq", vhost="/", group="jobs", cause="publishers_blocked"}', values: 1x4 stale}
      - {series: 'headway_cluster_problem{cluster="mq", kind="failed"}', values: _x5 1x4 stale}
    promql_expr_test:
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupRetentionRisk"}', value: 1}
          - {labels: '{alertname="HeadwayGroupAtRisk"}', value: 1}
          - {labels: '{alertname="HeadwayPublishersBlocked"}', value: 1}
          - {labels: '{alertname="HeadwayMonitorPartlyBlind"}', value: 1}
      - expr: group by (cluster, kind) (ALERTS{alertname="HeadwayMonitorPartlyBlind", alertstate="firing"})
        eval_time: 9m
        exp_samples:
          - {labels: '{cluster="eu", kind="denied"}', value: 1}
          - {labels: '{cluster="mq", kind="failed"}', value: 1}
      - expr: group by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: []

  - name: a group whose topics are deleted has nothing left to alert on, unlike one whose topics are denied
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x6}
      - {series: 'headway_group_info{cluster="eu", group="emptied"}', values: 1x6}
      - {series: 'headway_group_members{cluster="eu", group="emptied"}', values: 1x6}
      - {series: 'headway_group_backlog{cluster="eu", group="emptied"}', values: 9x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="emptied", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="emptied"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="emptied", status="unknown"}', values: _x5 1 1}
      - {series: 'headway_group_info{cluster="eu", group="denied"}', values: 1x6}
      - {series: 'headway_group_members{cluster="eu", group="denied"}', values: 1x6}
      - {series: 'headway_group_backlog{cluster="eu", group="denied"}', values: 9x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="denied", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="denied"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="denied", status="unknown"}', values: _x5 1 1}
      - {series: 'headway_group_problem{cluster="eu", group="denied", kind="denied"}', values: _x5 1 1}
    promql_expr_test:
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="HeadwayGroupStalled", group="denied"}', value: 1}

  - name: a group that has caught up and rests before a marker has recovered
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x8}
      - {series: 'headway_group_info{cluster="eu", group="billing"}', values: 1x8}
      - {series: 'headway_group_backlog{cluster="eu", group="billing"}', values: 9x4 1x3}
      - {series: 'headway_group_limited{cluster="eu", group="billing", revoked="false"}', values: 1x8}
      - {series: 'headway_group_objective_seconds{cluster="eu", group="billing"}', values: 300x8}
      - {series: 'headway_group_time_lag_at_least_seconds{cluster="eu", group="billing"}', values: 400x4 0x3}
      - {series: 'headway_group_time_lag_at_most_seconds{cluster="eu", group="billing"}', values: 400x8}
      - {series: 'headway_group_finding{cluster="eu", group="billing", cause="retention_risk"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="stalled"}', values: 1x4 stale}
      - {series: 'headway_group_urgent{cluster="eu", group="billing"}', values: 1x4 stale}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="unknown"}', values: _x5 1x3}
      - {series: 'headway_group_caught_up{cluster="eu", group="billing"}', values: _x7 1 1}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{}', value: 4}
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 7m
        exp_samples: []

  - name: throttling warns once it lasts, outlives a restart, and ends when the gates open
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x12}
      - {series: 'headway_group_info{cluster="eu", group="billing"}', values: 1x12}
      - {series: 'headway_group_status{cluster="eu", group="billing", status="ok"}', values: 1x12}
      - {series: 'headway_throttling_seconds{cluster="eu", group="billing", topic="orders"}', values: 0+60x6 0 60 120 stale}
    promql_expr_test:
      - {expr: 'group by (alertname) (ALERTS{alertstate="firing"})', eval_time: 4m, exp_samples: []}
      - expr: group by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{alertname="HeadwayProducersThrottled", group="billing"}', value: 1}]
      - {expr: 'group by (alertname) (ALERTS{alertstate="firing"})', eval_time: 11m, exp_samples: []}

  - name: a store that fails warns once that lasts, and not for a moment's lock
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 0x14}
      - {series: 'headway_store_healthy{job="lag", instance="a"}', values: 0 0 1 0x7 1x3}
    alert_rule_test:
      - alertname: HeadwayStoreFailing
        eval_time: 9m
        exp_alerts:
          - exp_labels: {job: lag, severity: warning}
            exp_annotations:
              summary: Headway cannot use its store, so a restart would lose history and repeat alerts.
              description: Measuring and alerting go on. The first page of a says what is wrong, and how to mend it.
              runbook_url: https://github.com/headway/headway/blob/main/docs/store.md#when-it-fails
    promql_expr_test:
      - {expr: 'group by (alertname) (ALERTS{alertstate="firing"})', eval_time: 7m, exp_samples: []}
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 9m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: 'group by (alertname) (ALERTS{alertstate="firing"})', eval_time: 12m, exp_samples: []}

  - name: a monitor that keeps dying in its first round is blind, though it shows early offsets
    interval: 1m
    input_series:
      - {series: 'headway_cluster_blind{cluster="eu"}', values: 1x5}
      - {series: 'headway_cluster_problem{cluster="eu", kind="warming_up"}', values: 1x5}
      - {series: 'headway_cluster_rounds_total{cluster="eu"}', values: 0x5}
      - {series: 'headway_group_info{cluster="eu", group="billing"}', values: 1 stale 1 stale 1 stale}
    promql_expr_test:
      - expr: 'group by (alertname) (ALERTS{alertstate="firing"})'
        eval_time: 4m
        exp_samples: [{labels: '{alertname="HeadwayMonitorBlind"}', value: 1}]
