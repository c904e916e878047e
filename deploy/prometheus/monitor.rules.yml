# Alerts on the metrics of `headway serve`, for teams that alert through
# Prometheus instead of --alertmanager. docs/metrics.md explains them.
groups:
  - name: headway-monitor
    rules:
      # Each cluster of each monitor, with its own ID once that is known. Two monitors
      # may give different clusters one name, so every rule joins its metrics to this.
      - record: monitor:headway_cluster:info
        expr: |
          topk by (job, instance, cluster) (1, group by (job, instance, cluster, cluster_id) (headway_cluster_info))
          or on (job, instance, cluster) group by (job, instance, cluster) (headway_cluster_blind)

      # Clusters that a running monitor has stopped watching, and names whose ID has since been learned.
      - record: cluster:headway_retired:present
        expr: |
          (
            group by (cluster, cluster_id) (
              last_over_time(monitor:headway_cluster:info[1h]) and on (job, instance) headway_build_info
              unless on (job, instance, cluster) monitor:headway_cluster:info{cluster_id=""}
            )
            or group by (cluster) (monitor:headway_cluster:info)
          )
          unless on (cluster, cluster_id) monitor:headway_cluster:info

      # Clusters with something to measure, of which no monitor measures anything. The early offsets of a first round do not count.
      - record: cluster:headway_dark:present
        expr: |
          group by (cluster, cluster_id) (
            group by (job, instance, cluster) (headway_cluster_problem or headway_group_problem unless headway_group_problem{kind="unsupported", vhost!=""})
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )
          unless group by (cluster, cluster_id) (
            (
              headway_group_backlog
              or headway_group_info unless on (job, instance, cluster, vhost, group) headway_group_problem
              unless on (job, instance, cluster) headway_cluster_rounds_total == 0
            )
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )

      - record: group:headway_status:info
        expr: group by (cluster, cluster_id, vhost, group, status) (headway_group_status * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      - record: group:headway_finding:info
        expr: group by (cluster, cluster_id, vhost, group, cause) (headway_group_finding * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      - record: group:headway_cause:info
        expr: group by (cluster, cluster_id, vhost, group, cause) (headway_group_cause * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      # Groups that are unknown only for a last offset, which may be a transaction marker.
      - record: group:headway_caught_up:present
        expr: group by (cluster, cluster_id, vhost, group) (headway_group_caught_up * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      # The share of its objective that a group has surely used, and the most that it may have.
      - record: group:headway_objective_used:ratio
        expr: |
          max by (cluster, cluster_id, vhost, group) (
            headway_group_time_lag_at_least_seconds / headway_group_objective_seconds
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )

      - record: group:headway_objective_used_at_most:ratio
        expr: |
          0 * group:headway_caught_up:present
          or max by (cluster, cluster_id, vhost, group) (
            headway_group_time_lag_at_most_seconds / headway_group_objective_seconds
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )

      - record: group:headway_urgent:present
        expr: group by (cluster, cluster_id, vhost, group) (headway_group_urgent * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      - record: group:headway_leaderless:present
        expr: group by (cluster, cluster_id, vhost, group) (headway_group_leaderless * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      - record: group:headway_undecided:present
        expr: group by (cluster, cluster_id, vhost, group) (headway_group_undecided * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      # The share of its objective up to which a group waits by design: its usual wait, and a little more.
      - record: group:headway_usual_wait:ratio
        expr: |
          max by (cluster, cluster_id, vhost, group) (
            (1.1 * headway_group_usual_wait_seconds + 15) / headway_group_objective_seconds
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )

      - record: group:headway_waits_as_usual:present
        expr: group by (cluster, cluster_id, vhost, group) (group:headway_objective_used:ratio < group:headway_usual_wait:ratio)

      - record: group:headway_stalled_unusually:present
        expr: group by (cluster, cluster_id, vhost, group) (group:headway_status:info{status="stalled"}) unless group:headway_waits_as_usual:present

      # The share of its objective at which a group is near it.
      - record: group:headway_near_objective:ratio
        expr: |
          clamp(group:headway_usual_wait:ratio, 0.8, 1)
          or 0.8 * group by (cluster, cluster_id, vhost, group) (group:headway_objective_used:ratio or group:headway_objective_used_at_most:ratio)

      # Groups that are measured in full, and for long enough that trouble would show.
      - record: group:headway_in_sight:present
        expr: |
          group:headway_caught_up:present
          or group by (cluster, cluster_id, vhost, group) (
            (
              headway_group_status{status!="unknown"}
              unless on (job, instance, cluster, vhost, group) (
                headway_group_warming_up == 1 or headway_group_unmeasured_partitions > 0 or headway_group_problem
              )
            )
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )

      # Groups whose retention may be hidden for want of an optional right.
      - record: group:headway_limited:present
        expr: group by (cluster, cluster_id, vhost, group) (headway_group_limited * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      - record: group:headway_throttling:seconds
        expr: max by (cluster, cluster_id, vhost, group) (headway_throttling_seconds * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)

      - record: group:headway_alerting:present
        expr: group by (cluster, cluster_id, vhost, group) (ALERTS{alertname=~"HeadwayGroup.+|HeadwayProducersThrottled"})

      # An alert with no `for` is in ALERTS only from the next evaluation, by when its group may have left the list.
      - record: group:headway_alerting_and_listed:present
        expr: |
          group by (cluster, cluster_id, vhost, group) (
            group:headway_alerting:present or group:headway_urgent:present or group:headway_objective_used:ratio >= 0.9
            or group:headway_finding:info{cause="data_expired"}
          )
          and on (cluster, cluster_id, vhost, group) group:headway_status:info

      # Groups with an alert that have nothing left to measure. That takes one of:
      # - a retired cluster;
      # - a complete list without the group;
      # - a partial list that it has left while the same process ran, which asks for it by name;
      # - a partial list that has lacked it for a day;
      # - a group that is read without a problem, and has no partitions left.
      - record: group:headway_gone:present
        expr: |
          group:headway_alerting:present and on (cluster, cluster_id) cluster:headway_retired:present
          or (
            group:headway_alerting:present and on (cluster, cluster_id) (
              (headway_cluster_blind == 0) * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
            )
            or group:headway_alerting:present and on (cluster, cluster_id, vhost, group) (
              (
                last_over_time(headway_group_info[2m])
                and on (job, instance, cluster) resets(headway_cluster_rounds_total[2m]) == 0
                unless on (job, instance, cluster) headway_cluster_problem{kind=~"unreachable|no_leader|stale|warming_up|failed"}
              )
              * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
            )
            or group:headway_alerting:present and on (cluster, cluster_id) (
              (headway_cluster_blind unless on (job, instance, cluster) headway_cluster_problem{kind=~"unreachable|no_leader|stale|warming_up|failed"})
              * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
            ) unless last_over_time(group:headway_alerting_and_listed:present[1d])
          ) unless on (cluster, cluster_id, vhost, group) group:headway_status:info
          or group:headway_alerting:present and on (cluster, cluster_id, vhost, group) (
            (
              headway_group_members{vhost=""}
              unless on (job, instance, cluster, group) (
                headway_group_backlog or headway_group_uncommitted > 0 or headway_group_unmeasured_partitions > 0
                or headway_group_problem or headway_group_warming_up
              )
            )
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )

      # An alert's labels must not change while no monitor lists its group, so these two keep what was last said.
      - record: group:headway_owner:info
        expr: |
          topk by (cluster, cluster_id, vhost, group) (1,
            group by (cluster, cluster_id, vhost, group, owner) (headway_group_owner * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info)
            or (group:headway_owner:info and on (cluster, cluster_id, vhost, group) (group:headway_alerting:present unless on (cluster, cluster_id, vhost, group) group:headway_status:info))
          )

      - record: group:headway_quiet:info
        expr: |
          group by (cluster, cluster_id, vhost, group, alerts) (
            headway_group_quiet * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
            or (group:headway_quiet:info and on (cluster, cluster_id, vhost, group) (group:headway_alerting:present unless on (cluster, cluster_id, vhost, group) group:headway_status:info))
          )

      # Each group that may send alerts, with its owner if it has one. Every alert about a group joins this.
      - record: group:headway_may_alert:info
        expr: |
          (
            group:headway_owner:info
            or on (cluster, cluster_id, vhost, group) group by (cluster, cluster_id, vhost, group) (
              group:headway_status:info or group:headway_alerting:present or group:headway_finding:info or group:headway_urgent:present
              or group:headway_objective_used:ratio or group:headway_throttling:seconds
              or headway_group_problem * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
            )
          )
          unless on (cluster, cluster_id, vhost, group) group:headway_quiet:info{alerts="none"}

      # In each alert, what comes before ALERTS opens it. The rest keeps it firing until there is evidence of its end.
      # The two pages for the objective have no `for`, which could outlast it. They look back instead, while there is time.
      - alert: HeadwayGroupStalled
        expr: |
          (
            group:headway_urgent:present and (group:headway_urgent:present offset 30s or group:headway_objective_used:ratio >= 0.8)
            or group:headway_leaderless:present and group:headway_leaderless:present offset 30s
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayGroupStalled", alertstate="firing"})
            unless (
              group:headway_in_sight:present unless (group:headway_urgent:present or group:headway_stalled_unusually:present)
              or group:headway_gone:present
            )
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        labels:
          severity: &critical-unless-quiet >-
            {{ if printf "group:headway_quiet:info{cluster=%q, cluster_id=%q, vhost=%q, group=%q}" $labels.cluster $labels.cluster_id $labels.vhost $labels.group | query }}warning{{ else }}critical{{ end }}
        annotations:
          summary: >-
            {{ if $labels.vhost }}Queue{{ else }}Group{{ end }} {{ $labels.group }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }} has stalled.
          cause: &cause >-
            {{ with printf "group:headway_cause:info{cluster=%q, cluster_id=%q, vhost=%q, group=%q}" $labels.cluster $labels.cluster_id $labels.vhost $labels.group | query }}{{ . | first | label "cause" }}{{ else }}unknown{{ end }}
          description: &explain The {{ if $labels.vhost }}queue{{ else }}group{{ end }}'s page in Headway, or headway explain, gives the evidence and the next step.
          runbook_url: &runbook >-
            https://github.com/headway/headway/blob/main/docs/runbooks.md#{{ with printf "group:headway_cause:info{cluster=%q, cluster_id=%q, vhost=%q, group=%q}" $labels.cluster $labels.cluster_id $labels.vhost $labels.group | query }}{{ . | first | label "cause" }}{{ else }}unknown{{ end }}

      - alert: HeadwayGroupStalledNotUrgent
        expr: |
          (
            group:headway_stalled_unusually:present unless (group:headway_urgent:present or group:headway_undecided:present)
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayGroupStalledNotUrgent", alertstate="firing"})
            unless (group:headway_in_sight:present unless group:headway_stalled_unusually:present or group:headway_gone:present)
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ if $labels.vhost }}Queue{{ else }}Group{{ end }} {{ $labels.group }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }} has stalled,
            with time left before its objective.
          cause: *cause
          description: *explain
          runbook_url: *runbook

      - alert: HeadwayGroupNearObjective
        expr: |
          (
            group:headway_objective_used:ratio >= group:headway_near_objective:ratio
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayGroupNearObjective", alertstate="firing"})
            unless (
              group:headway_objective_used_at_most:ratio < 0.9 * group:headway_near_objective:ratio and group:headway_in_sight:present
              or group:headway_gone:present
            )
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        for: 20s
        labels:
          severity: warning
        annotations:
          summary: The time lag of {{ if $labels.vhost }}queue{{ else }}group{{ end }} {{ $labels.group }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }} has reached 80% of its objective.
          cause: *cause
          description: *explain
          runbook_url: *runbook

      # It is over and did not leap there, or it falls behind and will be over in 30 s.
      - alert: HeadwayGroupOverObjective
        expr: |
          (
            group:headway_objective_used:ratio >= 1 and (group:headway_objective_used:ratio offset 30s >= 0.5 or group:headway_urgent:present)
            or (
              group:headway_objective_used:ratio >= 0.9
              and group:headway_objective_used:ratio offset 30s >= 0.5
              and 2 * group:headway_objective_used:ratio - group:headway_objective_used:ratio offset 30s >= 1
              and on (cluster, cluster_id, vhost, group) group:headway_status:info{status="falling_behind"}
              unless group:headway_waits_as_usual:present
            )
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayGroupOverObjective", alertstate="firing"})
            unless (group:headway_objective_used_at_most:ratio < 0.9 and group:headway_in_sight:present or group:headway_gone:present)
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        labels:
          severity: *critical-unless-quiet
        annotations:
          summary: The time lag of {{ if $labels.vhost }}queue{{ else }}group{{ end }} {{ $labels.group }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }} is over its objective, or about to be.
          cause: *cause
          description: *explain
          runbook_url: *runbook

      # A monitor that restarts counts from 0 again, so a young spell keeps it firing.
      - alert: HeadwayProducersThrottled
        expr: |
          (
            group:headway_throttling:seconds >= 300
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayProducersThrottled", alertstate="firing"})
            unless (group:headway_in_sight:present unless group:headway_throttling:seconds or group:headway_gone:present)
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        labels:
          severity: warning
        annotations:
          summary: Producers have been throttled for five minutes for {{ if $labels.vhost }}queue{{ else }}group{{ end }} {{ $labels.group }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }}.
          description: Demand is higher than the input shows. The headway_throttling metrics say by how much.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#throttled

      # A forecast that has come true is no recovery, and neither is one that can no longer be made.
      - alert: HeadwayGroupRetentionRisk
        expr: |
          (
            group by (cluster, cluster_id, vhost, group) (group:headway_finding:info{cause="retention_risk"})
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayGroupRetentionRisk", alertstate="firing"})
            unless (
              group:headway_in_sight:present
              unless on (cluster, cluster_id, vhost, group) group:headway_finding:info{cause="data_expired"}
              unless (
                group:headway_limited:present
                unless on (cluster, cluster_id, vhost, group) (group:headway_status:info{status="ok"} or group:headway_caught_up:present)
                unless on (cluster, cluster_id, vhost, group) headway_group_data_loss_in_seconds * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
              )
              or group:headway_gone:present
            )
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        for: 1m
        labels:
          severity: *critical-unless-quiet
        annotations:
          summary: >-
            {{ if $labels.vhost }}Queue {{ $labels.group }} in vhost {{ $labels.vhost }} will lose messages to its TTL or max-length
            {{- else }}Retention will delete records that group {{ $labels.group }} has not read{{ end }} within its reaction time.
          cause: *cause
          description: *explain
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#retention_risk

      - alert: HeadwayGroupAtRisk
        expr: |
          (
            group by (cluster, cluster_id, vhost, group) (
              group:headway_finding:info{cause="disk_risk"}
              or group:headway_finding:info{cause="objective_risk"}
              unless on (cluster, cluster_id, vhost, group) (group:headway_waits_as_usual:present or group:headway_status:info{status="stalled"})
            )
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayGroupAtRisk", alertstate="firing"})
            unless (
              group:headway_in_sight:present
              unless group:headway_objective_used:ratio >= 1
              unless group:headway_stalled_unusually:present
              unless (
                group by (cluster, cluster_id, vhost, group) (last_over_time(group:headway_finding:info{cause="disk_risk"}[1d]))
                unless on (cluster, cluster_id) headway_disk_size_bytes * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
              )
              or group:headway_gone:present
            )
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ if $labels.vhost }}Queue {{ $labels.group }} in vhost {{ $labels.vhost }} will breach its objective
            {{- else }}Group {{ $labels.group }} will breach its objective, or a disk will fill,{{ end }} within its reaction time.
          cause: *cause
          description: *explain
          runbook_url: *runbook

      - alert: HeadwayGroupDataExpired
        expr: |
          (
            group by (cluster, cluster_id, vhost, group) (group:headway_finding:info{cause="data_expired"})
            or group by (cluster, cluster_id, vhost, group) (ALERTS{alertname="HeadwayGroupDataExpired", alertstate="firing"})
            unless (group:headway_in_sight:present or group:headway_gone:present)
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        labels:
          severity: *critical-unless-quiet
        annotations:
          summary: Records were deleted before group {{ $labels.group }} read them.
          cause: *cause
          description: *explain
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#data_expired

      # One node's alarm blocks the publishers of the whole cluster.
      - alert: HeadwayPublishersBlocked
        expr: |
          group by (cluster, cluster_id) (group:headway_finding:info{cause="publishers_blocked"})
          or group by (cluster, cluster_id) (ALERTS{alertname="HeadwayPublishersBlocked", alertstate="firing"})
          unless on (cluster, cluster_id) (
            group:headway_in_sight:present
            unless on (cluster, cluster_id) headway_cluster_problem{kind=~"unreachable|no_leader|stale|warming_up|failed"} * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
            or cluster:headway_retired:present
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A memory or disk alarm blocks the publishers of cluster {{ $labels.cluster }}.
          description: A queue's page in Headway, or headway explain, gives the evidence and the next step.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#publishers_blocked

      # A blind cluster is one alert, not one for each of its groups. A RabbitMQ stream has nothing to measure.
      - alert: HeadwayGroupUnmeasured
        expr: |
          (
            group by (cluster, cluster_id, vhost, group) (
              (headway_group_problem unless headway_group_problem{kind="unsupported", vhost!=""})
              * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
            )
            unless on (cluster, cluster_id) cluster:headway_dark:present
          )
          * on (cluster, cluster_id, vhost, group) group_left (owner) group:headway_may_alert:info
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Headway cannot measure all of {{ if $labels.vhost }}queue{{ else }}group{{ end }} {{ $labels.group }}{{ with $labels.vhost }} in vhost {{ . }}{{ end }}.
          description: The {{ if $labels.vhost }}queue{{ else }}group{{ end }}'s page in Headway says what failed and how to mend it.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#monitor_blind

      # There is one for each kind of problem, so that a standing limit hides no outage.
      - alert: HeadwayMonitorPartlyBlind
        expr: |
          group by (cluster, cluster_id, kind) (
            (headway_cluster_problem or label_replace(headway_group_limited{revoked="true"}, "kind", "denied", "", ""))
            * on (job, instance, cluster) group_left (cluster_id) monitor:headway_cluster:info
          )
          unless on (cluster, cluster_id) cluster:headway_dark:present
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Some groups of cluster {{ $labels.cluster }} are not being measured ({{ $labels.kind }}).
          description: The first page of Headway says what it cannot read, and how to mend that.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#monitor_blind

      - alert: HeadwayMonitorBlind
        expr: |
          cluster:headway_dark:present
          or (
            group by (cluster, cluster_id) (
              last_over_time(monitor:headway_cluster:info[1h]) or ALERTS{alertname="HeadwayMonitorBlind", alertstate="firing", cluster!=""}
            )
            unless on (cluster, cluster_id) (monitor:headway_cluster:info or cluster:headway_retired:present)
          )
          or absent(headway_cluster_blind) unless on () (
            last_over_time(monitor:headway_cluster:info[1h]) or ALERTS{alertname="HeadwayMonitorBlind", alertstate="firing", cluster!=""}
          )
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Lag is not being measured{{ with $labels.cluster }} on cluster {{ . }}{{ end }}.
          description: Check that headway serve is running and is scraped. If it is, its first page says what it cannot read.
          runbook_url: https://github.com/headway/headway/blob/main/docs/runbooks.md#monitor_blind

      # Copies that share a database lose it together.
      - alert: HeadwayStoreFailing
        expr: group by (job, namespace) (headway_store_healthy == 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Headway cannot use its store, so a restart would lose history and repeat alerts.
          description: >-
            Measuring and alerting go on. The first page of
            {{ with printf "headway_store_healthy{job=%q, namespace=%q} == 0" $labels.job $labels.namespace | query }}{{ . | sortByLabel "instance" | first | label "instance" }}{{ else }}Headway{{ end }}
            says what is wrong, and how to mend it.
          runbook_url: https://github.com/headway/headway/blob/main/docs/store.md#when-it-fails
