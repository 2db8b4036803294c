groups:
  - name: epical-learning
    interval: 15s
    rules:
      - alert: EpicalTargetViolated
        expr: max by (job) (epical_target_verdict{window="recent", verdict="violated"}) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Audits show that more labels are wrong than the target allows.
          runbook: docs/runbook.md#epicaltargetviolated

      - alert: EpicalProofFailed
        expr: max by (job) (epical_proof_verdict{verdict!="confirmed"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The newest proof ended without confirming the target.
          runbook: docs/runbook.md#epicalprooffailed

      - alert: EpicalProofBlocked
        expr: max by (job, obstacle) (epical_period_waiting) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A proof cannot go on. Its obstacle is {{ $labels.obstacle }}."
          runbook: docs/runbook.md#epicalproofblocked

      # A day, so that people may sleep.
      - alert: EpicalProofOverdue
        expr: max by (job) (epical_period_overdue_seconds) > 24 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A period has waited for its verdict for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#epicalproofoverdue

      # A healthy model may go for hours without a question or an audit, but then it does not guess.
      - alert: EpicalAskingStopped
        expr: |
          increase(job:epical_queries_total[1h]) == 0
          and sum by (job) (increase(job_source_label:epical_labels_total{source="provisional"}[1h])) > 50
          and max by (job) (epical_target_error_ratio > 0 or epical_overall_error_ratio > 0)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events get only guesses, but nothing has been asked for an hour.
          runbook: docs/runbook.md#epicalaskingstopped

      - alert: EpicalAbstentionsPilingUp
        expr: |
          max by (job) (epical_store_items{store="shelf"}) >= 100 and (
            max by (job) (epical_unresolved_bt_ratio) > 0.02
            or max by (job) (epical_store_items{store="shelf"} / epical_store_limit_items) > 0.8
          )
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} events that no oracle could label wait on the shelf for a decision."
          runbook: docs/runbook.md#epicalabstentionspilingup

  - name: epical-oracles
    interval: 15s
    rules:
      - alert: EpicalOracleDown
        expr: min by (job, oracle) (epical_oracle_up and on (job, instance) epical_active_learner == 1) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Calls to the oracle {{ $labels.oracle }} keep failing.
          runbook: docs/runbook.md#epicaloracledown

      # A day, so that people may sleep.
      - alert: EpicalBacklogAgeing
        expr: max by (job, oracle) (epical_oldest_query_age_seconds) > 24 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A query to {{ $labels.oracle }} has waited for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#epicalbacklogageing

      - alert: EpicalCostNearlySpent
        expr: max by (job, oracle) (epical_oracle_cost_total / epical_oracle_cost_limit) > 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.oracle }} has spent {{ $value | humanizePercentage }} of its max_cost."
          runbook: docs/runbook.md#epicalcostnearlyspent

      # Ordinary queries stop at 90% of a rate; the rest is kept for audits.
      - alert: EpicalBudgetNearlySpent
        expr: |
          job:epical_queries_total / job:epical_events_total / max by (job) (epical_budget_share_ratio) > 0.8
          or rate(job:epical_queries_total[3h]) / max by (job) (epical_budget_queries_per_second) > 0.8
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Queries take {{ $value | humanizePercentage }} of what the budget allows.
          runbook: docs/runbook.md#epicalbudgetnearlyspent

  - name: epical-operations
    interval: 15s
    rules:
      - alert: EpicalLagGrowing
        expr: |
          sum by (job) (epical_lag_records{input!="answers"}) > 10000
          and deriv(sum by (job) (epical_lag_records{input!="answers"})[10m:15s]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The service is {{ $value | humanize }} events behind, and falling further back.
          runbook: docs/runbook.md#epicallaggrowing

      - alert: EpicalRejections
        expr: |
          increase(job_reason:epical_rejections_total[15m])
            / on (job) group_left () (
              increase(job:epical_events_total[15m])
              + sum by (job) (increase(job_reason:epical_rejections_total[15m]))
            ) > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of messages are rejected as {{ $labels.reason }}."
          runbook: docs/runbook.md#epicalrejections

      # A stopped container leaves service discovery, and its `up` series goes with it.
      - alert: EpicalNoActiveLearner
        expr: |
          (
            group by (job) (last_over_time(up{job=~"epical.*"}[1d]))
            or absent(last_over_time(up{job=~"epical.*"}[1d]))
          ) unless on (job) epical_active_learner == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process owns the model, so nothing is asked or learned.
          runbook: docs/runbook.md#epicalnoactivelearner
