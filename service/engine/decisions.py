"""What people decide unasked: corrections, group decisions and their reversals."""

from dataclasses import dataclass

from service.compact_json import pack
from service.engine import moves
from service.engine.cases import Case, Ruling, Stage
from service.engine.core import Core
from service.engine.messages import Correction, GroupDecision, Refusal, Reversal
from service.state.codec import Changes, Stored, under, unpack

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


class Decisions:
    def __init__(self, core: Core, stored: Stored):
        self.made = [unpack(Decision, packed) for packed in under(_PREFIX, stored).values()]
        self._core = core
        self._oracle = next(iter(core.task.human_oracles), "human")
        self._changed: set[int] = set()

    def guidelines(self) -> list[str]:
        own = self._core.task.guidelines
        in_force = [made for made in self.made if made.reversed_by is None and made.reason]
        return ([own] if own else []) + [f"{made.label}: {made.reason}" for made in in_force]

    def correct(self, correction: Correction) -> Refusal | None:
        core = self._core
        if refusal := self._check_label(correction):
            return refusal
        case = core.book.current(correction.event_id)
        if case is None:
            recent = (
                event for event, _ in reversed(core.publisher.recent) if event.id == correction.event_id
            )
            if (event := next(recent, None)) is None:
                return Refusal(correction, "unknown_event", "the event is no longer among the recent ones")
            case = core.book.add(event, None)
        ruling = Ruling(correction.label, self._oracle, correction.by)
        if case.ruling != ruling:
            moves.rule(core, case, ruling)
        return None

    def decide(self, decision: GroupDecision) -> Refusal | None:
        core = self._core
        if refusal := self._check_label(decision):
            return refusal
        if any(made.id == decision.id for made in self.made):
            return None
        found = (core.book.by_event_id.get(event_id, ()) for event_id in dict.fromkeys(decision.event_ids))
        cases = [case for same_id in found for case in same_id if _awaits_decision(case)]
        if not cases:
            return Refusal(decision, "unknown_event", "none of these events is on the shelf any more")
        for case in cases:
            moves.rule(core, case, Ruling(decision.label, self._oracle, decision.by, decision_id=decision.id))
        self._changed.add(len(self.made))
        self.made.append(
            Decision(decision.id, decision.label, decision.reason, decision.by, core.router.now, len(cases))
        )
        core.counts.epiphanies += 1
        core.state.watch.failed_probes = 0
        core.learner.rebuild_guard()
        return None

    def reverse(self, reversal: Reversal) -> Refusal | None:
        core = self._core
        place = next((place for place, made in enumerate(self.made) if made.id == reversal.decision_id), None)
        if place is None:
            return Refusal(reversal, "unknown_decision", "no decision has this id")
        decision = self.made[place]
        if decision.reversed_by is None:
            decision.reversed_by, decision.reversed_at = reversal.by, core.router.now
            self._changed.add(place)
            for case in [
                case for case in core.book.log if case.ruling and case.ruling.decision_id == decision.id
            ]:
                (moves.shelve if case.current or core.book.copies(case) else moves.discard)(core, case)
            core.learner.retrain()
        return None

    def changes(self) -> Changes:
        changed, self._changed = sorted(self._changed), set()
        return {f"{_PREFIX}{place}": pack(self.made[place]) for place in changed}

    def _check_label(self, given: Correction | GroupDecision) -> Refusal | None:
        if given.label in self._core.learner.numbers:
            return None
        return Refusal(given, "unknown_label", f"{given.label[:80]!r} is not one of the labels")


def _awaits_decision(case: Case) -> bool:
    """An edited event's old content may be on the shelf still, for the sake of its copies."""
    if case.stage is Stage.SHELVED:
        return True
    return case.current and case.source == "abstained" and case.stage is not Stage.COPY
