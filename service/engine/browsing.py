"""What the labelling page reads from the core. Looking changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import orjson

from oracle_adapters.field_paths import select
from service.engine.answers.learner import Learner
from service.engine.labels.recent import Recent
from service.engine.messages import LabelRecord
from service.engine.queries.casebook import Casebook
from service.engine.shelf.decisions import Decision, Decisions
from service.engine.shelf.epiphany import EpiphanyWatch
from service.engine.shelf.grouping import telling_words
from service.engine.status import Sample
from service.events.event import Event
from service.features.reader import EventReader
from service.models.boundary import lead
from service.parameters import SHELF
from service.task.schema import Task

Visible = Sequence[str] | None
"""The fields that the person who looks may see; None for all."""

_MAX_WEIGHED_WORDS = 200
_WORDS = 6
_MIN_WORD_SHARE = 0.25
"""Of what the most telling word adds to the label's lead."""
_WHY = {
    "imputed": "The model was sure enough of it, so nobody was asked.",
    "queried": "An oracle gave this label.",
    "abstained": "Every oracle said that it does not know. It waits for an epiphany.",
    "awaiting_answer": "It has been asked about. Until the answer comes, this is the model's guess.",
    "over_budget": "The model is unsure, and the budget allowed no query. This is its guess.",
    "expired": "No oracle answered. This is the model's guess.",
    "undecided_region": "It is like events that nobody could decide, so the model's guess is no promise.",
}


@dataclass(frozen=True, slots=True)
class EventView:
    id: str
    fields: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ShelfGroup:
    id: str
    size: int
    words: list[str]
    events: list[EventView]
    """All of them, the most typical first."""


@dataclass(frozen=True, slots=True)
class Explanation:
    id: str
    fields: dict[str, Any]
    record: LabelRecord
    why: str
    telling_words: list[str]
    """Those that speak most for the record's label."""


class Browser:
    def __init__(
        self,
        task: Task,
        reader: EventReader,
        book: Casebook,
        learner: Learner,
        watch: EpiphanyWatch,
        decisions: Decisions,
        recent: Recent,
        history: list[Sample],
    ):
        self._text_fields, self._reader, self._book, self._learner = task.input.text, reader, book, learner
        self._watch, self._decisions, self._recent, self._history = watch, decisions, recent, history

    def shelf_groups(self, limit: int, visible: Visible) -> list[ShelfGroup]:
        shelved = list(self._book.shelf.values())
        fields = {case: self._fields(case.event, visible) for case in shelved}
        words = {case: self._reader.words(fields[case]) for case in shelved}
        answered = (each.event.event for each in self._learner.log.examples[-SHELF.background_answers :])
        all_words = [*words.values(), *(self._reader.words(self._fields(each, visible)) for each in answered)]
        return [
            ShelfGroup(
                f"g{group[0].number}",
                len(group),
                telling_words([words[case] for case in group], all_words, _WORDS),
                [EventView(case.event_id, fields[case]) for case in group],
            )
            for group in self._watch.groups(shelved)[:limit]
        ]

    def decisions(self) -> list[Decision]:
        """The newest first."""
        return self._decisions.made[::-1]

    def history(self) -> list[Sample]:
        return list(self._history)

    def search(self, text: str, limit: int, visible: Visible) -> list[Explanation]:
        """The newest recent events whose id is `text`, or whose visible fields hold each of its words."""
        wanted, seen = text.casefold().split(), set()
        found: list[Explanation] = []
        for event, record in reversed(self._recent):
            if event.id in seen:
                continue
            seen.add(event.id)
            fields = self._fields(event, visible)
            content = orjson.dumps(list(fields.values())).decode().casefold()
            if event.id == text.strip() or all(word in content for word in wanted):
                shown = record.copy()
                shown.pop("event", None)
                why = _WHY[record.get("reason", record["source"])]
                found.append(
                    Explanation(event.id, fields, shown, why, self._words_for(fields, record["label"]))
                )
                if len(found) >= limit:
                    break
        return found

    def _fields(self, event: Event, visible: Visible) -> dict[str, Any]:
        return select(self._reader.content(event), visible)

    def _words_for(self, fields: dict[str, Any], label: str | None) -> list[str]:
        """The model scores each word alone."""
        numbers = self._learner.log.label_numbers
        if label not in numbers or not self._text_fields:
            return []
        words = [word for word in dict.fromkeys(self._reader.words(fields)) if "=" not in word]
        texts = ["", *words[:_MAX_WEIGHED_WORDS]]
        alone = self._reader.views(
            [Event("", orjson.dumps({self._text_fields[0]: text}), 0) for text in texts]
        )
        blank, *leads = lead(self._learner.predictor.logits(alone), numbers[label]).tolist()
        ranked = sorted(zip(leads, words, strict=False), reverse=True)
        # Under a kernel, even a word that no answer has moves the score a little.
        needed = blank + _MIN_WORD_SHARE * (max([blank, *leads]) - blank)
        return [word for its_lead, word in ranked[:_WORDS] if its_lead > needed]
