"""Group decisions, and their reversals."""

from collections.abc import Mapping
from dataclasses import dataclass

from epical.engine.answers.log import LogEntry
from epical.engine.core import Core, Part
from epical.engine.messages import GroupDecision, Refusal, Reversal
from epical.engine.moves import Moves
from epical.engine.queries.casebook import Casebook
from epical.engine.queries.cases import Case, Stage
from epical.engine.shelf.epiphany import EpiphanyWatch
from epical.label_space import key_of, label_of, renamed
from epical.state import schemas
from epical.state.codec import Changes, decode, encode, under
from epical.task.descriptions import guideline_lines

_PREFIX = "decision/"


@dataclass(slots=True)
class Decision:
    id: str
    label: str
    reason: str
    by: str
    at: float
    size: int
    reversed_by: str | None = None
    reversed_at: float | None = None
    relabelled: int = 0
    """The earlier events that the second pass has given its label,"""
    taken_back: int = 0
    """and those from which it took the label after the reversal."""


class Decisions(Part):
    def __init__(self, core: Core, moves: Moves, watch: EpiphanyWatch):
        super().__init__(core)
        self.made = [
            decode(schemas.Decision, Decision, each) for each in under(_PREFIX, core.stored).values()
        ]
        self._moves, self._watch = moves, watch
        self._changed: set[int] = set()
        self._counts.reversals = sum(made.reversed_by is not None for made in self.made)

    def guidelines(self) -> list[str]:
        return [*guideline_lines(self._task.guidelines, self._task.descriptions), *self.reasons()]

    def reasons(self) -> list[str]:
        in_force = [made for made in self.made if made.reversed_by is None and made.label in self._labels]
        return [f"{self._in_words(made.label)}: {made.reason}" for made in in_force if made.reason]

    def _in_words(self, key: str) -> str:
        """In the task's order of questions, which a key does not keep."""
        form = self._task.form
        words = [form.as_text(choice) or "no tags" for choice in form.choices(label_of(key))]
        return form.as_text(form.joined(words) or "")

    def decide(self, decision: GroupDecision) -> Refusal | None:
        if (label := key_of(decision.label)) not in self._labels:
            return Refusal.of_label(decision, decision.label)
        if any(made.id == decision.id for made in self.made):
            return None
        found = map(self._book.with_event_id, dict.fromkeys(decision.event_ids))
        cases = [case for same_id in found for case in same_id if _awaits_decision(case)]
        if not cases:
            return Refusal(decision, "unknown_event", "none of these events is on the shelf any more")
        size = sum(count_events(case, self._book) for case in cases)
        for case in cases:
            self._moves.answer(
                case, LogEntry("decision", label, decision.oracle, decision.by, None, decision.id)
            )
        self._changed.add(len(self.made))
        now = self._router.now
        self.made.append(Decision(decision.id, label, decision.reason, decision.by, now, size))
        self._watch.count_epiphany()
        self._learner.rebuild_guard()
        return None

    def reverse(self, reversal: Reversal) -> Refusal | None:
        place = next((place for place, made in enumerate(self.made) if made.id == reversal.decision_id), None)
        if place is None:
            return Refusal(reversal, "unknown_decision", "no decision has this id")
        decision, moves = self.made[place], self._moves
        if decision.reversed_by is None:
            decision.reversed_by, decision.reversed_at = reversal.by, self._router.now
            self._changed.add(place)
            self._counts.reversals += 1
            entries = self._log.entries.of_decision(decision.id)
            for case in self._book.of_entries([entry for entry in entries if not entry.retracted]):
                moves.retract(case)
                (moves.shelve if case.current or self._book.copies(case) else moves.release)(case)
            self._learner.rebuild_guard()
        return None

    def count_revision(self, decision_ids: list[str], before: str | None, after: str | None) -> None:
        """The pass after these decisions has changed a label. It counts for the newest that explains it."""
        for place, decision in reversed(list(enumerate(self.made))):
            is_reversed = decision.reversed_by is not None
            if (
                decision.id in decision_ids
                and before != after
                and decision.label == (after, before)[is_reversed]
            ):
                decision.taken_back += is_reversed
                decision.relabelled += not is_reversed
                self._changed.add(place)
                return

    def rename(self, renames: Mapping[str, str]) -> None:
        for place, decision in enumerate(self.made):
            if (label := renamed(decision.label, renames)) not in ("", decision.label):
                decision.label = label
                self._changed.add(place)

    def changes(self) -> Changes:
        changed, self._changed = sorted(self._changed), set()
        return {f"{_PREFIX}{place}": encode(schemas.Decision, self.made[place]) for place in changed}


def count_events(case: Case, book: Casebook) -> int:
    """Those that a label for this case would go to: its own event, and the identical copies."""
    return sum(member.current for member in (case, *book.copies(case)))


def _awaits_decision(case: Case) -> bool:
    """An edited event's old content may be on the shelf still, for the sake of its copies."""
    if case.stage is Stage.SHELVED:
        return True
    return case.current and case.source == "abstained" and case.stage is not Stage.COPY
