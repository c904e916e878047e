openapi: 3.0.3
info:
  title: Headway
  version: "1"
  description: |
    What `headway serve` measured in its latest round. No request waits for a broker.

    A figure that could not be measured is null, never 0. Fields may be added, and `status`, `cause`, `kind` and `code` are
    open sets. In every name, also in a query, bytes that are not UTF-8 are written `\xNN` and backslashes are doubled.
  license: {name: Apache-2.0}
paths:
  /api/v1/groups:
    get:
      operationId: listGroups
      summary: Every group, worst first, without its partitions
      parameters:
        - {name: status, in: query, description: Only the groups of this status., schema: {type: string, example: stalled}}
        - $ref: "#/components/parameters/owner"
        - name: topic
          in: query
          description: Only the groups that read it, and those whose topics could not be learned. A queue counts as its own topic.
          schema: {type: string}
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/group:
    get:
      operationId: getGroup
      summary: One group in full
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
      responses:
        "200": {$ref: "#/components/responses/Report"}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/history:
    get:
      operationId: getHistory
      summary: One group's figures and events in a span, also after the group has gone
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
        - {name: from, in: query, description: "A time, written as for `since`. It excludes `range`.", schema: {type: string}}
        - {name: to, in: query, description: "A time. One before the history is refused.", schema: {type: string, default: now}}
        - {name: range, in: query, description: How far back from `to`., schema: {type: string, default: 1h}}
      responses:
        "200":
          description: |
            Oldest first, and thinned to about 5,000 points. A time with no round has no point.
            A group's rates are those since the point before, with each commit
            spread over the time since its owner's last, so the output of the newest points may yet be corrected.
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/incidents:
    get:
      operationId: listIncidents
      summary: The incidents that were open at some moment of a span, newest first
      description: With no `since`, the span is all that is kept. A parameter that is unknown or repeated is refused.
      parameters:
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - {name: group, in: query, description: It need not exist any more., schema: {type: string}}
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
        - {name: cause, in: query, schema: {type: string, example: no_consumers}}
        - {name: severity, in: query, schema: {type: string, enum: [warning, critical]}}
        - {name: state, in: query, schema: {type: string, enum: [open, ended]}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 1000}}
      responses:
        "200":
          description: The list.
          content: {application/json: {schema: {$ref: "#/components/schemas/Incidents"}}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/incident:
    get:
      operationId: getIncident
      summary: One incident, with its evidence and timeline
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The incident.
          content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/postmortem:
    get:
      operationId: getPostMortem
      summary: The draft of an incident's post-mortem
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: Markdown for people. Its wording may change.
          content: {text/markdown: {schema: {type: string}}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/overruns:
    get:
      operationId: listOverruns
      summary: The groups that spent longest over their objective during incidents
      description: With no `since`, the span is seven days. Only the time within the span counts.
      parameters:
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - {name: group, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/owner"
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
      responses:
        "200":
          description: Longest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Overruns"}}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/silences:
    get:
      operationId: listSilences
      summary: The silences in force, with those that end soonest first
      parameters:
        - {name: group, in: query, description: Only those of this group., schema: {type: string}}
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
      responses:
        "200":
          description: There are at most 1,000.
          content:
            application/json:
              schema:
                type: object
                required: [silences]
                properties:
                  silences: {type: array, items: {$ref: "#/components/schemas/Silence"}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
    post:
      operationId: addSilence
      summary: Stop a group's alerts for a time
      requestBody:
        required: true
        description: At most 16 KiB. It is read as JSON, whatever its Content-Type.
        content:
          application/json:
            schema:
              type: object
              required: [group, duration, comment]
              additionalProperties: false
              properties:
                group: {type: string, example: billing}
                cluster: {type: string, description: "Needed when several have the name, and for some groups that have not been seen."}
                vhost: {type: string, description: Needed when several have the name.}
                duration: {type: string, description: From 1s to 30d., example: 2h}
                comment: {type: string, minLength: 1, maxLength: 500}
      responses:
        "201": {$ref: "#/components/responses/Silence"}
        "400": {$ref: "#/components/responses/BadQuery"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/OverLimit"}
        "413": {$ref: "#/components/responses/OverLimit"}
    delete:
      operationId: endSilence
      summary: End a silence early
      parameters:
        - {name: id, in: query, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Silence"}
        "400": {$ref: "#/components/responses/BadQuery"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
  /api/v1/scale:
    get:
      operationId: getScale
      summary: The replicas that a group should have, for KEDA's metrics-api scaler
      parameters:
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
      responses:
        "200":
          description: The advice. Here `replicas` is never null.
          content: {application/json: {schema: {$ref: "#/components/schemas/Scale"}}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
  /api/v1/pressure:
    get:
      operationId: getPressure
      summary: How near the groups that read a topic are to their objective or to data loss
      description: For producers that slow down as it rises. It is 503, never 0, when a group that counts cannot be measured.
      parameters:
        - {name: topic, in: query, required: true, schema: {type: string}}
        - name: group
          in: query
          description: The groups that count; repeat it for several. By default, the topic's readers that are at work, or else all.
          schema: {type: array, items: {type: string}}
        - {name: gate, in: query, description: "A gate's random ID. With it come the four figures below.", schema: {type: string, pattern: "^[A-Za-z0-9-]{1,64}$"}}
        - {name: offered, in: query, description: Records a second that the gate was offered in the last minute., schema: {type: number, minimum: 0}}
        - {name: refused, in: query, description: Those that it refused., schema: {type: number, minimum: 0}}
        - {name: delayed, in: query, description: Those that it made wait., schema: {type: number, minimum: 0}}
        - {name: waiting, in: query, description: The callers that wait now., schema: {type: integer, minimum: 0}}
        - $ref: "#/components/parameters/cluster"
        - $ref: "#/components/parameters/vhost"
      responses:
        "200":
          description: The latest round, which is not stale.
          content: {application/json: {schema: {$ref: "#/components/schemas/Pressure"}}}
        "400": {$ref: "#/components/responses/BadQuery"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/Unknown"}
components:
  parameters:
    group: {name: group, in: query, required: true, schema: {type: string}}
    cluster: {name: cluster, in: query, description: Needed when several clusters have the name., schema: {type: string}}
    vhost: {name: vhost, in: query, description: Needed when several virtual hosts have the name., schema: {type: string}}
    owner:
      name: owner
      in: query
      description: Only what this owner has. One that is known to have no group and no incident is refused, with 400.
      schema: {type: string}
    id: {name: id, in: query, required: true, description: An incident's ID., schema: {type: string}}
    since:
      name: since
      in: query
      description: RFC 3339, an age such as 24h, or a time such as 03:10, which is in UTC unless it has an offset. Not in the future.
      schema: {type: string}
    until: {name: until, in: query, description: "A time, written as for `since`.", schema: {type: string, default: now}}
  responses:
    Report:
      description: The latest round. In one that is stale, every group is unknown.
      content: {application/json: {schema: {$ref: "#/components/schemas/Report"}}}
    BadQuery:
      description: A parameter is missing or malformed, or a name is ambiguous.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    NotFound:
      description: It is known not to exist.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Unknown:
      description: The monitor cannot tell.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Silence:
      description: The silence that was added or ended.
      content: {application/json: {schema: {$ref: "#/components/schemas/Silence"}}}
    Forbidden:
      description: The server has no `--allow-silences`, or a page of another site asked.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    OverLimit:
      description: Too many silences are in force (409), or the body is too large (413).
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string}
    Count: {type: integer, format: int64, nullable: true}
    Figure: {type: number, nullable: true}
    Time: {type: string, format: date-time}
    Method: {type: string, description: "How the time lag was obtained: none, search, fetch or observed."}
    Report:
      type: object
      required: [observed_at, groups, partial]
      properties:
        observed_at: {$ref: "#/components/schemas/Time"}
        groups: {type: array, items: {$ref: "#/components/schemas/Group"}}
        partial: {type: boolean, description: There may be groups or queues that are not listed. The problems say why.}
        disks: {type: array, items: {$ref: "#/components/schemas/Disk"}}
        shared_causes: {type: array, description: Widest first. Filters leave them as they are., items: {$ref: "#/components/schemas/SharedCause"}}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    SharedCause:
      type: object
      description: One reason for the trouble of several groups.
      required: [id, cluster, kind, name, certainty, over, since, summary, evidence, advice, group_count, groups]
      properties:
        id: {type: string, description: Unique within its cluster., example: broker/2}
        cluster: {type: string}
        kind: {type: string, description: "broker, host or topic_spike."}
        name: {type: string, description: "The broker's ID, the host or the topic."}
        certainty: {type: string, description: observed or suspected.}
        over: {type: boolean, description: "It no longer shows, and its groups have yet to recover."}
        since: {$ref: "#/components/schemas/Time"}
        summary: {type: string}
        evidence: {type: array, items: {type: string}}
        advice: {type: string}
        group_count: {type: integer}
        groups: {type: array, description: The worst 100., items: {type: string}}
    Group:
      type: object
      description: Its time lag is its worst partition's. Its counts are sums that leave out the unmeasured partitions.
      required: [cluster, group, kind, members, status, lag, backlog, expired, uncommitted, time_lag_seconds, unmeasured_partitions,
        in_per_second, out_per_second, catch_up_seconds, data_loss_in_seconds, findings]
      properties:
        cluster: {type: string}
        group: {type: string}
        vhost: {type: string}
        kind: {type: string, example: classic}
        owner: {type: string, description: Absent if it has none., example: payments}
        labels: {type: object, description: Further labels of its alerts., additionalProperties: {type: string}}
        runbook: {type: string, description: The URL of its team's own runbook.}
        alerts: {type: string, description: "The gravest that it may send: none, warning or critical. Absent means critical.", example: none}
        silence: {$ref: "#/components/schemas/Silence"}
        state: {type: string, description: The broker's word., example: Stable}
        members: {$ref: "#/components/schemas/Count"}
        queue:
          type: object
          description: Only for the kind queue, whose lag is the sum of these two counts.
          properties:
            type: {type: string, example: quorum}
            ready: {$ref: "#/components/schemas/Count"}
            unacknowledged: {$ref: "#/components/schemas/Count"}
        status: {type: string, description: "stalled, falling_behind, unknown, catching_up, behind or ok."}
        reason: {type: string, description: Why the status is unknown.}
        lag: {$ref: "#/components/schemas/Count"}
        backlog: {$ref: "#/components/schemas/Count"}
        expired: {$ref: "#/components/schemas/Count"}
        uncommitted: {$ref: "#/components/schemas/Count"}
        time_lag_seconds: {$ref: "#/components/schemas/Figure"}
        time_lag_method: {$ref: "#/components/schemas/Method"}
        time_lag_error_seconds: {$ref: "#/components/schemas/Figure"}
        time_lag_at_least_seconds: {$ref: "#/components/schemas/Figure"}
        time_lag_at_most_seconds: {$ref: "#/components/schemas/Figure"}
        unmeasured_partitions: {type: integer}
        in_per_second: {$ref: "#/components/schemas/Figure"}
        out_per_second: {$ref: "#/components/schemas/Figure"}
        growth_per_second: {$ref: "#/components/schemas/Figure"}
        accelerating: {type: boolean}
        catch_up_seconds: {$ref: "#/components/schemas/Figure"}
        data_loss_in_seconds: {$ref: "#/components/schemas/Figure"}
        objective_seconds: {type: number}
        objective_topic:
          type: string
          description: >-
            Where topics have objectives of their own, the one that has used the most of it. The objective, the usual wait
            and the two bounds of the time lag are then this topic's.
        reaction_time_seconds: {type: number}
        window_seconds: {type: number}
        warming_up: {type: boolean, description: "The window has not filled, so a cause may not show yet."}
        undecided: {type: boolean, description: "The evidence fits several verdicts, and watching on may tell them apart."}
        urgent: {type: boolean, description: "It is stalled, and will pass its objective within the reaction time unless someone acts."}
        usual_wait_seconds: {$ref: "#/components/schemas/Figure"}
        commit_interval_seconds: {$ref: "#/components/schemas/Figure"}
        scale: {$ref: "#/components/schemas/Scale"}
        tenants: {$ref: "#/components/schemas/Tenants"}
        quota: {$ref: "#/components/schemas/Quota"}
        throttling: {type: array, description: Topics whose producers hold records back for this group., items: {$ref: "#/components/schemas/Throttling"}}
        shared_cause: {type: string, description: "The id of one of the report's shared_causes, if it has a part in one.", example: broker/2}
        findings: {type: array, description: Root cause first., items: {$ref: "#/components/schemas/Finding"}}
        notes: {type: array, items: {$ref: "#/components/schemas/Note"}}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        problems: {type: array, items: {$ref: "#/components/schemas/Problem"}}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
    Scale:
      type: object
      required: [replicas, current_replicas, consumers, current_consumers, capacity_per_second, reason]
      properties:
        replicas: {$ref: "#/components/schemas/Count"}
        current_replicas: {$ref: "#/components/schemas/Count"}
        consumers: {$ref: "#/components/schemas/Count"}
        current_consumers: {$ref: "#/components/schemas/Count"}
        capacity_per_second: {$ref: "#/components/schemas/Figure"}
        reason: {type: string}
    Tenants:
      type: object
      description: Only while a consumer has left tenants behind. A group's counts of tenants are the highest of its partitions'.
      required: [down, flooding, blocked, left_behind, others]
      properties:
        down: {$ref: "#/components/schemas/Count"}
        flooding: {$ref: "#/components/schemas/Count"}
        blocked: {$ref: "#/components/schemas/Count"}
        left_behind: {$ref: "#/components/schemas/Wait"}
        others: {$ref: "#/components/schemas/Wait"}
        front: {type: integer, format: int64, description: Only for a partition. The offset that everyone else has reached.}
    Wait:
      type: object
      required: [backlog, time_lag_seconds]
      properties:
        backlog: {$ref: "#/components/schemas/Count"}
        time_lag_seconds: {$ref: "#/components/schemas/Figure"}
    Quota:
      type: object
      description: The input that an overloaded group could take from one topic. producer_byte_rate is for each broker.
      required: [topic, records_per_second, bytes_per_second, producer_byte_rate]
      properties:
        topic: {type: string}
        records_per_second: {type: number}
        bytes_per_second: {$ref: "#/components/schemas/Count"}
        producer_byte_rate: {$ref: "#/components/schemas/Count"}
    Throttling:
      type: object
      description: What the gates of a topic say of the last minute.
      required: [topic, since, gates, silent_gates, offered_per_second, refused_per_second, delayed_per_second, waiting]
      properties:
        topic: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        gates: {type: integer}
        silent_gates: {type: integer, description: Those that poll at a pressure above 0.2 and give no figures.}
        offered_per_second: {type: number, description: A lower bound of the demand while gates are silent or callers wait.}
        refused_per_second: {type: number}
        delayed_per_second: {type: number, description: Records that had to wait for their turn.}
        waiting: {type: integer, description: The callers that wait now.}
    Pressure:
      type: object
      description: Its group, pressure and out_per_second repeat those of the first of its groups.
      required: [observed_at, cluster, topic, group, pressure, out_per_second, groups]
      properties:
        observed_at: {$ref: "#/components/schemas/Time"}
        cluster: {type: string}
        vhost: {type: string}
        topic: {type: string}
        group: {type: string}
        pressure: {type: number, minimum: 0}
        loss_pressure: {type: number, minimum: 0, description: The highest of its groups'.}
        throttling: {$ref: "#/components/schemas/Throttling"}
        out_per_second: {type: number, minimum: 0}
        incomplete: {type: string, description: "Why a group is missing, so that the pressure is only a lower bound."}
        groups: {type: array, minItems: 1, description: Highest pressure first., items: {$ref: "#/components/schemas/GroupPressure"}}
    GroupPressure:
      type: object
      required: [group, pressure, wait_seconds, limit_seconds, limit, out_per_second, stuck_partitions, unmeasured_partitions]
      properties:
        group: {type: string}
        pressure: {type: number, minimum: 0, description: The wait over the limit. It has no upper bound.}
        loss_pressure: {type: number, minimum: 0, description: "Above 1 when records are about to be lost, and 2 when they are."}
        wait_seconds: {type: number, description: How long a record produced now is expected to wait.}
        limit_seconds: {type: number, description: "The objective, or half the retention if that is shorter."}
        limit: {type: string, description: "Which it is: objective or retention. The set is open."}
        out_per_second: {type: number, description: The group's output on this topic.}
        stuck_partitions: {type: integer, description: "Left out of the wait. It is 0 when most are stuck, for then they count."}
        unmeasured_partitions: {type: integer, description: Those that were behind count as last seen. Always fewer than half.}
    Finding:
      type: object
      required: [cause, certainty, summary, evidence, advice, scaling_helps, since, runbook_url, partitions]
      properties:
        cause: {type: string, example: stuck_partition}
        certainty: {type: string, description: observed or suspected.}
        summary: {type: string}
        evidence: {type: array, items: {type: string}}
        advice: {type: string}
        scaling_helps: {type: boolean}
        since: {type: string, format: date-time, nullable: true, description: "When the cause began, not when it was noticed."}
        runbook_url: {type: string, description: The URL of the steps to take for the cause.}
        partitions:
          type: array
          description: Worst first, and empty when it concerns the whole group.
          items:
            type: object
            required: [topic, partition]
            properties:
              topic: {type: string}
              partition: {type: integer}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        offset: {type: integer, format: int64, description: Of the failing record on the first partition.}
    Partition:
      type: object
      required: [topic, partition, committed, end, lag, backlog, expired, uncommitted, time_lag_seconds, time_lag_method, time_lag_error_seconds]
      properties:
        topic: {type: string}
        partition: {type: integer}
        committed: {$ref: "#/components/schemas/Count"}
        start: {$ref: "#/components/schemas/Count"}
        end: {$ref: "#/components/schemas/Count"}
        lag: {$ref: "#/components/schemas/Count"}
        backlog: {$ref: "#/components/schemas/Count"}
        expired: {$ref: "#/components/schemas/Count"}
        uncommitted: {$ref: "#/components/schemas/Count"}
        time_lag_seconds: {$ref: "#/components/schemas/Figure"}
        time_lag_method: {$ref: "#/components/schemas/Method"}
        time_lag_error_seconds: {$ref: "#/components/schemas/Figure"}
        time_lag_at_least_seconds: {$ref: "#/components/schemas/Figure"}
        time_lag_at_most_seconds: {$ref: "#/components/schemas/Figure"}
        tenants: {$ref: "#/components/schemas/Tenants"}
        objective_seconds: {type: number, description: "Its topic's, where any of the group's topics has its own."}
        in_per_second: {$ref: "#/components/schemas/Figure"}
        out_per_second: {$ref: "#/components/schemas/Figure"}
        owner: {nullable: true, allOf: [{$ref: "#/components/schemas/Member"}]}
        notes: {type: array, description: Codes of the group's notes., items: {type: string}}
    Member:
      type: object
      required: [member_id, client_id, host]
      properties:
        member_id: {type: string}
        instance_id: {type: string}
        tag: {type: string}
        client_id: {type: string}
        host: {type: string}
    Note:
      type: object
      required: [code, message]
      properties:
        code: {type: string}
        message: {type: string}
    Silence:
      type: object
      description: In a Group, it has no `cluster`, `vhost` or `group`, and is the one of the group's that ends last.
      required: [id, started_at, ends_at, comment]
      properties:
        id: {type: string}
        started_at: {$ref: "#/components/schemas/Time"}
        ends_at: {$ref: "#/components/schemas/Time"}
        comment: {type: string}
        author: {type: string, description: "Who asked for it, where users sign in."}
        cluster: {type: string}
        vhost: {type: string}
        group: {type: string}
        warnings:
          type: array
          description: Only in the answer to a change. The group has not been seen, or the change is only in memory.
          items: {type: string}
    Event:
      type: object
      required: [at, kind, message]
      properties:
        at: {$ref: "#/components/schemas/Time"}
        kind: {type: string, example: rebalanced}
        message: {type: string}
    Problem:
      type: object
      description: Something that could not be measured.
      required: [kind, message, fix]
      properties:
        kind: {type: string, example: denied}
        message: {type: string}
        fix: {type: string}
        doubt: {type: boolean, description: "Everything was measured, but what was found may not be records."}
        cluster: {type: string}
    Disk:
      type: object
      required: [cluster, broker, dir, size_bytes, usable_bytes, full_in_seconds]
      properties:
        cluster: {type: string}
        broker: {type: integer}
        dir: {type: string}
        size_bytes: {type: integer, format: int64}
        usable_bytes: {type: integer, format: int64}
        full_in_seconds: {$ref: "#/components/schemas/Figure"}
    Incidents:
      type: object
      required: [incidents, truncated]
      properties:
        incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
        truncated: {type: boolean, description: The limit left out older ones.}
        begins_at: {type: string, format: date-time, description: On an empty list whose span reaches further back than the history.}
        store_problem: {type: string, description: "Why the store is not in use, so that incidents may be missing."}
    Incident:
      type: object
      description: The time during which a group, or a cluster's monitoring, had any alert open. A list leaves out the arrays.
      required: [id, cluster, group, cause, severity, began_at, detected_at, ended_at, peak_time_lag_seconds, peak_backlog,
        seconds_over_objective]
      properties:
        id: {type: string}
        cluster: {type: string}
        cluster_id: {type: string}
        vhost: {type: string}
        group: {type: string, nullable: true, description: Null when the monitoring itself was in trouble.}
        owner: {type: string, description: The last that the group had while it was open.}
        cause: {type: string, example: no_consumers}
        certainty: {type: string, description: "Of the cause: observed or suspected. Absent if none was found."}
        severity: {type: string, description: "The gravest that it reached: warning or critical."}
        began_at: {$ref: "#/components/schemas/Time"}
        detected_at: {type: string, format: date-time, description: When the first alert opened.}
        ended_at: {type: string, format: date-time, nullable: true, description: Null while it lasts.}
        last_seen_at:
          type: string
          format: date-time
          description: Only from `headway incidents --store`, on an open incident that nothing has looked at for two minutes.
        peak_time_lag_seconds: {$ref: "#/components/schemas/Figure"}
        peak_at: {type: string, format: date-time, nullable: true}
        peak_backlog: {$ref: "#/components/schemas/Count"}
        objective_seconds: {type: number}
        objective_topic: {type: string, description: "Where topics have objectives of their own, that of the peak and the objective."}
        seconds_over_objective: {type: number}
        summary: {type: string, description: The symptom at its worst.}
        outcome: {type: string, description: Why it closed.}
        alerts: {type: array, description: The names of all that opened., items: {type: string}}
        findings: {type: array, description: Its own cause first., items: {$ref: "#/components/schemas/Finding"}}
        timeline: {type: array, description: Oldest first., items: {$ref: "#/components/schemas/Event"}}
        over_objective:
          type: array
          description: When the time lag was over the objective, and for how many seconds of each stretch.
          items:
            type: object
            required: [from, to, seconds]
            properties:
              from: {$ref: "#/components/schemas/Time"}
              to: {$ref: "#/components/schemas/Time"}
              seconds: {type: number}
    Overruns:
      type: object
      required: [since, until, overruns]
      properties:
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
        overruns:
          type: array
          items:
            type: object
            required: [cluster, group, seconds_over_objective, incidents]
            properties:
              cluster: {type: string}
              vhost: {type: string}
              group: {type: string}
              seconds_over_objective: {type: number}
              incidents: {type: integer}
    History:
      type: object
      required: [cluster, group, points, events]
      properties:
        cluster: {type: string}
        group: {type: string}
        vhost: {type: string}
        begins_at: {type: string, format: date-time, description: Nothing is known of the time before.}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        points:
          type: array
          items:
            type: object
            required: [at, time_lag_seconds, backlog, in_per_second, out_per_second, coarse]
            properties:
              at: {$ref: "#/components/schemas/Time"}
              time_lag_seconds: {$ref: "#/components/schemas/Figure"}
              backlog: {$ref: "#/components/schemas/Count"}
              in_per_second: {$ref: "#/components/schemas/Figure"}
              out_per_second: {$ref: "#/components/schemas/Figure"}
              coarse: {type: boolean, description: "It sums up several rounds: the worst time lag and backlog, and the mean rates."}
              step_seconds: {type: integer, description: The time that a coarse point sums up.}
              after_gap: {type: boolean, description: Nothing was watched since the point before.}
