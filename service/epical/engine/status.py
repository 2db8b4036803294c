"""The core's account of itself, for metrics, reports and pages. Counts survive restarts."""

from dataclasses import dataclass
from typing import Literal

from epical.control.forecast import BestCase
from epical.engine.counts import OracleCounts

Verdict = Literal["confirmed", "unproven", "violated"]
Phase = Literal["learning", "proving", "publishing", "paused", "closed"]
Obstacle = Literal["noise", "abstentions", "budget", "no_answers", "events_gone", "too_many_mistakes"]
WAITS: tuple[Obstacle, ...] = "budget", "no_answers"
"""A proof goes on once such an obstacle has gone."""


@dataclass(frozen=True, slots=True)
class ErrorStatus:
    """The share of some labels that differ from what the reference oracle would say, from audits alone."""

    labels: int
    audits: int
    estimate: float | None
    """None until an audit has been answered."""
    bound: float
    verdict: Verdict | None
    """None without a target."""


@dataclass(frozen=True, slots=True)
class LabelStatus:
    answers: int
    precision: float | None
    recall: float | None
    recall_low: float | None
    recall_high: float | None


@dataclass(frozen=True, slots=True)
class PoolStatus:
    phase: Phase
    unsettled: int
    """Rows that have neither been asked about nor got their label."""
    expected_error: float | None
    """Of the model's guesses for them, by its own curve of errors."""
    error_range: tuple[float, float] | None
    answers_range: tuple[int, int] | None
    """Around `answers_to_confirm`."""
    best_case: BestCase | None
    """While a small pool learns."""
    obstacle: Obstacle | None
    """What has ruled a proof out."""


@dataclass(frozen=True, slots=True)
class Proof:
    """One that has ended: a pool's, or a period's. It speaks of the labels as they were then."""

    number: int
    events: int
    """Those whose unchecked labels it covers."""
    audits: int
    bound: float
    verdict: Verdict
    obstacle: Obstacle | None
    mends: int
    """The passes that have mended its labels."""
    ended_at: float
    before_version: int | None
    from_version: int | None = None
    """A period's labels have this model version or a later one, but under `before_version`."""


@dataclass(frozen=True, slots=True)
class PeriodStatus:
    """Of a stream's oldest period that has no verdict yet."""

    phase: Literal["open", "mending", "proving"]
    proved: int
    """The unchecked labels in force that ended proofs cover,"""
    unproved: int
    """and those that they do not."""
    proved_bound: float | None
    due_at: float | None
    """When it closed, or at the latest will. None while it is too small to be worth a proof."""
    obstacle: Obstacle | None
    """What its proof waits for."""


@dataclass(frozen=True, slots=True)
class Confusion:
    labels: tuple[str, str]
    events: int
    """That got both from the reference oracle."""


@dataclass(frozen=True, slots=True)
class SlipStatus:
    """How good the reference oracle's own labels are."""

    rate: float | None
    """The share of its answers that it would change if it were asked again."""
    unmended: float | None
    """The share of its labels in force that are such answers."""
    confusions: list[Confusion]


@dataclass(frozen=True, slots=True)
class RelabelStatus:
    running: str | None
    """The cause of the pass in hand."""
    queued: list[str]
    passes: int
    """Those that have ended."""
    outcomes: dict[str, int]
    """The events that they revisited: unchanged, relabelled, or reopened for an oracle to answer."""
    missed: dict[str, int]
    """By cause: the labels that its last pass could not revisit."""
    rechecks: int
    """Old answers that were asked about again."""


@dataclass(slots=True, kw_only=True)
class OracleStatus(OracleCounts):
    open_queries: int
    oldest_query_at: float | None


@dataclass(frozen=True, slots=True)
class Sample:
    """One point of the history that the page plots."""

    events: int
    at: float
    asked_ratio: float
    """Since the sample before."""
    b_t: float
    error_estimate: float | None
    error_bound: float
    epiphanies: int
    queries: int
    asked_events: int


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
    """Label records published, revisions included, by source and label. Tags and questions count as none."""
    marks: dict[str, int]
    """By flat name: the `imputed` and `queried` records that have it."""
    current: dict[str, int]
    """Events by the source of their newest record."""
    asked_events: int
    """Distinct events on which an oracle gave a label or abstained."""
    queries: int
    """Every query put: audits, repeats, escalations and withdrawn ones included."""
    withdrawn: int
    audits: int
    answers: int
    abstentions: int
    """Events on which the whole chain abstained."""
    epiphanies: int
    reversals: int
    """Group decisions that were reversed. `epiphanies` still counts them."""
    screenfuls: int
    drift_alarms: int
    b_t: float
    unresolved_b_t: float
    delta_t: float
    mellowness: float
    model: str
    """The family in use."""
    model_losses: dict[str, float]
    """By family that `auto` has tried: the mean logistic loss on answers that it had not learned."""
    model_version: int
    fitting: bool
    warming_up: bool
    unseen_labels: tuple[str, ...]
    """Labels that have had fewer answers than the warm-up wants."""
    recovering: bool
    """Drift broke the target, and the service asks more until it holds again."""
    reference_oracle: str
    error: ErrorStatus
    """Of every label that the reference did not give: the imputed ones, and the other oracles'."""
    recent_error: ErrorStatus
    imputed_error: ErrorStatus
    uncovered: int
    """Labels that those figures leave out, as the reference or the set of labels has changed since."""
    slips: SlipStatus
    target_out_of_reach: bool
    answers_to_confirm: int | None
    """About how many more it takes to confirm the target; None while that cannot be told."""
    halving_target: float | None
    """If the target means asking about most events, the one that would halve the work."""
    pool: PoolStatus | None
    period: PeriodStatus | None
    proofs: tuple[Proof, ...]
    """The newest, in their order."""
    audit_bound: float
    """As `error.bound`, but without the periods' proofs. It has one 5% risk for a whole stream."""
    relabelling: RelabelStatus
    labels: dict[str, LabelStatus]
    """By flat name."""
    question_errors: dict[str, float | None]
    """With several questions, an estimate for each. `error.bound` holds for each too."""
    recent_labels: dict[str, LabelStatus]
    oracles: dict[str, OracleStatus]
    sizes: dict[str, tuple[int, int]]
    """Size and limit of each bounded store: open_queries, shelf, provisional, replay, remembered_ids."""
    store_bytes: dict[str, int]
    """Of the events in each store that holds some, and of those that are answered."""
    evictions: dict[str, int]
    """By bounded store."""

    @property
    def open_queries(self) -> int:
        return self.sizes["open_queries"][0]

    @property
    def shelved(self) -> int:
        return self.sizes["shelf"][0]

    @property
    def asked_share(self) -> float:
        return self.asked_events / max(1, self.events)

    @property
    def unrecorded(self) -> int:
        """A pool's rows get a record when they are asked about, or when it ends or pauses."""
        if not self.pool or self.pool.phase in ("paused", "closed"):
            return 0
        return max(0, self.events - sum(self.current.values()))

    @property
    def in_force(self) -> int:
        """The events that have been neither edited nor erased."""
        return sum(self.current.values()) + self.unrecorded

    @property
    def unlabelled(self) -> int:
        """A pool's rows that have no record, or only a guess."""
        return self.unrecorded + self.current.get("provisional", 0) if self.pool else 0

    def timed_out_since(self, start: "Status", last_oracle: str) -> int:
        """The queries that have timed out with no better oracle to pass to, or 0 if every row has a label."""
        if not self.current.get("provisional"):
            return 0
        names = {self.reference_oracle, last_oracle}
        return sum(self.oracles[name].timeouts - start.oracles[name].timeouts for name in names)
