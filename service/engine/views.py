"""What the labelling page reads from the core. Looking changes nothing."""

from dataclasses import dataclass
from typing import Any

import orjson

from service.engine import epiphany
from service.engine.decisions import Decision as DecisionView
from service.engine.engine import Engine
from service.engine.messages import LabelRecord
from service.engine.shelf.grouping import telling_words
from service.engine.state import Sample
from service.events.event import Event

__all__ = ["DecisionView", "EventView", "Explanation", "Sample", "ShelfGroup"]

_WORDS = 6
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


def shelf_groups(engine: Engine, limit: int) -> list[ShelfGroup]:
    core = engine.core
    words = {case: _words(engine, case.event) for case in [*core.shelf.values(), *core.book.log[-500:]]}
    return [
        ShelfGroup(
            f"g{group[0].number}",
            len(group),
            telling_words([words[case] for case in group], list(words.values()), _WORDS),
            [EventView(case.event.id, _visible(engine, case.event)) for case in group],
        )
        for group in epiphany.shelf_groups(core, list(core.shelf.values()))[:limit]
    ]


def decisions(engine: Engine) -> list[DecisionView]:
    """The newest first."""
    return engine.decisions.made[::-1]


def history(engine: Engine) -> list[Sample]:
    return list(engine.core.state.history)


def search(engine: Engine, text: str, limit: int) -> list[Explanation]:
    """The newest recent events whose id is `text`, or whose visible fields hold each of its words."""
    wanted, seen = text.casefold().split(), set()
    found: list[Explanation] = []
    for event, record in reversed(engine.core.publisher.recent):
        if event.id in seen:
            continue
        seen.add(event.id)
        fields = _visible(engine, event)
        content = orjson.dumps(list(fields.values())).decode().casefold()
        if event.id == text.strip() or all(word in content for word in wanted):
            shown = record.copy()
            shown.pop("event", None)
            why = _WHY[record.get("reason", record["source"])]
            found.append(
                Explanation(event.id, fields, shown, why, _words_for(engine, event, record["label"]))
            )
            if len(found) >= limit:
                break
    return found


def _visible(engine: Engine, event: Event) -> dict[str, Any]:
    """People see no more here than the first human oracle may."""
    task, fields = engine.core.task, engine.core.reader.content(event)
    allowed = next((oracle.fields for oracle in task.oracles if oracle.kind == "human"), None)
    return fields if allowed is None else {name: fields[name] for name in fields if name in allowed}


def _words(engine: Engine, event: Event) -> list[str]:
    return engine.core.reader.words(event._replace(payload=orjson.dumps(_visible(engine, event))))


def _words_for(engine: Engine, event: Event, label: str | None) -> list[str]:
    core = engine.core
    text_fields = core.task.input.text
    if label not in core.learner.numbers or not text_fields:
        return []
    words = [word for word in dict.fromkeys(_words(engine, event)) if "=" not in word][:200]
    alone = core.reader.vectors([Event("", orjson.dumps({text_fields[0]: word}), 0) for word in ["", *words]])
    number = core.learner.numbers[label]
    blank, *leads = (core.scorer.weights.lead(alone.row(row), number) for row in range(len(alone)))
    return [word for lead, word in sorted(zip(leads, words, strict=True), reverse=True) if lead > blank][
        :_WORDS
    ]
