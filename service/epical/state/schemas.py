"""The stored records of format 3, apart from the classes that hold them in memory.

What users have stored must open for ever. So a change here raises FORMAT and adds a migration, unless it
only adds a field that has a default.
"""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

FORMAT = 3

Source = Literal["imputed", "queried", "abstained", "provisional"]
Reason = Literal["awaiting_answer", "over_budget", "queue_full", "expired", "undecided_region"]
Origin = Literal["answer", "correction", "decision", "known"]
Obstacle = Literal["noise", "abstentions", "budget", "no_answers", "events_gone", "too_many_mistakes"]
Numbers = Annotated[list[float], BeforeValidator(lambda each: each if type(each) is list else each.tolist())]
LabelNumber = Annotated[int, PlainSerializer(lambda number: number if number < 2**63 else str(number))]
"""That of tags may be too long for a number in JSON."""
CountsByName = dict[str, int]
CountsByNumber = dict[Annotated[int, PlainSerializer(str)], int]
Moment = tuple[float, int, int]
"""A time, a count of records and a model version."""


class Record(BaseModel):
    model_config = ConfigDict(from_attributes=True, extra="forbid", defer_build=True)


class Query(Record):
    id: str
    serial: int
    oracle: str
    purpose: Literal["label", "audit", "repeat", "compare", "probe", "revisit", "recheck"]
    priority: float
    asked_at: float
    due_event: int
    avoid: str | None
    status: Literal["open", "withdrawn", "timed_out", "declined", "answered", "retracted"]
    label: str | None


class Audit(Record):
    probability: float
    label: LabelNumber
    page: int
    imputed: bool
    outcome: LabelNumber | None
    is_revision: bool = False
    former: LabelNumber | None = None


class Prediction(Record):
    label: LabelNumber
    strength: float
    confident: bool
    is_check: bool
    weighed: bool
    answer: LabelNumber | None
    mistake: float
    is_novel: bool
    is_past: bool = False
    is_typical: bool = True


class Vote(Record):
    oracle: str
    label: LabelNumber
    confidence: float | None
    by: str | None
    query_id: str | None
    odds: float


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
    votes: list[Vote] = []
    came: Moment = (0.0, 0, 0)
    has_lost_copies: bool = False
    label_before_drift: str | None = None
    embedding: str | None = None
    """The encoder's vector, as little-endian float32 in Base64. It is too slow to compute at each restart."""


class Answer(Record):
    """`answer/SERIAL`"""

    origin: Origin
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
    was_shelved: bool
    is_outdated: bool = False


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
    relabelled: int = 0
    taken_back: int = 0


BELIEVED = 1
"""An oracle other than the reference gave the label."""
INHERITED = 2
"""A migration could not convert the digest, as the event was not stored."""
HAS_CASE = 4


class IdBlock(Record):
    """`ids/NUMBER`: rows of the event table. One that has a case but no record yet has no source."""

    ids: list[str]
    digests: list[int]
    revisions: list[int]
    sources: list[Source | None]
    eras: list[int]
    asked: list[int]
    """The digest of the last content that has reached an oracle, or 0."""
    flags: list[int]
    """Each is a sum of the three above."""


class RandomStream(Record):
    seed: int
    stream: int
    drawn: int


class EncoderChoice(Record):
    key: str | None = None
    model: str | None = None


class Setup(Record):
    labels: list[str]
    renamed_labels: dict[str, str]
    features: str
    model: str
    reference: str
    settings: str
    chain: list[str]
    encoder: EncoderChoice = Field(default_factory=EncoderChoice)
    questions: dict[str, bool] = {"": False}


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
    epoch_replies: int = 0
    rejections: CountsByName
    refusals: CountsByName
    evictions: CountsByName
    current: CountsByName
    believed: int
    era: int
    covered_era: int
    by_era: CountsByNumber = {}
    uncovered: int
    uncovered_believed: int = 0
    answered_bytes: int
    records: dict[str, CountsByName]
    marks: CountsByName = {}
    oracles: dict[str, OracleCounts]


class Training(Record):
    random: RandomStream
    version: int
    drift_serial: int
    rebuild_at: float | None
    rebuild_at_answers: int | None
    guard_has_strays: bool
    unobserved_serial: int | None = None
    descriptions: dict[str, str] = {}
    discovered_at: int = 0
    discoveries: CountsByName = {}
    taught: int = 0


class Account(Record):
    unaudited: Numbers
    answered: Numbers
    wrongly_given: Numbers
    missed: Numbers
    missed_squares: Numbers
    unwatched: Numbers
    losses: Numbers
    gains: Numbers
    events: int
    audits: int
    represented: float
    represented_squares: float
    pools: int = 0
    pooled: int = 0
    pooled_wrong: int = 0
    replaced: int = 0


class Accounts(Record):
    lifetime: Account
    pages: list[Account]
    page: int


class Risk(Record):
    events: Numbers
    answers: Numbers
    mistakes: Numbers
    typical_sensitivity: float
    age: int
    mistake_size: float = 1.0


class MistakeRuns(Record):
    answers: float
    mistakes: float
    pairs: float
    last_was_wrong: bool


class Noise(Record):
    answers: float
    slips: float
    watched: float
    watched_slips: float
    doubts: float
    splits: float
    disputes: float
    confusions: dict[str, int]


class Cusum(Record):
    level: float


class CloseCalls(Record):
    events: float = 0.0
    unsure: float = 0.0


class ErrorControl(Record):
    risk: Risk
    runs: MistakeRuns
    cusum: Cusum
    close_calls: CloseCalls = Field(default_factory=CloseCalls)
    noise: Noise
    alarms: int
    recovering: bool
    oracle_audits: int
    threshold: float
    novel_threshold: float
    draw_chance: float
    asked_share: float


class NoveltyControl(Record):
    distance: float
    events: int


class SoughtLabel(Record):
    share: float
    allowed_misses: float
    likely_misses: float
    level: float


class Search(Record):
    labels: dict[str, SoughtLabel]
    missed: dict[str, float]
    min_suspicion: float
    model_version: int


class Evidence(Record):
    imputed: Accounts
    delegated: Accounts
    pooled: Account
    revised: Account
    overturned: int = 0
    has_unprovable: bool = False
    control: ErrorControl
    novelty: NoveltyControl
    search: Search
    new_answers: int
    calm_serial: int


class Policy(Record):
    threshold: float
    log_coefficient: float
    audit_probability: float
    explore_probability: float
    sought_labels: list[int] = []
    min_suspicion: float = 1e30
    novel_distance: float = 1e30
    novel_threshold: float = 1e30
    sample_cutoff: float = 0.0


class Tally(Record):
    imputed: Numbers
    reverting_weights: list[float]
    sensitivities: list[float]
    novelties: list[float] = []
    suspicions: list[float] = []
    replaced: list[float] = []


class Surge(Record):
    level: int


class Trust(Record):
    weights: Numbers
    comparisons: int
    fitted: int
    information: float


class Scoring(Record):
    policy: Policy
    tally: Tally
    random: RandomStream
    surge: Surge = Surge(level=0)
    trusts: dict[str, Trust] = {}


class Question(Record):
    case: int
    label: LabelNumber
    copies: int
    weight: float
    stake: float
    span: float = 0.0


class Spare(Record):
    event_id: str
    digest: int
    payload: str
    label: LabelNumber


class Reserve(Record):
    proof: list[Question]
    risk: float
    rows: int
    wrong: int
    spares: list[Spare]


class PoolProgress(Record):
    """The survey is beside it, as `pool/COLUMN.PART/PIECE`: the columns of `Survey`, little-endian."""

    random: RandomStream
    phase: Literal["learning", "proving", "publishing", "paused", "closed"]
    has_new_rows: bool
    has_stale_digests: bool
    is_renewal: bool = False
    last_row: int
    published_row: int
    attempts: int
    sought: int
    last_find: tuple[int, int] = (0, 0)
    is_frozen: bool
    proof: list[Question]
    surveyed_version: int
    surveyed_replies: int
    guessed_replies: int
    obstacle: Obstacle | None
    covered: Numbers
    rows: int = 0
    unsettled: int
    expected_error: float | None
    error_range: tuple[float, float] | None = None
    answers_to_confirm: int | None
    answers_range: tuple[float, float] | None = None
    foreseen: float
    halving_target: float | None
    past_errors: list[tuple[int, float]]


class Candidate(NamedTuple):
    """`sample/SLOT`: this as a line of JSON, then the event as it came."""

    era: int
    clock: float
    rate: float
    label: str
    """Its number, which may be too long for JSON's."""
    revision: int
    came: Moment
    event_id: str
    digest: int


class Period(Record):
    era: int
    first_era: int
    since: Moment
    opened_at: float
    events_before: int
    rows: Numbers
    taught: float
    cutoff: float
    departures: float
    departures_variance: float
    mends: int
    has_lost_events: bool
    attempt: int
    spent: int
    closed_at: float | None
    before_version: int
    elapsed: float
    answers_at_draw: int
    retry_at: float
    answers_to_confirm: int | None
    obstacle: Obstacle | None
    wrong: int | None
    estimate: float
    draws: list[Question]


class Proof(Record):
    number: int
    events: int
    audits: int
    bound: float
    verdict: Literal["confirmed", "unproven", "violated"]
    obstacle: Obstacle | None
    mends: int
    ended_at: float
    before_version: int | None
    from_version: int | None


class Periods(Record):
    random: RandomStream
    open: Period | None = None
    closed: Period | None = None
    earlier_wrong: int = 0
    earlier_estimate: float = 0.0
    earlier_departures: int = 0
    ended_at_event: int = -1
    proofs: list[Proof] = []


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


class Probe(Record):
    case: int
    former: str
    model_version: int = 0
    place: int


class Bracket(Record):
    start: int
    lead: int
    unprobed: int
    probe: Probe | None


class Pass(Record):
    cause: Literal["meaning", "names", "drift", "decision", "request", "renewal", "proof", "backlog"]
    since: Moment
    decisions: list[str]
    end: CountsByName
    done: CountsByName
    search: dict[str, Bracket] | None
    spacing: int = 0
    began: CountsByName = {}
    revised: int
    missed: int
    returned: CountsByName
    last_version: int | None = None
    threshold: float = 0.0


class Rechecking(Record):
    serial: int
    added: list[str]
    redefined: list[str]
    asked: list[int]
    moved: int
    found: int
    fruitless_rounds: int
    looked_at: int


class Agenda(Record):
    queue: list[Pass] = []
    running: Pass | None = None
    stranded: Moment | None = None
    backlog_replies: int = 0
    alarms: int = 0
    changes_of_mind: int = 0
    suspected: Moment | None = None
    was_calm: bool = False
    last_drift: Moment = (0.0, 0, 0)
    after_drift: Moment = (0.0, 0, 0)
    drifted_from: int = 0
    covered_from: int = 0
    renames: list[tuple[int, dict[str, str]]] = []
    redefined: list[str] = []
    rechecking: Rechecking | None = None
    passes: int = 0
    rechecks: int = 0
    outcomes: CountsByName = {}
    missed: CountsByName = {}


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
    pool: PoolProgress
    periods: Periods
    reserve: Reserve | None
    spending: Spending
    backlog: Backlog
    probing: Probing
    agenda: Agenda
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
    encoder: EncoderChoice = Field(default_factory=EncoderChoice)
    questions: dict[str, bool] = {"": False}
    checksum: int
