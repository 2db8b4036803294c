# A task's counts live in its state, so they go on from one learner to the next. Without `instance` each is
# one unbroken series, and a rate over it neither loses nor doubles what was counted around a takeover.
groups:
  - name: epical-counts
    rules:
      - record: job:epical_events_total
        expr: max by (job) (epical_events_total)
      - record: job:epical_duplicates_total
        expr: max by (job) (epical_duplicates_total)
      - record: job:epical_queries_total
        expr: max by (job) (epical_queries_total)
      - record: job:epical_asked_events_total
        expr: max by (job) (epical_asked_events_total)
      - record: job:epical_audits_total
        expr: max by (job) (epical_audits_total)
      - record: job:epical_proofs_total
        expr: max by (job) (epical_proofs_total)
      - record: job:epical_epiphanies_total
        expr: max by (job) (epical_epiphanies_total)
      - record: job:epical_drift_alarms_total
        expr: max by (job) (epical_drift_alarms_total)
      - record: job_source_label:epical_labels_total
        expr: max by (job, source, label) (epical_labels_total)
      - record: job_label:epical_label_uses_total
        expr: max by (job, label) (epical_label_uses_total)
      - record: job_outcome:epical_relabel_events_total
        expr: max by (job, outcome) (epical_relabel_events_total)
      - record: job_store:epical_store_evictions_total
        expr: max by (job, store) (epical_store_evictions_total)
      - record: job_reason:epical_rejections_total
        expr: max by (job, reason) (epical_rejections_total)
      - record: job_reason:epical_refusals_total
        expr: max by (job, reason) (epical_refusals_total)
      - record: job_oracle:epical_oracle_queries_total
        expr: max by (job, oracle) (epical_oracle_queries_total)
      - record: job_oracle:epical_oracle_answers_total
        expr: max by (job, oracle) (epical_oracle_answers_total)
      - record: job_oracle:epical_oracle_abstentions_total
        expr: max by (job, oracle) (epical_oracle_abstentions_total)
      - record: job_oracle:epical_oracle_declines_total
        expr: max by (job, oracle) (epical_oracle_declines_total)
      - record: job_oracle:epical_oracle_timeouts_total
        expr: max by (job, oracle) (epical_oracle_timeouts_total)
      - record: job_oracle:epical_oracle_latency_seconds_total
        expr: max by (job, oracle) (epical_oracle_latency_seconds_total)
