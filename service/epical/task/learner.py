"""The tables that steer the core: `[learner]`, `[budget]`, `[limits]` and `[output]`."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from epical.control.target import Target
from epical.models.registry import FAMILIES
from epical.settings import SettingsTable

DEFAULT_TARGET_ERROR = 0.02
DEFAULT_REPLAY = 6
PAPER_MELLOWNESS = 0.02
MAX_MELLOWNESS = 1000

_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}


class Rule(NamedTuple):
    """`[learner]` with its preset and defaults filled in. Without a target there is a mellowness."""

    model: str
    target: Target | None
    mellowness: float
    audit_rate: float
    imputed_weight: float
    replay: int
    guard: bool
    passive: bool
    quick_start: bool
    """Not with a target: error control judges a young model by its first answers, and needs them fair."""
    min_recall: dict[str, float]
    default_recall: float

    @property
    def gains_by_encoder(self) -> bool:
        """The linear family is chosen for its speed, or to follow the paper."""
        return self.model != "linear"


class LearnerSettings(SettingsTable):
    model: str | None = Field(
        None, description="`auto`, `kernel`, `trees` or `linear`; `auto` unless a key below implies `linear`."
    )
    target_error: float | None = Field(
        None,
        gt=0,
        lt=0.5,
        description="The share that may be wrong, of labels not the reference's; 0.02 if no rule is set.",
    )
    overall_error: float | None = Field(
        None,
        gt=0,
        lt=0.5,
        description="The share of all labels that may be wrong, the answered ones included.",
    )
    mellowness: float | None = Field(
        None, gt=0, le=MAX_MELLOWNESS, description="A fixed mellowness, instead of a target."
    )
    preset: Literal["paper"] | None = Field(None, description="The paper's own online rule.")
    passive: bool = Field(False, description="Ask about every event, as a baseline.")
    audit_rate: float | None = Field(
        None,
        ge=0,
        le=0.5,
        description="The least share of would-be imputed events that is asked about anyway.",
    )
    prove_every: Literal["hour", "day", "week"] = Field(
        "day", description="How often a stream's period closes, at the least."
    )
    prove_after: int = Field(
        100_000,
        ge=1,
        description="A period also closes after so many events, and each time that they double.",
    )
    min_recall: dict[str, Annotated[float, Field(gt=0, lt=1)]] = Field(
        {}, description="For a label, the share of its events that must get it. Needs a target."
    )
    default_recall: float = Field(
        0.8, ge=0, lt=1, description="With a target, the `min_recall` of each other label; 0 turns it off."
    )
    imputed_weight: float | None = Field(
        None, ge=0, le=1, description="The weight at which imputed labels are learned; 0, or 1 in the preset."
    )
    replay: int | None = Field(
        None,
        ge=0,
        le=100,
        description="Past answers learned again with each new one; 6, or 0 in the preset and when passive.",
    )
    guard: bool | None = Field(
        None, description="Hold back labels where the oracle abstains; on, except in the preset."
    )

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.model not in (None, *FAMILIES):
            raise ValueError(f"there is no model {self.model!r}; choose from {', '.join(FAMILIES)}")
        if self._steers_vowpal_wabbit and self.model not in (None, "linear"):
            raise ValueError('preset, mellowness, passive, replay and imputed_weight need model = "linear"')
        if self.target is None and (self.target_error or self.overall_error or self.min_recall):
            raise ValueError(
                "target_error, overall_error and min_recall cannot go with mellowness, preset or passive"
            )
        if self.target is not None and self.audit_rate == 0:
            raise ValueError(
                "a target cannot be kept without audits: leave audit_rate out, or set it above 0"
            )
        return self

    @property
    def target(self) -> Target | None:
        if self.mellowness or self.preset or self.passive:
            return None
        usual = None if self.overall_error else DEFAULT_TARGET_ERROR
        return Target(self.target_error or usual, self.overall_error)

    @property
    def period_seconds(self) -> int:
        return _SECONDS[self.prove_every]

    @property
    def _steers_vowpal_wabbit(self) -> bool:
        return self.target is None or self.replay is not None or self.imputed_weight is not None

    @property
    def rule(self) -> Rule:
        plain = self.preset is not None or self.passive
        return Rule(
            model=self.model or ("linear" if self._steers_vowpal_wabbit else "auto"),
            target=self.target,
            mellowness=self.mellowness or PAPER_MELLOWNESS,
            audit_rate=self.audit_rate or 0.0,
            imputed_weight=float(bool(self.preset)) if self.imputed_weight is None else self.imputed_weight,
            replay=(0 if plain else DEFAULT_REPLAY) if self.replay is None else self.replay,
            guard=not plain if self.guard is None else self.guard,
            passive=self.passive,
            quick_start=self.target is None and not plain,
            min_recall=self.min_recall,
            default_recall=self.default_recall if self.target else 0.0,
        )


class BudgetSettings(SettingsTable):
    share: float | None = Field(None, gt=0, le=1, description="The most queries for each event, so far.")
    rate: int | None = Field(None, ge=1, description="The most queries in each period.")
    per: Literal["second", "minute", "hour", "day"] = Field("day", description="That period, in UTC.")
    answers: int | None = Field(None, ge=1, description="The most answers of the reference oracle, in all.")
    max_open_queries: int = Field(10_000, ge=1, description="The most queries that may wait for an answer.")

    @property
    def period_seconds(self) -> int:
        return _SECONDS[self.per]


class LimitSettings(SettingsTable):
    remembered_ids: int = Field(
        1_000_000,
        ge=1000,
        description="The newest ids of a topic or a pipe that are remembered. A file's are never forgotten.",
    )
    provisional: int = Field(10_000, ge=1, description="Provisional events kept to be scored again.")
    copies: int = Field(10_000, ge=1, description="Events kept that share another event's query.")
    shelf: int = Field(5000, ge=1, description="Abstained events kept for an epiphany.")
    store_bytes: int = Field(
        2**25,
        ge=1,
        description="The most bytes of events in each of those three stores, and in the open queries.",
    )
    replay: int = Field(10_000, ge=1, description="The newest answers, from which replays are drawn.")
    searchable: int = Field(
        5000,
        ge=1,
        description="Recent events of a topic that the page keeps, besides those answered or shelved.",
    )
    relabel_rate: int = Field(
        10_000, ge=1, description="The most past events of a topic that a second pass revisits in a second."
    )
    window_events: int = Field(20_000, ge=1000, description="The span of the recent error estimate.")


class OutputSettings(SettingsTable):
    include_event: bool = Field(False, description="Copy the event into each of its label records.")
