# Prometheus alert rules for flyball. docs/reference/metrics.md explains the metrics.
groups:
  - name: flyball
    rules:
      - alert: FlyballFailing
        expr: >
          avg_over_time(flyball_health{health="failing"}[5m]) > 0.8
          unless ignoring (health, bound) min_over_time(flyball_bound_by{bound="outage"}[2m]) > 0
        for: 2m
        annotations:
          summary: A quarter or more of the calls of {{ $labels.lane }} fail, or all are aborted.
      - alert: FlyballOutage
        expr: flyball_bound_by{bound="outage"} > 0
        for: 2m
        annotations:
          summary: The downstream of {{ $labels.lane }} is failing.
      - alert: FlyballStalled
        expr: flyball_health{health="stalled"} > 0
        for: 5m
        annotations:
          summary: "{{ $labels.lane }} has work in flight, and most or all of it hangs."
      - alert: FlyballWedged
        # Keep the number well above your longest task. OpenTelemetry's exporter for Node gives the second name.
        expr: (flyball_slot_age_seconds or flyball_slot_age) > 600
        for: 1m
        annotations:
          summary: A handler of {{ $labels.lane }} is not finishing. Set timeoutMs.
      - alert: FlyballPollsFailing
        expr: >
          rate(flyball_polls_total{result="failed"}[5m])
          / ignoring (result) sum without (result) (rate(flyball_polls_total[5m])) > 0.5
          or sum without (health) (avg_over_time(flyball_health{health="cannot_poll"}[5m])) > 0.5
        for: 5m
        annotations:
          summary: "{{ $labels.lane }} cannot reach its queue."
      - alert: FlyballReportsFailing
        expr: avg_over_time(flyball_health{health="cannot_report"}[5m]) > 0.5
        for: 5m
        annotations:
          summary: "{{ $labels.lane }} cannot report its results, so jobs may run again."
      - alert: FlyballSlowing
        expr: avg_over_time(flyball_health{health="slowing"}[5m]) > 0.8
        for: 5m
        annotations:
          summary: The calls of {{ $labels.lane }} take several times as long as they did.
      - alert: FlyballCeilingUnmet
        expr: flyball_keep_under_unmet > 0
        for: 5m
        annotations:
          summary: "{{ $labels.reading }} stays over its max, though {{ $labels.lane }} has nothing more to give."
      - alert: FlyballShedding
        expr: sum without (reason) (rate(flyball_shed_total[2m])) > 0
        for: 10m
        annotations:
          summary: "{{ $labels.lane }} keeps rejecting calls without running them."
      - alert: FlyballMemoryFull
        expr: max_over_time(flyball_process_paused[5m]) > 0
        annotations:
          summary: Memory was nearly full, which makes enforce lanes hold new work back.
      - alert: FlyballNeedsReplica
        expr: >
          sum by (job, lane) (avg_over_time(flyball_bound_by{bound=~"cpu|memory|share"}[10m]))
          / (sum by (job, lane) (flyball_mode{mode="enforce"}) > 0) > 0.8
        for: 10m
        annotations:
          summary: "{{ $labels.lane }} is held back by its own processes. Another replica would help."
      - alert: FlyballFallingBehind
        expr: >
          sum by (job, lane) (avg_over_time(flyball_bound_by{bound=~"downstream|quota"}[10m]))
          / (sum by (job, lane) (flyball_mode{mode="enforce"}) > 0) > 0.8
          and max by (job, lane) (deriv(flyball_backlog[10m])) > 0
        for: 15m
        annotations:
          summary: "{{ $labels.lane }} is falling behind its downstream. Another replica would not help."
      - alert: FlyballAnomaly
        expr: increase(flyball_anomalies_total[1h]) > 0
        annotations:
          summary: A slot counter went wrong. This is a bug in flyball.
