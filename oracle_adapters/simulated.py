"""The paper's oracle: it knows the true labels, except in regions where it has had no epiphany yet."""

from collections.abc import Collection, Mapping, MutableMapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

import orjson
from pydantic import Field, field_validator, model_validator
from xxhash import xxh3_64_intdigest

from oracle_adapters.contract import Answer, Decline, OracleContext, OracleSettings, PureOracle, Query
from oracle_adapters.field_paths import as_text, find
from oracle_adapters.label_reader import LabelField, LabelReader, given_at, paths_of
from oracle_adapters.questions import Choice, Form, Label, Question, as_list


def draw(*key: Any) -> float:
    """A number in [0, 1) fixed by the JSON values in `key`, so that chance needs no state and replays."""
    return (xxh3_64_intdigest(orjson.dumps(key, default=dict, option=orjson.OPT_SORT_KEYS)) >> 11) / 2**53


def text_at(event: Mapping[str, Any], path: str | None) -> str | None:
    value = None if path is None else find(event, path)
    return None if value is None or value == "" else as_text(value)


def truth_in(event: Mapping[str, Any], field: LabelField, form: Form) -> Any:
    """A table's empty cell is no field of its event, so a missing field of tags says that none fits."""
    given, of_tags = given_at(event, field), {each.name for each in form.questions if each.multiple}
    if isinstance(field, dict):
        return given | {name: [] for name in of_tags if given.get(name) is None}
    return [] if "" in of_tags and given in (None, "") else given


def _as_share(text: str | None) -> float | None:
    with suppress(ValueError):
        if text is not None and 0 <= (share := float(text.replace(",", "."))) <= 1:
            return share
    return None


def _mistaken(question: Question, right: Choice, share: float) -> Choice:
    """`share`, from 0 to 1, picks the mistake. A tag is as likely to be missed as one is to be added."""
    due = as_list(right)
    others = [label for label in question.labels if label not in due]
    if not question.multiple:
        return others[int(share * len(others))]
    kinds = [kind for kind in (due, others) if kind]
    kind, within = divmod(share * len(kinds), 1)
    wrong = kinds[int(kind)][int(within * len(kinds[int(kind)]))]
    return sorted({*due} ^ {wrong})


class Epiphanies:
    """Which unknown regions are still undecided. Those that have been decided are kept in `state`."""

    def __init__(self, unknown: Collection[str], state: MutableMapping[str, Any], seed: int, name: str):
        self._unknown = frozenset(unknown)
        self._state = state
        self._salt = f"{seed}/{name}"

    def undecided(self, region: str | None) -> bool:
        return region in self._unknown and region not in self._state.get("epiphanies", ())

    def consider(self, region: str | None, content: Any, chance: float) -> bool:
        """Think about one event, and say whether its region is now decided.

        The draw is fixed by `content`, so the same event never gets a second chance.
        """
        if not self.undecided(region):
            return True
        if draw(self._salt, "epiphany", content) >= chance:
            return False
        self._state["epiphanies"] = [*self._state.get("epiphanies", ()), region]
        return True


class TruthSettings(OracleSettings):
    """The keys of every oracle that reads its answers from the event."""

    pure: ClassVar[bool] = True

    truth: LabelField = Field(
        "truth", min_length=1, description="The field that holds the true label, or a field by question."
    )
    region: str | None = Field(None, min_length=1, description="The field that names the event's region.")
    unknown: list[str] = Field([], description="Regions in which it abstains until an epiphany.")
    beta: float = Field(
        1.0, ge=0, le=1, description="The chance that a distinct event asked about brings on the epiphany."
    )
    screenful_beta: float = Field(
        0.0, ge=0, le=1, description="The same chance for each distinct event that is only shown to it."
    )
    delay_events: int = Field(0, ge=0, description="An answer arrives this many events later.")

    @field_validator("unknown", mode="before")
    @classmethod
    def _regions_as_text(cls, regions: Any) -> Any:
        if not isinstance(regions, list):
            return regions
        return [as_text(region) if isinstance(region, int | float) else region for region in regions]

    @model_validator(mode="after")
    def _unknown_needs_region(self) -> Self:
        if self.unknown and self.region is None:
            raise ValueError("`unknown` needs `region`, the field that names each event's region")
        return self

    def hidden_fields(self) -> list[str]:
        return paths_of(self.truth) + paths_of(self.region)


class SimulatedSettings(TruthSettings):
    noise: float = Field(0.0, ge=0, le=1, description="The share of its labels that are wrong.")
    cost: float = Field(0.0, ge=0, description="The cost of each answer.")
    confidence: str | None = Field(
        None, min_length=1, description="The field that holds its confidence in the label, from 0 to 1."
    )

    def hidden_fields(self) -> list[str]:
        return super().hidden_fields() + ([self.confidence] if self.confidence else [])

    def build(self, context: OracleContext) -> PureOracle:
        return SimulatedOracle(self, context)


class SimulatedOracle(PureOracle):
    def __init__(self, settings: SimulatedSettings, context: OracleContext):
        self.delay_events = settings.delay_events
        self._settings = settings
        self._form = context.form
        self._reader = LabelReader(self._form, context.renamed_labels)
        self._salt = f"{context.seed}/{settings.name}"
        self._epiphanies = Epiphanies(settings.unknown, context.state, context.seed, settings.name)

    def answer(self, query: Query, event: Mapping[str, Any]) -> Answer | Decline:
        settings = self._settings
        if (truth := truth_in(event, settings.truth, self._form)) in (None, ""):
            return Decline(query.id, f"the event has no {settings.truth!r} field to take its label from")
        try:
            label = self._reader.read(truth)
        except ValueError as error:
            return Decline(query.id, f"{', '.join(map(repr, paths_of(settings.truth)))} {error}")
        region = text_at(event, settings.region)
        if label is None or not self._epiphanies.consider(region, query.fields, settings.beta):
            return Answer(query.id, None, cost=settings.cost)
        if settings.noise and draw(self._salt, "noise", query.id) < settings.noise:
            label = self._slipped(label, query.id)
        stated = text_at(event, settings.confidence)
        if (confidence := _as_share(stated)) is None and stated is not None:
            return Decline(
                query.id, f"{settings.confidence!r} is {stated[:80]!r}, and not a number from 0 to 1"
            )
        return Answer(query.id, label, cost=settings.cost, confidence=confidence)

    def _slipped(self, label: Label, query_id: str) -> Label | None:
        """One question's answer is wrong, and of tags only one."""
        choices, questions = self._form.choices(label), self._form.questions
        at = int(draw(self._salt, "wrong question", query_id) * len(questions))
        choices[at] = _mistaken(questions[at], choices[at], draw(self._salt, "wrong label", query_id))
        return self._form.joined(choices)

    def show(self, events: Sequence[Mapping[str, Any]]) -> None:
        if chance := self._settings.screenful_beta:
            for event in events:
                self._epiphanies.consider(text_at(event, self._settings.region), ("shown", event), chance)
