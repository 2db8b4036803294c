"""When the stream changed: a first guess from the audits, and then a search.

The search goes forward from well before that guess. Now and then it asks about an event whose label the
model would now change. The oracle upholds the old label before the change, and overturns it afterwards.
"""

from dataclasses import replace

from epical.engine.agenda import Bracket, Pass, Probe
from epical.engine.answers.log import AnswerLog
from epical.engine.messages import Moment, Reread
from epical.engine.queries.casebook import Casebook
from epical.engine.relabel.revisit import Revisit
from epical.parameters import RELABEL


def change_points(log: AnswerLog, book: Casebook, calm_serial: int) -> tuple[Moment, Moment]:
    """One before which the change is unlikely, and the guess. They go by when events came, as answers lag.

    The first mistake that was found is not the first that was made. So the guess goes back from it by twice
    as many audits as it has since taken to find one.
    """
    first = log.place_of(calm_serial)

    def checks(start: int) -> list[tuple[Moment, bool]]:
        cases = book.of_entries(log.in_force(slice(max(0, start), None)))
        return [
            (case.came, case.prediction.answer != case.prediction.label)
            for case in cases
            if case.prediction and case.prediction.is_check
        ]

    suspicious = checks(first)
    mistakes = [came for came, is_wrong in suspicious if is_wrong]
    gap = max(RELABEL.min_audits_back, round(2 * len(suspicious) / len(mistakes)) if mistakes else 0)
    moments = sorted(came for came, _ in checks(first - RELABEL.answers_before_drift))
    before = moments[: moments.index(min(mistakes))] if mistakes else moments

    def back(audits: int) -> Moment:
        return before[-audits] if len(before) >= audits else Moment()

    return back(gap + RELABEL.searched_audits), back(gap)


class ChangeSearch:
    def __init__(self, revisit: Revisit, book: Casebook):
        self._revisit, self._book = revisit, book

    def is_waiting(self, running: Pass) -> bool:
        probes = (each.probe for each in (running.search or {}).values() if each.probe)
        return any((case := self._book.get(probe.case)) and case.open_query for probe in probes)

    def take(self, running: Pass, reread: Reread) -> bool:
        """Return whether the change has been found in every part of the input."""
        brackets = self._weighed(running)
        for part, reached in reread.reached.items():
            bracket = brackets.setdefault(part, Bracket())
            bracket.unprobed += len(reread.records)
            is_due = bracket.lead < RELABEL.convincing_lead and 2 * bracket.unprobed >= RELABEL.probe_events
            if is_due and (asked := self._revisit.probe(running, reread)):
                bracket.probe, bracket.unprobed = Probe(*asked, reached), 0
        return all(brackets.get(part, Bracket()).lead >= RELABEL.convincing_lead for part in running.end)

    def conclude(self, running: Pass) -> Pass:
        """The pass over the events since the change."""
        starts = {part: each.start for part, each in self._weighed(running).items() if each.start}
        return replace(running, done=starts, search=None)

    def _weighed(self, running: Pass) -> dict[str, Bracket]:
        assert running.search is not None
        for bracket in running.search.values():
            probe, bracket.probe = bracket.probe, None
            if probe and (case := self._book.get(probe.case)) and case.answer:
                bracket.lead += 1 if case.answer.label != probe.former else -1
                if bracket.lead < 0:
                    bracket.start, bracket.lead = probe.place, 0
        return running.search
