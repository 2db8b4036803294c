# promtool test rules deploy/prometheus/alerts_test.yml
# Job "a" has the fault. Job "b" comes close to it, and must stay quiet.
rule_files: [counts.yml, alerts.yml]
evaluation_interval: 1m

tests:
  - name: a lasting violation, and not a passing or an old one
    interval: 1m
    input_series:
      - {series: 'epical_target_verdict{job="a", window="recent", verdict="violated"}', values: 1x20}
      - {series: 'epical_target_verdict{job="b", window="recent", verdict="violated"}', values: 0x10 1x9}
      - {series: 'epical_target_verdict{job="b", window="all", verdict="violated"}', values: 1x20}
    alert_rule_test:
      - alertname: EpicalTargetViolated
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: a, severity: critical}
            exp_annotations:
              summary: Audits show that more labels are wrong than the target allows.
              runbook: docs/runbook.md#epicaltargetviolated

  - name: a proof that failed, until the next one succeeds, and not the lack of any
    interval: 1m
    input_series:
      - {series: 'epical_proof_verdict{job="a", verdict="unproven"}', values: 1x10 0x10}
      - {series: 'epical_proof_verdict{job="a", verdict="confirmed"}', values: 0x10 1x10}
      - {series: 'epical_proof_verdict{job="b", verdict="unproven"}', values: 0x20}
      - {series: 'epical_proof_verdict{job="b", verdict="confirmed"}', values: 0x20}
    alert_rule_test:
      - alertname: EpicalProofFailed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: The newest proof ended without confirming the target.
              runbook: docs/runbook.md#epicalprooffailed
      - {alertname: EpicalProofFailed, eval_time: 18m, exp_alerts: []}

  - name: a proof that stays blocked, and not one that a budget only slows
    interval: 1m
    input_series:
      - {series: 'epical_period_waiting{job="a", obstacle="budget"}', values: 1x70}
      - {series: 'epical_period_waiting{job="a", obstacle="no_answers"}', values: 0x70}
      - {series: 'epical_period_waiting{job="b", obstacle="budget"}', values: 1x30 0x2 1x37}
    alert_rule_test:
      - alertname: EpicalProofBlocked
        eval_time: 65m
        exp_alerts:
          - exp_labels: {job: a, obstacle: budget, severity: warning}
            exp_annotations:
              summary: A proof cannot go on. Its obstacle is budget.
              runbook: docs/runbook.md#epicalproofblocked

  - name: a verdict that is more than a day late, and not one that waits overnight
    interval: 1m
    input_series:
      - {series: 'epical_period_overdue_seconds{job="a"}', values: 90000x10}
      - {series: 'epical_period_overdue_seconds{job="b"}', values: 57600+60x10}
    alert_rule_test:
      - alertname: EpicalProofOverdue
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: A period has waited for its verdict for 1d 1h 0m 0s.
              runbook: docs/runbook.md#epicalproofoverdue

  - name: guesses but no queries under either target (a, e), unless the model is sure (b), has none (c) or asks (d)
    interval: 1m
    input_series:
      - {series: 'epical_labels_total{job="a", source="provisional", label="x"}', values: 0+6x90}
      - {series: 'epical_queries_total{job="a"}', values: 300x90}
      - {series: 'epical_target_error_ratio{job="a"}', values: 0.02x90}
      - {series: 'epical_labels_total{job="b", source="imputed", label="x"}', values: 0+600x90}
      - {series: 'epical_labels_total{job="b", source="provisional", label="x"}', values: 300x90}
      - {series: 'epical_queries_total{job="b"}', values: 300x90}
      - {series: 'epical_target_error_ratio{job="b"}', values: 0.02x90}
      - {series: 'epical_labels_total{job="c", source="provisional", label="x"}', values: 0+6x90}
      - {series: 'epical_queries_total{job="c"}', values: 300x90}
      - {series: 'epical_target_error_ratio{job="c"}', values: NaN+0x90}
      - {series: 'epical_labels_total{job="d", source="provisional", label="x"}', values: 0+6x90}
      - {series: 'epical_queries_total{job="d"}', values: 300+1x90}
      - {series: 'epical_target_error_ratio{job="d"}', values: 0.02x90}
      - {series: 'epical_labels_total{job="e", source="provisional", label="x"}', values: 0+6x90}
      - {series: 'epical_queries_total{job="e"}', values: 300x90}
      - {series: 'epical_target_error_ratio{job="e"}', values: NaN+0x90}
      - {series: 'epical_overall_error_ratio{job="e"}', values: 0.01x90}
    alert_rule_test:
      - alertname: EpicalAskingStopped
        eval_time: 80m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations: &asking_stopped
              summary: Events get only guesses, but nothing has been asked for an hour.
              runbook: docs/runbook.md#epicalaskingstopped
          - exp_labels: {job: e, severity: warning}
            exp_annotations: *asking_stopped

  - name: a shelf that is a large share of the stream (a) or nearly full (c), until an epiphany
    interval: 1m
    input_series:
      - {series: 'epical_store_items{job="a", store="shelf"}', values: 400x40 0x10}
      - {series: 'epical_unresolved_bt_ratio{job="a"}', values: 0.05x40 0x10}
      - {series: 'epical_store_items{job="b", store="shelf"}', values: 400x50}
      - {series: 'epical_store_limit_items{job="b", store="shelf"}', values: 5000x50}
      - {series: 'epical_unresolved_bt_ratio{job="b"}', values: 0.001x50}
      - {series: 'epical_store_items{job="c", store="shelf"}', values: 4500x40 0x10}
      - {series: 'epical_store_limit_items{job="c", store="shelf"}', values: 5000x50}
      - {series: 'epical_unresolved_bt_ratio{job="c"}', values: 0.001x50}
    alert_rule_test:
      - alertname: EpicalAbstentionsPilingUp
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: 400 events that no oracle could label wait on the shelf for a decision.
              runbook: docs/runbook.md#epicalabstentionspilingup
          - exp_labels: {job: c, severity: warning}
            exp_annotations:
              summary: 4500 events that no oracle could label wait on the shelf for a decision.
              runbook: docs/runbook.md#epicalabstentionspilingup
      - {alertname: EpicalAbstentionsPilingUp, eval_time: 45m, exp_alerts: []}

  - name: only the active learner's view of an oracle counts
    interval: 1m
    input_series:
      - {series: 'epical_oracle_up{job="a", instance="1", oracle="llm"}', values: 0x10}
      - {series: 'epical_active_learner{job="a", instance="1"}', values: 1x10}
      - {series: 'epical_oracle_up{job="a", instance="2", oracle="llm"}', values: 1x10}
      - {series: 'epical_active_learner{job="a", instance="2"}', values: 0x10}
      - {series: 'epical_oracle_up{job="b", instance="1", oracle="llm"}', values: 0x10}
      - {series: 'epical_active_learner{job="b", instance="1"}', values: 0x10}
      - {series: 'epical_oracle_up{job="b", instance="2", oracle="llm"}', values: 1x10}
      - {series: 'epical_active_learner{job="b", instance="2"}', values: 1x10}
    alert_rule_test:
      - alertname: EpicalOracleDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: a, oracle: llm, severity: warning}
            exp_annotations:
              summary: Calls to the oracle llm keep failing.
              runbook: docs/runbook.md#epicaloracledown

  - name: a query waits for more than a night
    interval: 1m
    input_series:
      - {series: 'epical_oldest_query_age_seconds{job="a", oracle="human"}', values: 89400+60x10}
      - {series: 'epical_oldest_query_age_seconds{job="b", oracle="human"}', values: 50000+60x10}
    alert_rule_test:
      - alertname: EpicalBacklogAgeing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: a, oracle: human, severity: warning}
            exp_annotations:
              summary: A query to human has waited for 1d 1h 0m 0s.
              runbook: docs/runbook.md#epicalbacklogageing

  - name: cost near its cap, and not without one
    interval: 1m
    input_series:
      - {series: 'epical_oracle_cost_total{job="a", oracle="llm"}', values: 45x5}
      - {series: 'epical_oracle_cost_limit{job="a", oracle="llm"}', values: 50x5}
      - {series: 'epical_oracle_cost_total{job="b", oracle="llm"}', values: 35x5}
      - {series: 'epical_oracle_cost_limit{job="b", oracle="llm"}', values: 50x5}
      - {series: 'epical_oracle_cost_total{job="b", oracle="crowd"}', values: 900x5}
      - {series: 'epical_oracle_cost_limit{job="b", oracle="crowd"}', values: NaN+0x5}
    alert_rule_test:
      - alertname: EpicalCostNearlySpent
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: a, oracle: llm, severity: warning}
            exp_annotations:
              summary: llm has spent 90% of its max_cost.
              runbook: docs/runbook.md#epicalcostnearlyspent

  - name: queries near the budget's share (a) or rate (c)
    interval: 1m
    input_series:
      - {series: 'epical_events_total{job="a"}', values: 0+100x240}
      - {series: 'epical_queries_total{job="a"}', values: 0+9x240}
      - {series: 'epical_budget_share_ratio{job="a"}', values: 0.1x240}
      - {series: 'epical_events_total{job="b"}', values: 0+100x240}
      - {series: 'epical_queries_total{job="b"}', values: 0+6x240}
      - {series: 'epical_budget_share_ratio{job="b"}', values: 0.1x240}
      - {series: 'epical_budget_queries_per_second{job="b"}', values: NaN+0x240}
      - {series: 'epical_events_total{job="c"}', values: 0+100x240}
      - {series: 'epical_queries_total{job="c"}', values: 0+51x240}
      - {series: 'epical_budget_share_ratio{job="c"}', values: NaN+0x240}
      - {series: 'epical_budget_queries_per_second{job="c"}', values: 1x240}
    alert_rule_test:
      - alertname: EpicalBudgetNearlySpent
        eval_time: 240m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: Queries take 90% of what the budget allows.
              runbook: docs/runbook.md#epicalbudgetnearlyspent
          - exp_labels: {job: c, severity: warning}
            exp_annotations:
              summary: Queries take 85% of what the budget allows.
              runbook: docs/runbook.md#epicalbudgetnearlyspent

  - name: lag that grows over all replicas, and not a backlog that drains
    interval: 1m
    input_series:
      - {series: 'epical_lag_records{job="a", instance="1", input="events"}', values: 6000+100x20}
      - {series: 'epical_lag_records{job="a", instance="2", input="referrals"}', values: 6000+100x20}
      - {series: 'epical_lag_records{job="b", instance="1", input="events"}', values: 900000-9000x20}
    alert_rule_test:
      - alertname: EpicalLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: The service is 16k events behind, and falling further back.
              runbook: docs/runbook.md#epicallaggrowing

  - name: many rejections (a), even with no good event (c), and not a stray one
    interval: 1m
    input_series:
      - {series: 'epical_events_total{job="a"}', values: 0+90x30}
      - {series: 'epical_rejections_total{job="a", reason="bad_json"}', values: 0+10x30}
      - {series: 'epical_rejections_total{job="a", reason="empty"}', values: 0x30}
      - {series: 'epical_events_total{job="b"}', values: 0+1000x30}
      - {series: 'epical_rejections_total{job="b", reason="bad_json"}', values: 0+1x30}
      - {series: 'epical_events_total{job="c"}', values: 0x30}
      - {series: 'epical_rejections_total{job="c", reason="bad_encoding"}', values: 0+10x30}
    alert_rule_test:
      - alertname: EpicalRejections
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: a, reason: bad_json, severity: warning}
            exp_annotations:
              summary: 10% of messages are rejected as bad_json.
              runbook: docs/runbook.md#epicalrejections
          - exp_labels: {job: c, reason: bad_encoding, severity: warning}
            exp_annotations:
              summary: 100% of messages are rejected as bad_encoding.
              runbook: docs/runbook.md#epicalrejections

  - name: a learner that cannot commit (a) or is gone (c), and not a takeover
    interval: 1m
    input_series:
      - {series: 'up{job="epical-a", instance="1"}', values: 1x10}
      - {series: 'epical_active_learner{job="epical-a", instance="1"}', values: 1x3 0x6}
      - {series: 'up{job="epical-b", instance="1"}', values: 1x3 0x6}
      - {series: 'epical_active_learner{job="epical-b", instance="1"}', values: 1x3 stale}
      - {series: 'up{job="epical-b", instance="2"}', values: 1x10}
      - {series: 'epical_active_learner{job="epical-b", instance="2"}', values: 0x4 1x5}
      - {series: 'up{job="epical-c", instance="1"}', values: 1x3 stale}
      - {series: 'epical_active_learner{job="epical-c", instance="1"}', values: 1x3 stale}
      - {series: 'up{job="node", instance="1"}', values: 1x10}
    alert_rule_test:
      - {alertname: EpicalNoActiveLearner, eval_time: 5m, exp_alerts: []}
      - alertname: EpicalNoActiveLearner
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: epical-a, severity: critical}
            exp_annotations: &no-learner
              summary: No process owns the model, so nothing is asked or learned.
              runbook: docs/runbook.md#epicalnoactivelearner
          - exp_labels: {job: epical-c, severity: critical}
            exp_annotations: *no-learner

  - name: a service that was never found
    interval: 1m
    input_series:
      - {series: 'up{job="node"}', values: 1x5}
    alert_rule_test:
      - alertname: EpicalNoActiveLearner
        eval_time: 3m
        exp_alerts: [{exp_labels: {severity: critical}, exp_annotations: *no-learner}]

  - name: a rate keeps its value across a takeover, whether the two learners overlap (a) or leave a gap (b)
    interval: 1m
    input_series:
      - {series: 'epical_events_total{job="a", instance="1"}', values: 6000+60x4 6240 6240 stale}
      - {series: 'epical_events_total{job="a", instance="2"}', values: _x5 6300+60x5}
      - {series: 'epical_events_total{job="b", instance="1"}', values: 6000+60x3 stale}
      - {series: 'epical_events_total{job="b", instance="2"}', values: _x7 6420+60x3}
    promql_expr_test:
      - expr: round(rate(job:epical_events_total[9m]), 0.001)
        eval_time: 10m
        exp_samples: [{labels: '{job="a"}', value: 1}, {labels: '{job="b"}', value: 1}]
