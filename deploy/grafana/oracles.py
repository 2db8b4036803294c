"""Whether the oracles keep up, agree and stay within the budget."""

from deploy.grafana.layout import graph


def _rate(name: str) -> str:
    return f"rate(job_oracle:epical_oracle_{name}_total[~])"


REPLIES = f"({_rate('answers')} + {_rate('abstentions')})"

ROWS = [
    [
        graph(
            "Queue depth",
            "Queries that await a reply. If it only grows, the oracle is slower than the stream.",
            "short",
            {"{{oracle}}": "max by (oracle) (epical_open_queries)"},
        ),
        graph(
            "Age of the oldest query",
            "A straight climb means that a query is being left alone. Its event keeps a provisional label.",
            "s",
            {"{{oracle}}": "max by (oracle) (epical_oldest_query_age_seconds)"},
        ),
        graph(
            "Latency",
            "The mean time from a query to its reply, queueing included. A gap means that no reply came.",
            "s",
            {"{{oracle}}": f"{_rate('latency_seconds')} / {REPLIES}"},
        ),
    ],
    [
        graph(
            "Queries and replies",
            "Each oracle's two lines should run together. Where replies stay lower, its queue grows.",
            "suffix:/s",
            {"to {{oracle}}": _rate("queries"), "from {{oracle}}": REPLIES},
        ),
        graph(
            "Abstentions",
            'The share of replies that are "I don\'t know". They move on to the next oracle, and from '
            "the last one to the shelf. A rise points to a gap in the guidelines.",
            "percentunit",
            {"{{oracle}}": f"{_rate('abstentions')} / {REPLIES}"},
        ),
        graph(
            "Agreement",
            "How often an oracle's vote has matched the reference oracle's answer. Doubtful votes are "
            "checked most, so this understates it. Empty unless the chain has such a pair.",
            "percentunit",
            {
                "{{oracle}}": "max by (oracle) "
                "(epical_oracle_agreements_total / (epical_oracle_comparisons_total > 0))"
            },
        ),
        graph(
            "Votes believed",
            "Labels that rest on a cheaper oracle's vote, which the reference was spared. If its answers "
            "grow and this does not, that oracle is not worth its cost.",
            "short",
            {
                "believed": "max(epical_believed_labels)",
                "answers of {{oracle}}": "job_oracle:epical_oracle_answers_total",
            },
        ),
    ],
    [
        graph(
            "Cost",
            "What each oracle has cost since the task began, in its own unit. It should flatten.",
            "short",
            {"{{oracle}}": "max by (oracle) (epical_oracle_cost_total)"},
        ),
        graph(
            "Budget used",
            "Each cap that the task sets, as a share of itself. At 100% of max_cost an oracle declines. "
            "Near 100% of a query cap, unsure events get provisional labels. Empty with no cap.",
            "percentunit",
            {
                "max_cost of {{oracle}}": "max by (oracle) "
                "(epical_oracle_cost_total / (epical_oracle_cost_limit > 0))",
                "budget.rate": "max(rate(job:epical_queries_total[~])) "
                "/ max(epical_budget_queries_per_second > 0)",
                "budget.share": "max(epical_queries_total / epical_events_total "
                "/ (epical_budget_share_ratio > 0))",
            },
        ),
        graph(
            "Trouble",
            "All should be zero. A failed call is tried again; a declined or timed-out query moves on.",
            "suffix:/s",
            {
                "{{oracle}} failed": "sum by (oracle) (rate(epical_oracle_failures_total[~]))",
                "{{oracle}} declined": _rate("declines"),
                "{{oracle}} timed out": _rate("timeouts"),
            },
        ),
    ],
]
