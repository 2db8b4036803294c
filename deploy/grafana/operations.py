"""Whether the processes are up and keep pace."""

from deploy.grafana.layout import graph, stat

COMMITS = "sum by (le) (rate(epical_commit_duration_seconds_bucket[~]))"
ANSWERING = 'sum(up{job="$job"})'
DROPPED = 'job_store:epical_store_evictions_total{store=~"shelf|provisional|copies"}'

ROWS = [
    [
        stat(
            "Learner",
            "Exactly one process should own the model. No data means that no replica answers at all.",
            "none",
            "sum(epical_active_learner)",
            {"0": ("none", "red"), "1": ("active", "green")},
        ),
        stat(
            "Replicas", "Processes that answer Prometheus: learner, standby and scorers.", "none", ANSWERING
        ),
        stat(
            "Lag",
            "Events that are not yet read, over all replicas. A few are normal.",
            "locale",
            'sum(epical_lag_records{input!="answers"})',
        ),
        stat(
            "Lost records",
            "Records that Kafka's retention deleted before they were read. It should be zero.",
            "locale",
            "max(epical_lost_records_total)",
        ),
    ],
    [
        graph(
            "Throughput",
            "Events accepted, and those dropped as already seen. It should follow what producers send.",
            "suffix:/s",
            {
                "events": "rate(job:epical_events_total[~])",
                "duplicates": "rate(job:epical_duplicates_total[~])",
            },
        ),
        graph(
            "Lag",
            "Records not yet read, over all replicas. A peak that drains is a burst or a restart. "
            "A steady climb means that the service is too slow.",
            "short",
            {"{{input}}": "sum by (input) (epical_lag_records)"},
        ),
        graph(
            "Commit time",
            "How long Kafka takes to make a batch durable. Every label waits about this long.",
            "s",
            {
                "median": f"histogram_quantile(0.5, {COMMITS})",
                "99th percentile": f"histogram_quantile(0.99, {COMMITS})",
            },
        ),
    ],
    [
        graph(
            "Rejections",
            "Messages that were no event, and replies that changed nothing. The rejected topic holds "
            "each message with its reason.",
            "suffix:/s",
            {
                "{{reason}}": "rate(job_reason:epical_rejections_total[~])",
                "refused replies": "sum(rate(job_reason:epical_refusals_total[~]))",
                "malformed replies": "sum(rate(epical_bad_answers_total[~]))",
            },
        ),
        graph(
            "Restores and failed commits",
            "Counted since each process started, and the start is one restore. More steps mean trouble "
            "with the broker. Nothing committed is lost.",
            "short",
            {
                "restores, {{instance}}": "epical_restores_total",
                "failed commits, {{instance}}": "epical_commit_failures_total",
            },
        ),
        graph(
            "Replicas",
            "A dip in active learners is a takeover or a restore. Its width is how long learning paused.",
            "short",
            {"answering": ANSWERING, "active learners": "sum(epical_active_learner)"},
        ),
    ],
    [
        graph(
            "Bounded stores",
            "How full each store is, by count or by bytes. Replay and remembered ids fill up by design. "
            "A full shelf or provisional store drops events, which keep their record until a second pass.",
            "percentunit",
            {"{{store}}": "max by (store) (epical_store_items / epical_store_limit_items)"},
        ),
        graph(
            "Bytes in stores",
            "The size of each store's events. The answers are all kept, and the others level off.",
            "bytes",
            {"{{store}}": "max by (store) (epical_store_bytes)"},
        ),
        graph(
            "Dropped from stores",
            "Events that a full store has let go. If it lasts, answer or decide more, or raise that limit.",
            "suffix:/s",
            {"{{store}}": f"rate({DROPPED}[~])"},
        ),
        graph(
            "Memory and state",
            "Memory rises during a fit, and should level off. The state grows with the answers.",
            "bytes",
            {"memory, {{instance}}": "process_resident_memory_bytes", "state": "max(epical_state_bytes)"},
        ),
    ],
    [
        graph(
            "Processor",
            "The stream runs on one thread, and a fit on another. A replica near 100% with no fit "
            "has no time to spare.",
            "percentunit",
            {"{{instance}}": "rate(process_cpu_seconds_total[~])"},
        ),
        graph(
            "Time spent fitting",
            "The share of scrapes that met a fit. Near 100%, answers come faster than they are learned, "
            "and the service asks more than it would need to.",
            "percentunit",
            {"fitting": "max(avg_over_time(epical_model_fitting[~]))"},
        ),
        graph(
            "Restore time",
            "How long each replica's last restore took. A takeover costs this and the lease. It grows "
            "with the answers.",
            "s",
            {"{{instance}}": "epical_restore_duration_seconds"},
        ),
        graph(
            "Age of the scorers' model",
            "Since each scorer last heard from the learner. Past kafka.max_model_age_seconds its labels are "
            "provisional. Empty without scorers.",
            "s",
            {"{{instance}}": "epical_model_age_seconds"},
        ),
    ],
    [
        graph(
            "Second pass",
            "Past events that are scored again. Relabelled ones get a revision, and reopened ones go back "
            "to an oracle. A pass waits for live events and for its audits.",
            "suffix:/s",
            {"{{outcome}}": "rate(job_outcome:epical_relabel_events_total[~])"},
            stacked=True,
        ),
        graph(
            "Passes in hand",
            "The passes that run or wait, by cause. One that stays for long lacks answers or budget.",
            "short",
            {
                "running: {{cause}}": "max by (cause) (epical_relabel_running)",
                "queued: {{cause}}": "max by (cause) (epical_relabel_queued)",
            },
            stacked=True,
        ),
        graph(
            "Labels out of reach",
            "Labels that the last pass of each cause could not revisit, as their events had been deleted.",
            "short",
            {"{{cause}}": "max by (cause) (epical_relabel_missed_labels)"},
        ),
    ],
]
