"""The search for when the stream changed.

It goes forward from well before the audits' first guess. Now and then it asks about an event whose label the
model would now change. The oracle upholds the old label before the change, and overturns it afterwards. In a
long stream it first goes in long steps, and then over the last of those again.
"""

from dataclasses import replace

from epical.engine.agenda import Bracket, Pass, Probe
from epical.engine.core import Core, Part
from epical.engine.messages import Reread
from epical.engine.moves import Moves
from epical.engine.queries.cases import Purpose
from epical.engine.queries.router import CHECK_PRIORITY
from epical.engine.relabel.revisit import Revisit
from epical.parameters import RELABEL, REVIEW


class ChangeSearch(Part):
    def __init__(self, core: Core, moves: Moves, revisit: Revisit):
        super().__init__(core)
        self._moves, self._revisit = moves, revisit

    def begin(self, due: Pass) -> None:
        due.search, due.spacing = {}, _finer(self._controller.watched_events)

    def is_waiting(self, running: Pass) -> bool:
        probes = (each.probe for each in (running.search or {}).values() if each.probe)
        return any((case := self._book.get(probe.case)) and case.open_query for probe in probes)

    def take(self, running: Pass, reread: Reread) -> bool:
        """Return whether the change has been found in every part of the input."""
        brackets = self._weighed(running)
        for part, reached in reread.reached.items():
            bracket = brackets.setdefault(part, Bracket())
            bracket.unprobed += len(reread.records)
            is_due = bracket.lead < RELABEL.convincing_lead and 2 * bracket.unprobed >= running.spacing
            if is_due and (asked := self._probe(running, reread)):
                bracket.probe, bracket.unprobed = Probe(*asked, reached), 0
        return all(brackets.get(part, Bracket()).lead >= RELABEL.convincing_lead for part in running.end)

    def conclude(self, running: Pass) -> Pass:
        """A finer search from the last label that was upheld, or else the pass over the events since."""
        starts = {part: each.start for part, each in self._weighed(running).items() if each.start}
        starts = running.began | starts
        if running.spacing <= RELABEL.probe_events:
            return replace(running, done=starts, search=None)
        return replace(running, done=starts, began=dict(starts), search={}, spacing=_finer(running.spacing))

    def _probe(self, running: Pass, reread: Reread) -> tuple[int, str, int] | None:
        """Ask about the last event whose label the model would now change. Return all but the place."""
        core, selection = self._core, self._revisit.selection
        (scores,) = core.scorer.columns([reread.views])
        for row in reversed(self._revisit.open_rows(reread)[0]):
            record, score = reread.records[row], scores.row(row)
            label = selection.label_now(record) or ""
            differs = label != core.labels[score.label] and score.confidence >= REVIEW.min_revised_confidence
            if differs and selection.is_covered(record) and selection.rescores(running, record):
                case = self._revisit.reopen(running, reread.views.keep(row), record)
                case.label_before_drift = label
                self._moves.ask(case, CHECK_PRIORITY, core.router.reference, purpose=Purpose.RECHECK)
                core.state.agenda.outcomes["reopened"] += 1
                return case.number, label, record.model_version
        return None

    def _weighed(self, running: Pass) -> dict[str, Bracket]:
        assert running.search is not None
        for bracket in running.search.values():
            probe, bracket.probe = bracket.probe, None
            if probe and (case := self._book.get(probe.case)) and case.answer:
                bracket.lead += 1 if case.answer.label != probe.former else -1
                if bracket.lead < 0:
                    bracket.start, bracket.lead = probe.place, 0
                    self._agenda.drifted_from = max(self._agenda.drifted_from, probe.model_version + 1)
        return running.search


def _finer(events: int) -> int:
    return max(RELABEL.probe_events, events // RELABEL.probes_per_search)
