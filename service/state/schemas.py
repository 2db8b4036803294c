"""The stored records of format 2, apart from the classes that hold them in memory.

What users have stored must open for ever. So a change here raises FORMAT and adds a migration, unless it
only adds a field that has a default.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

FORMAT = 2

Source = Literal["imputed", "queried", "abstained", "provisional"]
Reason = Literal["awaiting_answer", "over_budget", "expired", "undecided_region"]
Numbers = Annotated[list[float], BeforeValidator(lambda each: each if type(each) is list else each.tolist())]
CountsByName = dict[str, int]


class Record(BaseModel):
    model_config = ConfigDict(from_attributes=True, extra="forbid", defer_build=True)


class Query(Record):
    id: str
    serial: int
    oracle: str
    purpose: Literal["label", "audit", "repeat", "compare", "probe", "revisit"]
    priority: float
    asked_at: float
    due_event: int
    avoid: str | None
    status: Literal["open", "withdrawn", "timed_out", "declined", "answered", "retracted"]
    label: str | None


class Audit(Record):
    probability: float
    label: int
    page: int
    imputed: bool
    outcome: int | None


class Prediction(Record):
    label: int
    strength: float
    confident: bool
    is_check: bool
    weighed: bool
    answer: int | None
    mistake: float


class Case(Record):
    """`case/SLOT`: this as a line of JSON, then the event as it came."""

    number: int
    event_id: str
    digest: int
    stage: Literal["asked", "waiting", "shelved", "answered", "copy", "released"]
    entered: int
    current: bool
    revision: int
    source: Source | None
    reason: Reason | None
    label: str | None
    queries: list[Query]
    audits: list[Audit]
    prediction: Prediction | None
    leader: int | None
    has_abstained: bool
    reached_oracle: bool


class Answer(Record):
    """`answer/SERIAL`"""

    serial: int
    case: int
    event_id: str
    label: str
    oracle: str
    by: str | None
    at: float
    query_id: str | None
    decision_id: str | None
    trusted: bool
    probability: float
    retracted: bool


class Decision(Record):
    """`decision/NUMBER`"""

    id: str
    label: str
    reason: str
    by: str
    at: float
    size: int
    reversed_by: str | None
    reversed_at: float | None


class IdBlock(Record):
    """`ids/NUMBER`"""

    ids: list[str | None]
    digests: list[int]
    revisions: list[int]
    sources: list[Source]


class RandomStream(Record):
    seed: int
    stream: int
    drawn: int


class Setup(Record):
    labels: list[str]
    renamed_labels: dict[str, str]
    features: str
    model: str
    reference: str
    settings: str


class OracleCounts(Record):
    queries: int
    answers: int
    abstentions: int
    declines: int
    timeouts: int
    withdrawn: int
    cost: float
    latency_seconds: float
    comparisons: int
    agreements: int


class Counts(Record):
    events: int
    duplicates: int
    erasures: int
    asked_events: int
    queries: int
    audits: int
    answers: int
    abstentions: int
    epiphanies: int
    screenfuls: int
    serial: int
    ticked_events: int
    rejections: CountsByName
    refusals: CountsByName
    evictions: CountsByName
    current: CountsByName
    records: dict[str, CountsByName]
    oracles: dict[str, OracleCounts]


class Training(Record):
    random: RandomStream
    version: int
    drift_serial: int
    rebuild_at: float | None
    rebuild_at_answers: int | None
    guard_has_strays: bool


class Account(Record):
    unaudited: Numbers
    answered: Numbers
    wrongly_given: Numbers
    missed: Numbers
    unwatched: Numbers
    losses: Numbers
    gains: Numbers
    events: int
    audits: int
    represented: float


class Accounts(Record):
    lifetime: Account
    pages: list[Account]
    page: int


class MistakeRuns(Record):
    answers: float
    mistakes: float
    pairs: float
    last_was_wrong: bool


class Noise(Record):
    answers: float
    contradictions: float
    repeats: float
    slips: float


class Cusum(Record):
    level: float


class ErrorControl(Record):
    events: Numbers
    answers: Numbers
    mistakes: Numbers
    misses: dict[str, Numbers]
    typical_sensitivity: float
    median_bin: int
    asked_share: float
    fading_strength: float
    audits: float
    audit_mistakes: float
    answers_since_alarm: int
    audits_since_alarm: int
    oracle_audits_since_alarm: int
    alarms: int
    recovering: bool
    cusum: Cusum
    runs: MistakeRuns
    noise: Noise


class Evidence(Record):
    imputed: Accounts
    delegated: Accounts
    control: ErrorControl
    thresholds: list[float] | None
    new_answers: int
    calm_serial: int
    uncovered: int


class Policy(Record):
    thresholds: list[float]
    log_coefficient: float
    audit_probability: float
    explore_probability: float


class Tally(Record):
    imputed: list[int]
    reverting_weights: list[float]
    sensitivities: list[float]


class Scoring(Record):
    policy: Policy
    tally: Tally
    random: RandomStream


class Spending(Record):
    period_began_at: float
    queries_before: int
    events_before: int
    events_last_period: int
    recent_events: float
    recent_replies: float
    contended: bool


class Backlog(Record):
    events_since_review: int
    replies_since_review: int
    finished_at: int
    ranking: list[int]
    cleared: list[int]


class Probing(Record):
    hints: int
    failed_probes: int
    probed_at_event: int
    groups: list[list[int]]
    undecided: list[int]


class Sample(Record):
    events: int
    at: float
    asked_ratio: float
    b_t: float
    error_estimate: float | None
    error_bound: float
    epiphanies: int
    queries: int
    asked_events: int


class Core(Record):
    """`core/FIELD`: each field is a record, which is written only when it has changed."""

    setup: Setup
    counts: Counts
    training: Training
    evidence: Evidence
    scoring: Scoring
    check_random: RandomStream
    spending: Spending
    backlog: Backlog
    probing: Probing
    history: list[Sample]
    simulated: dict[str, dict[str, Any]]


class ModelUpdate(Record):
    """Closes each of the learner's commits to the model topic. `format` comes first, in every release."""

    format: int
    labels: list[str]
    features: str
    family: str
    at: float
    events: int
    version: int
    policy: Policy
    checksum: int
