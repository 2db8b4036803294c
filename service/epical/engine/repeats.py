"""People slip. So an answer that is in doubt is asked for again, until one label leads by two.

Each tag and each question settles by itself, so the label that results may be one that nobody gave whole.
"""

from collections import Counter
from dataclasses import replace
from math import ceil, inf, log

from epical.engine.answers.log import LogEntry
from epical.engine.core import Core, Part
from epical.engine.moves import Moves
from epical.engine.queries.cases import Case, IssuedQuery, Purpose
from epical.engine.queries.router import CHECK_PRIORITY
from epical.parameters import NOISE

_SETTLING_LEAD = 2


class Repeats(Part):
    def __init__(self, core: Core, moves: Moves):
        super().__init__(core)
        self._moves = moves

    def doubts(self, case: Case, label: int) -> bool:
        """Whether the model has good reason to, before it has learned that answer."""
        prediction = case.prediction
        if not (prediction and self._coding.error(prediction.label, label)):
            return False
        if not (prediction.strength or prediction.is_check):  # the model had nothing to go by
            return False
        least = self._evidence.control.noise.doubted_chance / (len(self._labels.names) - 1)
        return prediction.confident or bool(self._scorer.chances(case.kept, label).min() < least)

    def follow(self, case: Case, rows: int, *, is_doubted: bool = False) -> bool:
        """Ask again if the answer in force, which labels so many rows, has not settled. Return whether."""
        if asks := self.is_due(case, rows, is_doubted=is_doubted) and self._budget.room(reserved=True) > 0:
            assert case.answer
            self._router.ask(case, Purpose.REPEAT, CHECK_PRIORITY, self._router.reference, case.answer.by)
        return asks

    def is_due(self, case: Case, rows: int, *, is_doubted: bool = False) -> bool:
        answer, queries = case.answer, self._queries(case)
        if case.open_query or not (answer and answer.trusted and answer.was_asked_for and queries):
            return False
        wanted = max(self._lead_for(rows), _SETTLING_LEAD if is_doubted or len(queries) > 1 else 1)
        label, said = self._labels.number(answer.label), self._said(queries)
        lead = min(_lead(said, label, part) for part in self._coding.parts([label, *said]))
        return lead < wanted and len(queries) < wanted + NOISE.spare_repeats

    @property
    def many_copies(self) -> float:
        """One answer should not label more."""
        target = self._task.learner.target
        return (
            max(NOISE.min_copies, NOISE.share_of_target * target.strictest * self._counts.events)
            if target
            else inf
        )

    def take(self, case: Case, entry: LogEntry | None, rows: int, *, is_new: bool) -> None:
        """A repeat has got this label, or none. A reply that is not new was changed, undone, or late."""
        answer, queries = case.answer, self._queries(case)
        if not (answer and answer.was_asked_for):
            return
        label, said = self._labels.number(answer.label), self._said(queries)
        if entry and (settled := self._settled(label, self._labels.number(entry.label), said)) != label:
            self._moves.answer(case, replace(entry, label=self._labels[settled]))
            label = settled
        if not self.follow(case, rows) and is_new and (prediction := case.prediction):
            self._controller.revise(prediction, label)
            if len(said) > 1:
                self._evidence.control.noise.add_doubt(said, self._coding, is_watched=prediction.confident)

    def _settled(self, label: int, newest: int, said: list[int]) -> int:
        """The label in force, with each part in which the newest answer has come to lead."""
        for part in self._coding.parts([label, newest]):
            if _lead(said, newest, part) >= _SETTLING_LEAD:
                label = label & ~part | newest & part
        return label

    def _said(self, queries: list[IssuedQuery]) -> list[int]:
        return [label for query in queries if (label := self._labels.find(query.label or "")) is not None]

    def _lead_for(self, rows: int) -> int:
        """One more for each time that a slip on so many copies is far dearer than the target allows."""
        return 1 + ceil(log(max(1, rows / self.many_copies), NOISE.copies_per_lead))

    def _queries(self, case: Case) -> list[IssuedQuery]:
        """The last question that the reference gave a label to, and the repeats of that."""
        own = [query for query in case.queries if query.oracle == self._router.reference]
        firsts = [at for at, query in enumerate(own) if query.label and query.purpose is not Purpose.REPEAT]
        return own[firsts[-1] :] if firsts else []


def _lead(said: list[int], label: int, part: int) -> int:
    counts = Counter(each & part for each in said)
    return counts.pop(label & part, 0) - max(counts.values(), default=0)
