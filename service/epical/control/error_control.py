"""Error control: what the answers say of the model's mistakes, and the policy that follows for a stream.

It may be as wrong as any model of error. The reported bound does not rest on it.
"""

from dataclasses import dataclass, field
from math import exp

from epical.arrays import Floats
from epical.control.drift import CloseCalls, Cusum
from epical.control.forecast import MOST, halving_target
from epical.control.noise import Noise
from epical.control.plan import Outlook, plan_stream
from epical.control.policy import ASK_ALL
from epical.control.risk import BINS, MistakeRuns, Risk, bins_of, strength_at
from epical.control.target import Target
from epical.parameters import AUDITS, CONTROL


@dataclass(slots=True)
class ErrorControl:
    risk: Risk = field(default_factory=Risk)
    runs: MistakeRuns = field(default_factory=MistakeRuns)
    cusum: Cusum = field(default_factory=Cusum)
    close_calls: CloseCalls = field(default_factory=CloseCalls)
    noise: Noise = field(default_factory=Noise)
    alarms: int = 0
    recovering: bool = False
    oracle_audits: int = 0
    """Of the labels that other oracles gave, since the last alarm."""
    threshold: float = ASK_ALL
    """This and the rest are the last plan's."""
    novel_threshold: float = ASK_ALL
    draw_chance: float = 0.0
    asked_share: float = 1.0

    @property
    def asked_strength(self) -> float:
        """The threshold as a strength, or 0 while nothing is imputed."""
        return self.risk.strength(self.threshold) if self.threshold < ASK_ALL else 0.0

    def closest_calls(self, share: float) -> float:
        """The threshold under which about that share of the events lies, if it is a small one."""
        unsure = self.close_calls.unsure / max(1.0, self.close_calls.events)
        return CONTROL.first_strength * min(1.0, share / max(unsure, 1e-9)) / self.risk.typical_sensitivity

    def check(self, answers: int, mistakes: float, target: Target) -> bool:
        """Test for drift, and return whether that calls for the alarm."""
        self.cusum.add(answers, mistakes, target.share(1 - self.asked_share))
        return self.cusum.is_alarming

    def raise_alarm(self) -> None:
        """The risk is learned anew."""
        self.risk.forget_answers()
        self.cusum, self.recovering, self.oracle_audits = Cusum(), True, 0
        self.threshold = self.novel_threshold = ASK_ALL
        self.alarms += 1

    def tests_for_drift(self, strength: float) -> bool:
        """A drift may stop all imputing, and so all audits. Answers in the surer half then stand in."""
        return self.cusum.level > 0 and self.risk.is_in_surer_half(strength)

    def oracle_audit_probability(self) -> float:
        """For a label that another oracle gave and nothing has weighed. It is 1 at first."""
        return max(AUDITS.oracle_rate, exp(-self.oracle_audits / AUDITS.oracle_probation_audits))

    def halving_target(self, target: Target) -> float | None:
        if self.asked_share <= MOST or self.risk.age < CONTROL.min_answers_to_foresee:
            return None
        return halving_target(self.risk.events, self.risk.curves()[0].chances, self.asked_share, target)

    def plan(self, target: Target, unchecked_share: float = 0.0) -> None:
        """Set the thresholds. Novel events must keep the target by themselves, as more may follow.

        A target for all labels counts on answers. It gets no more of them than the labels in force have had,
        of which `unchecked_share` are not the reference's: an event that waits may never be answered.
        """
        risk = self.risk
        if self.noise.exceeds(target):  # then only the model's own mistakes can be kept within it
            target = target.raised(self.noise.disagreement)
        if risk.age < CONTROL.first_answers or not risk.events.any():
            self.threshold, self.novel_threshold, self.asked_share = ASK_ALL, ASK_ALL, 1.0
            return
        # A young model always asks about close calls, or a lucky start would end its learning.
        least_cut = float(bins_of(CONTROL.first_strength * CONTROL.min_answers / risk.age))
        earned = target._replace(of_unchecked=target.share(unchecked_share)).scaled(CONTROL.provable_share)
        familiar, novel = (
            plan_stream(each, earned, least_cut) for each in self._outlooks(risk.events, target)
        )
        self.threshold, self.novel_threshold = self._threshold_at(familiar.cut), self._threshold_at(novel.cut)
        self.asked_share, self.draw_chance = familiar.asked_share, familiar.draw_chance
        self.recovering &= self.threshold == ASK_ALL

    def _outlooks(self, rows: Floats, target: Target) -> list[Outlook]:
        """If the rows are familiar, and if they are novel."""
        curves = self.risk.curves(target.share(unchecked_share=0.5))
        return [Outlook(rows, rows, *curve).above(0.0, self.runs.length) for curve in curves]

    def _threshold_at(self, cut: float) -> float:
        return strength_at(cut) / self.risk.typical_sensitivity if cut < BINS else ASK_ALL
