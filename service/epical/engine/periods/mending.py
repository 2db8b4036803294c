"""Queues the passes that mend a period. It opens again when the last of them begins."""

from math import ceil

from epical.control.target import Target
from epical.engine.causes import Causes
from epical.engine.core import Part
from epical.engine.period_progress import Period
from epical.engine.periods.planning import Mend
from epical.engine.queries.cases import Case
from epical.parameters import PERIOD, POOL, REVIEW


class Mending(Part):
    def is_possible(self, period: Period) -> bool:
        return self._core.host.rereads and period.mends < PERIOD.max_mends and period.wrong is None

    def follow_drift(self, period: Period, cases: list[Case]) -> None:
        """The draws are the audits that have found it, and they tell where it began."""
        least_weight = 1 / period.sure_rate
        surer = {draw.case for draw in period.draws if draw.weight >= least_weight}
        for case in cases:
            if case.prediction:
                case.prediction.is_check = case.number in surer
                self._book.touch(case)
        self._evidence.calm_serial = min(case.number for case in cases)
        self._controller.raise_alarm(self._counts.serial)
        self._controller.update()
        Causes(self._core).notice()
        self._agenda.add("proof", period.since)

    def begin(self, period: Period, mend: Mend, target: Target) -> None:
        """A model that has learned a drift unnoticed would spoil the labels from before it."""
        agenda, period.answers_to_confirm = self._agenda, ceil(mend.questions)
        if not period.mends and self._contradicted_share(period) > target.strictest / 2:
            agenda.after_drift = max(agenda.after_drift, self._core.moment())
            agenda.add("drift", period.since).search = {}
        agenda.add("proof", period.since).threshold = mend.threshold

    def _contradicted_share(self, period: Period) -> float:
        """Of its surer labels, those that the model would now clearly change."""
        slowest, drifted_from = period.sure_rate, self._agenda.drifted_from
        sample = self._core.reservoir.peek(period, POOL.sample)
        sure = [each for each in sample if each.rate <= slowest and each.came.model_version >= drifted_from]
        scores = self._scorer.score(self._reader.keep(each.event) for each in sure)
        return sum(
            score.label != each.label and score.confidence >= REVIEW.min_revised_confidence
            for each, score in zip(sure, scores, strict=True)
        ) / max(1, len(sure))
