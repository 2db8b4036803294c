"""The core's account of itself, for metrics, reports and pages. Counts survive restarts."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["confirmed", "unproven", "violated"]


@dataclass(frozen=True, slots=True)
class ErrorStatus:
    """The share of imputed labels that differ from what the oracle would say, from audits alone."""

    audits: int
    estimate: float | None
    """None until an audit has been answered."""
    bound: float
    verdict: Verdict | None
    """None without a `target_error`."""


@dataclass(frozen=True, slots=True)
class LabelStatus:
    answers: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True, slots=True)
class OracleStatus:
    queries: int
    answers: int
    """Replies with a label."""
    abstentions: int
    declines: int
    timeouts: int
    cost: float
    latency_seconds: float
    """Summed over answers and abstentions."""
    comparisons: int
    """Its answers that were checked against the auditing oracle's."""
    agreements: int
    open_queries: int
    oldest_query_at: float | None


@dataclass(frozen=True, slots=True)
class Status:
    events: int
    """Accepted: neither rejected nor duplicates."""
    duplicates: int
    erasures: int
    rejections: dict[str, int]
    """By reason."""
    refusals: dict[str, int]
    """By reason."""
    records: dict[tuple[str, str | None], int]
    """Label records published, revisions included, by source and label."""
    current: dict[str, int]
    """Events by the source of their newest record."""
    queries: int
    """Every question put: audits, repeats and escalations included."""
    audits: int
    answers: int
    abstentions: int
    """Events on which the whole chain abstained."""
    epiphanies: int
    screenfuls: int
    drift_alarms: int
    b_t: float
    unresolved_b_t: float
    delta_t: float
    mellowness: float
    model_version: int
    warming_up: bool
    unseen_labels: tuple[str, ...]
    """Labels that have had fewer answers than the warm-up wants."""
    recovering: bool
    """Drift broke the target, and the service asks more until it holds again."""
    error: ErrorStatus
    recent_error: ErrorStatus
    oracle_noise: float | None
    target_out_of_reach: bool
    labels: dict[str, LabelStatus]
    oracles: dict[str, OracleStatus]
    sizes: dict[str, tuple[int, int]]
    """Size and limit of each bounded store: open_queries, shelf, provisional, replay, remembered_ids."""
    evictions: dict[str, int]
    """By bounded store."""
