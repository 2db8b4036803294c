"""Asks again about the old answers that a new or redefined label puts in doubt.

An answer has *moved* if it shows the change: it has a new label, or it overturns an earlier answer or a
confident guess, to or from a redefined one. The old answers that are most like those are asked about first,
in rounds, until the rounds find nothing more.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest

import numpy as np

from epical.arrays import Floats
from epical.engine.agenda import Rechecking
from epical.engine.core import Core, Part
from epical.engine.queries.cases import Case, IssuedQuery, Purpose, QueryStatus
from epical.events.sizes import chunks
from epical.features.views import KeptEvent, Views
from epical.label_space import names_in
from epical.models.guard import Guard, abstention_margins
from epical.parameters import GUARD, RELABEL, REVIEW


class Rechecker(Part):
    def __init__(self, core: Core):
        super().__init__(core)
        if (rechecking := self._agenda.rechecking) and rechecking.fruitless_rounds < RELABEL.fruitless_rounds:
            rechecking.looked_at = -1  # a round that nobody answered gets another chance in a new run

    @property
    def is_asking(self) -> bool:
        return bool(self._agenda.rechecking and self._agenda.rechecking.asked)

    def raise_for(self, added: list[str], redefined: list[str]) -> None:
        if (added or redefined) and self._log:
            earlier = self._agenda.rechecking or Rechecking(0, [], [])
            self._agenda.rechecking = Rechecking(
                self._counts.serial, earlier.added + added, earlier.redefined + redefined
            )

    def follow_up(self) -> bool:
        """Return whether a round has ended or begun."""
        rechecking, book = self._agenda.rechecking, self._book
        if not rechecking or any(case.open_query for case in self._asked(rechecking)):
            return False
        has_ended = bool(rechecking.asked)
        if not has_ended and (rechecking.looked_at == self._counts.answers or not self._budget.room()):
            return False
        first = self._log.place_of(rechecking.serial + 1)
        recent = list(book.of_entries(self._log.in_force(slice(first, None))))
        moved = [case for case in recent if self._has_moved(rechecking, case)]
        if has_ended:
            if not self._end_round(rechecking, moved):
                rechecking.looked_at = self._counts.answers  # the asking goes on once somebody answers again
                return True
        elif moved and not rechecking.moved:
            rechecking.fruitless_rounds = 0  # the rounds so far had nothing to go by
        if rechecking.fruitless_rounds >= RELABEL.fruitless_rounds:
            rechecking.looked_at = self._counts.answers
            if moved or len(recent) > RELABEL.doubt_answers:
                self._agenda.rechecking = None
        elif room := self._budget.room():
            self._begin_round(rechecking, first, moved, recent, room)
        return has_ended or self.is_asking

    def _asked(self, rechecking: Rechecking) -> Iterator[Case]:
        return filter(None, map(self._book.get, rechecking.asked))

    def _end_round(self, rechecking: Rechecking, moved: list[Case]) -> bool:
        """Return whether it had any answer. With too few, it does not show that nothing has changed."""
        asked = list(self._asked(rechecking))
        answered = sum(_was_rechecked(case, rechecking) for case in asked)
        rechecking.found = sum(case.number in rechecking.asked for case in moved)
        if rechecking.found:
            rechecking.fruitless_rounds = 0
            self._learner.unlearn(by=self._router.now)
            self._agenda.add("decision")
        elif 2 * answered >= len(asked):
            rechecking.fruitless_rounds += 1
        rechecking.asked = []
        return answered > 0 or not asked

    def _begin_round(
        self, rechecking: Rechecking, first: int, moved: list[Case], recent: list[Case], room: int
    ) -> None:
        entries = self._log.in_force(slice(max(0, first - RELABEL.max_doubted), first))
        old = list(self._book.of_entries(entry for entry in entries if entry.was_asked_for))
        confirmed = [case for case in old if _was_rechecked(case, rechecking)]
        open_to_doubt = [case for case in old if _may_be_rechecked(case, rechecking)]
        if not open_to_doubt:
            self._agenda.rechecking = None
            return
        unmoved = set(recent).difference(moved)
        ranked = self._ranked(
            rechecking, open_to_doubt, moved, [*filter(unmoved.__contains__, recent), *confirmed]
        )
        chosen = ranked[: min(room, RELABEL.round_queries + rechecking.found)]
        for place, case in enumerate(chosen):
            case.prediction = None  # a change of meaning is no mistake of the model's
            self._router.ask(case, Purpose.RECHECK, 1 + 1 / (2 + place), self._router.reference)
        rechecking.asked, rechecking.moved = [case.number for case in chosen], len(moved)
        self._agenda.rechecks += len(chosen)

    def _ranked(
        self, rechecking: Rechecking, cases: list[Case], moved: list[Case], unmoved: list[Case]
    ) -> list[Case]:
        """The most doubtful first."""
        if moved:
            # Most old answers stand, so a sample of them serves as counter-examples too.
            others = unmoved[-GUARD.examples :] + self._random.pick(cases, RELABEL.round_queries)
            likeness = Guard.fit(
                [case.kept for case in moved[-GUARD.examples :]],
                [case.kept for case in others],
                self._random,
                self._learner.uses_static,
            ).predictor
            alike = _by_falling(
                np.concatenate([abstention_margins(likeness, v) for v in _views(cases)]), cases
            )
            # A few examples may teach little, as in a table. The labels that they had are a surer guide.
            former = set().union(*map(self._former_labels, moved))
            suspects = [case for case in alike if _has_any(case, former)]
            return _in_turns(alike, suspects[::2], suspects[1::2], self._random.shuffled(suspects))
        scored = (self._learner.predictor.score(views).probabilities for views in _views(cases))
        if not rechecking.redefined:
            # An added label may have been split off anywhere, or be what the model finds hard to place.
            unsure = _by_falling(np.concatenate([-self._coding.decide(each)[1] for each in scored]), cases)
            return _in_turns(self._random.shuffled(cases), unsure)
        # Nothing tells yet whether the label has narrowed or widened, so both sides of its border are tried.
        numbers = [
            self._labels.columns[each] for each in rechecking.redefined if each in self._labels.columns
        ]
        nearest = _by_falling(np.concatenate([each[:, numbers].sum(axis=1) for each in scored]), cases)
        inside = [case for case in nearest if _has_any(case, rechecking.redefined)]
        outside = [case for case in nearest if not _has_any(case, rechecking.redefined)]
        return _in_turns(self._random.shuffled(inside), outside, self._random.shuffled(outside))

    def _has_moved(self, rechecking: Rechecking, case: Case) -> bool:
        assert case.answer
        names = {*names_in(case.answer.label)}
        changed = (names.symmetric_difference(names_in(label)) for label in self._overturned(case))
        return _has_any(case, rechecking.added) or not set().union(*changed).isdisjoint(rechecking.redefined)

    def _former_labels(self, case: Case) -> set[str]:
        """The flat names that its answer has taken off."""
        assert case.answer
        return set().union(*map(names_in, self._overturned(case))).difference(names_in(case.answer.label))

    def _overturned(self, case: Case) -> set[str]:
        assert case.answer
        labels = {
            entry.label for entry in self._log.entries.of_event(case.event_id) if entry.case == case.number
        }
        if case.prediction and case.prediction.confident:
            labels.add(self._log.labels[case.prediction.label])
        return labels - {case.answer.label}


def _has_any(case: Case, names: Iterable[str]) -> bool:
    return case.answer is not None and not {*names_in(case.answer.label)}.isdisjoint(names)


def _rechecks(case: Case, rechecking: Rechecking) -> list[IssuedQuery]:
    return [query for query in case.queries if query.serial > rechecking.serial]


def _was_rechecked(case: Case, rechecking: Rechecking) -> bool:
    """A query that timed out, was declined or had its answer undone confirms nothing."""
    return any(query.status is QueryStatus.ANSWERED for query in _rechecks(case, rechecking))


def _may_be_rechecked(case: Case, rechecking: Rechecking) -> bool:
    has_attempts = len(_rechecks(case, rechecking)) < REVIEW.attempts
    return has_attempts and not (case.open_query or _was_rechecked(case, rechecking))


def _views(cases: list[Case]) -> Iterator[Views]:
    return map(Views.stack, chunks((case.kept for case in cases), KeptEvent.size, 1000))


def _in_turns(*rankings: list[Case]) -> list[Case]:
    return [case for case in dict.fromkeys(chain.from_iterable(zip_longest(*rankings))) if case]


def _by_falling(values: Floats, cases: list[Case]) -> list[Case]:
    return [cases[row] for row in np.argsort(-values, kind="stable")]
