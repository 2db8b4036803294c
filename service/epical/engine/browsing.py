"""What the labelling page reads from the core. Looking changes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

from epical.engine.core import Core, Part
from epical.engine.explaining import Explainer
from epical.engine.queries.cases import Case
from epical.engine.shelf.decisions import Decision, Decisions, count_events
from epical.engine.shelf.epiphany import EpiphanyWatch
from epical.engine.shelf.grouping import telling_words
from epical.engine.shelf.subjects import join_subjects
from epical.engine.status import Sample
from epical.events.event import Event
from epical.features.views import KeptEvent, Views
from epical.parameters import SHELF
from oracle_adapters.field_paths import select

Visible = Sequence[str] | None
"""The fields that the person who looks may see; None for all."""

_WORDS = 6


@dataclass(frozen=True, slots=True)
class EventView:
    id: str
    fields: dict[str, Any]
    count: int
    """How many events have this very content."""


@dataclass(frozen=True, slots=True)
class ShelfGroup:
    id: str
    size: int
    """Identical copies included."""
    words: list[str]
    events: list[EventView]
    """All of them, the most typical first."""


class Browser(Part):
    def __init__(self, core: Core, watch: EpiphanyWatch, decisions: Decisions):
        super().__init__(core)
        self.recent, self._watch, self._decisions = core.publisher.recent, watch, decisions

    def shelf_groups(self, limit: int, visible: Visible, *, finer: bool = False) -> list[ShelfGroup]:
        """Unless they are to be `finer`, groups about one subject are joined."""
        shelved = list(self._book.shelf.values())
        fields = {case: self._fields(case.event, visible) for case in shelved}
        words = {case: self._reader.words(fields[case]) for case in shelved}
        answered = self._learner.history.newest_events(SHELF.background_answers)
        all_words = [
            *words.values(),
            *(self._reader.words(self._fields(each.event, visible)) for each in answered),
        ]
        apart = self._watch.groups(shelved)
        counts = {case: count_events(case, self._book) for case in shelved}
        groups = [
            ShelfGroup(
                f"g{group[0].number}",
                sum(counts[case] for case in group),
                telling_words([words[case] for case in group], all_words, _WORDS),
                [EventView(case.event_id, fields[case], counts[case]) for case in group],
            )
            for group in (apart if finer else self._by_subject(apart, answered))[:limit]
        ]
        return sorted(groups, key=lambda group: -group.size)

    def decisions(self) -> list[Decision]:
        """The newest first."""
        return self._decisions.made[::-1]

    def history(self) -> list[Sample]:
        return list(self._state.history)

    def explainer(self) -> Explainer:
        return Explainer(self._task, self._reader, self._learner.predictor, self._learner.trainer.family)

    def reasons(self) -> list[str]:
        return self._decisions.reasons()

    def shelved_events(self) -> int:
        return sum(count_events(case, self._book) for case in self._book.shelf.values())

    def unreviewed_answers(self, limit: int) -> list[tuple[Event, str]]:
        """The last labels in force that have a record, without those that came from a correction."""
        newest_first = self._log.in_force(slice(None, None, -1))
        cases = self._book.of_entries(each for each in newest_first if each.origin in ("answer", "decision"))
        wanted = ((case.event, case.answer.label) for case in cases if case.current and case.answer)
        return list(islice(wanted, limit))[::-1]

    def _by_subject(self, groups: list[list[Case]], answered: list[KeptEvent]) -> list[list[Case]]:
        if len(groups) < 2 or not (self._task.input.text or self._task.input.images):
            return groups
        meanings = attrgetter("static" if self._task.input.text else "image_vectors")
        shelved = [case for group in groups for case in group]
        rows = {case: row for row, case in enumerate(shelved)}
        joined = join_subjects(
            [[rows[case] for case in group] for group in groups],
            meanings(Views.stack([case.kept for case in shelved])),
            meanings(Views.stack(answered)) if answered else None,
        )
        return [[shelved[row] for row in group] for group in joined]

    def _fields(self, event: Event, visible: Visible) -> dict[str, Any]:
        return select(self._reader.content(event), visible)
