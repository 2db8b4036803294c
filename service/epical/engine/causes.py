"""Notices what calls for a second pass: a drift, or oracles that have changed their mind."""

from epical.control.forecast import MOST
from epical.engine.core import Part
from epical.engine.messages import Moment
from epical.parameters import CONTROL, RELABEL


class Causes(Part):
    @property
    def has_past(self) -> bool:
        """Whether any record may be beyond the reach of the cases."""
        counts = self._counts
        return sum(counts.current.values()) > 0 and (
            counts.current["imputed"] > 0
            or any(counts.evictions[store] for store in ("provisional", "copies", "shelf"))
            or counts.believed > 0
        )

    @property
    def has_new_alarm(self) -> bool:
        return self._evidence.control.alarms > self._agenda.alarms

    def notice(self, decision_id: str | None = None) -> None:
        """Queue the passes that the last replies or the last decision call for."""
        agenda, counts = self._agenda, self._counts
        self._notice_drift()
        if counts.epiphanies + counts.reversals > agenda.changes_of_mind:
            agenda.changes_of_mind = counts.epiphanies + counts.reversals
            if self.has_past:
                agenda.add("decision", decisions=[decision_id] if decision_id else [])

    def _notice_drift(self) -> None:
        """A model often learns a drift before it raises the alarm, and its earlier labels are wrong too."""
        agenda, evidence = self._agenda, self._evidence
        control, asks_most = (
            evidence.control,
            evidence.control.asked_share > MOST or evidence.control.recovering,
        )
        level, has_alarm = control.cusum.level, self.has_new_alarm
        # Once most events are asked about there are few audits, and so there may be no alarm.
        has_stopped = agenda.was_calm and asks_most and control.risk.age >= CONTROL.min_answers
        has_stopped &= self._counts.events != self._periods.ended_at_event
        agenda.was_calm = not asks_most and (agenda.was_calm or control.asked_share < RELABEL.calm_share)
        if not agenda.suspected and (has_alarm or has_stopped or level >= RELABEL.suspicious_level):
            agenda.suspected, agenda.last_drift, agenda.after_drift = self._change_points(
                evidence.calm_serial
            )
        if agenda.suspected and (has_alarm or not (level or asks_most)):
            agenda.add("drift", agenda.suspected)
            agenda.suspected, agenda.alarms = None, control.alarms
        is_long_past = self._counts.published > agenda.last_drift.records + RELABEL.drift_records
        if is_long_past and not (control.recovering or level):
            for queued in agenda.queue:
                if queued.cause == "drift" and queued.last_version is None:
                    queued.last_version = self._learner.version

    def _change_points(self, calm_serial: int) -> tuple[Moment, Moment, Moment]:
        """A moment before the change, a guess of it, and one after it. All go by when events came.

        The first mistake that was found is not the first that was made. So the guess goes back from it by
        twice as many audits as it has since taken to find one.
        """
        log, book = self._log, self._book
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

        after = sorted(mistakes)[len(mistakes) // 3] if mistakes else back(gap)
        return back(gap + RELABEL.searched_audits), back(gap), after
