"""Error control: turns a target error into a threshold and an audit rate.

It may be as wrong as any model of error. The reported bound does not rest on it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp

import numpy as np

from service.arrays import Floats
from service.control.curve import BINS, bin_of, bins_of, chance_within, lowest_safe_strength
from service.control.drift import Runs, Suspicion
from service.control.noise import Noise

ASK_ALL = 1e30

_MIN_ANSWERS = 100
_MIN_IMPUTED_SHARE = 0.3
"""A thin slice of safe-looking events is more often luck than knowledge."""
_AIM, _RECALL_AIM = 0.95, 0.6
_UNSEEN_ERROR, _STRICT_TARGET = 0.0013, 0.02
"""Rare confident mistakes escape the audits, so room is left for them, and more under a stricter target."""
_MATURE_ANSWERS, _MATURE_AUDITS = 6000, 400
_YOUNG_CONFIDENCE, _MATURE_CONFIDENCE = 0.5, 0.84
"""A young model improves so fast that its record understates it."""
_BEHIND_CONFIDENCE = 0.9
"""Not so while answers lag: it then imputes thousands of events before it has improved."""
_FALL_ANSWERS = 300
"""Waiting events are imputed whenever the threshold dips, so while there are any it falls only slowly."""
_DOUBT_MISTAKES = 3
_MAX_TIGHTENING = 1.5

_MEMORY_SHARE, _MEMORY_ANSWERS = 0.15, 3000
_TAIL_MEMORY_SHARE, _TAIL_MEMORY_ANSWERS = 2.0, 20_000
_MEMORY_EVENTS = 1000
_MAX_MISTAKES_PER_BIN = 10

_PROBATION_AUDITS = 20
_AUDITS_PER_QUERY, _MAX_BUSY_AUDITS = 0.2, 0.05
_MAX_SUSPICIOUS_AUDITS = 0.2


def _bins() -> Floats:
    return np.zeros(BINS)


@dataclass(slots=True)
class Control:
    events: Floats = field(default_factory=_bins)
    """This and the next two are fading counts by bin of strength."""
    answers: Floats = field(default_factory=_bins)
    mistakes: Floats = field(default_factory=_bins)
    misses: dict[str, Floats] = field(default_factory=dict)
    """For a label with a `min_recall`: the mistakes whose true label it was."""
    typical_sensitivity: float = 1.0
    median_bin: int = BINS
    asked_share: float = 1.0
    fading_strength: float = 0.0
    """That of the last threshold, less a little for each answer since."""
    audits: float = 0.0
    audit_mistakes: float = 0.0
    answers_since_alarm: int = 0
    audits_since_alarm: int = 0
    alarms: int = 0
    recovering: bool = False
    suspicion: Suspicion = field(default_factory=Suspicion)
    runs: Runs = field(default_factory=Runs)
    noise: Noise = field(default_factory=Noise)

    def strength(self, reverting_weight: float) -> float:
        return reverting_weight * self.typical_sensitivity

    def add_events(self, reverting_weights: Floats, sensitivities: Floats) -> None:
        count, remembered = len(sensitivities), float(self.events.sum())
        kept = exp(-count / min(_MEMORY_EVENTS, 20 + 2 * self.answers_since_alarm))
        share = count / (count + kept * remembered)
        self.typical_sensitivity **= 1 - share
        self.typical_sensitivity *= exp(share * float(np.log(sensitivities).mean()))
        strengths = reverting_weights * self.typical_sensitivity
        self.events = kept * self.events + np.bincount(bins_of(strengths), minlength=BINS)
        self.median_bin = int(np.searchsorted(self.events.cumsum(), self.events.sum() / 2))

    def add_answer(self, strength: float, wrong: bool) -> None:
        """Old answers fade: quickly near the boundary, where they abound, and slowly in the sure half."""
        self.runs.add(wrong)
        self.fading_strength *= 1 - 1 / _FALL_ANSWERS
        self.answers_since_alarm += 1
        age, place = self.answers_since_alarm, bin_of(strength)
        kept = np.full(BINS, 1 - 1 / min(_MEMORY_ANSWERS, 20 + _MEMORY_SHARE * age))
        kept[self.median_bin :] = 1 - 1 / min(_TAIL_MEMORY_ANSWERS, 20 + _TAIL_MEMORY_SHARE * age)
        if self.mistakes[place] > _MAX_MISTAKES_PER_BIN:  # no bin may drown out the rest
            kept[place] *= 1 - 2 / max(self.answers[place], _MAX_MISTAKES_PER_BIN)
        for counts in (self.answers, self.mistakes, *self.misses.values()):
            counts *= kept
        self.answers[place] += 1

    def add_mistake(self, strength: float, amount: float, missed: str | None) -> None:
        """`amount` is under 1 when the oracle may have slipped, and negative to take a mistake back."""
        self.mistakes[bin_of(strength)] += amount
        if missed is not None:
            self.misses.setdefault(missed, _bins())[bin_of(strength)] += amount

    def tests_suspicion(self, strength: float) -> bool:
        """A drift may stop all imputing, and so all audits. Answers in the sure half then stand in."""
        return self.suspicion.level > 0 and bin_of(strength) >= self.median_bin

    def weigh_audits(self, audits: int, mistakes: float, target: float) -> bool:
        """Return whether they raise the alarm. The curve is then learned anew."""
        kept = (1 - 1 / _MEMORY_ANSWERS) ** audits
        self.audits, self.audit_mistakes = kept * self.audits + audits, kept * self.audit_mistakes + mistakes
        self.audits_since_alarm += audits
        self.suspicion.add(audits, mistakes, target)
        if not self.suspicion.is_alarming:
            return False
        self.answers, self.mistakes, self.misses = _bins(), _bins(), {}
        self.answers_since_alarm = self.audits_since_alarm = 0
        self.suspicion, self.recovering = Suspicion(), True
        self.alarms += 1
        return True

    def audit_probability(self, usual: float) -> float:
        """Higher when imputing has just begun, when much is asked anyway, and after a mistake was found."""
        probation = 0.5 * exp(-self.audits_since_alarm / _PROBATION_AUDITS)
        busy = min(_MAX_BUSY_AUDITS, _AUDITS_PER_QUERY * self.asked_share)
        suspicious = min(_MAX_SUSPICIOUS_AUDITS, usual * exp(self.suspicion.level))
        return max(usual, probation, busy, suspicious)

    def threshold(self, target: float, *, behind: bool) -> float:
        """The reverting weight above which the imputed labels should keep to the target.

        It is `behind` when events wait for answers. Each answer then speaks for many events.
        """
        noise = 0.0 if self.noise.exceeds(target) else self.noise.estimate
        allowed = max(target - noise, target / 2)
        unseen = _UNSEEN_ERROR * max(1.0, _STRICT_TARGET / target)
        goal = max(allowed / 2, min(_AIM * allowed, allowed - unseen))
        # The curve can be wrong. If the audits found more mistakes than it allowed for, make up for them.
        excess = (self.audit_mistakes + _DOUBT_MISTAKES) / (goal * self.audits + _DOUBT_MISTAKES)
        threshold = self._threshold(self.mistakes, goal / min(_MAX_TIGHTENING, max(1.0, excess)), behind)
        if threshold == ASK_ALL and excess > 1:  # imputing nothing makes up for nothing
            threshold = self._threshold(self.mistakes, goal, behind)
        if threshold < ASK_ALL:
            if behind:
                threshold = max(threshold, self.fading_strength / self.typical_sensitivity)
            self.fading_strength = self.strength(threshold)
        asked = self.events[: bin_of(self.strength(threshold))]
        self.asked_share = float(asked.sum() / (self.events.sum() + 1))
        self.recovering &= threshold == ASK_ALL
        return threshold

    def recall_thresholds(self, allowed_misses: Mapping[str, float], *, behind: bool) -> dict[str, float]:
        """For each label, the threshold that misses it on at most the allowed share of events."""
        return {
            label: self._threshold(self.misses.get(label, _bins()), _RECALL_AIM * share, behind)
            for label, share in allowed_misses.items()
        }

    def _threshold(self, mistakes: Floats, goal: float, behind: bool) -> float:
        if self.answers_since_alarm < _MIN_ANSWERS or not self.events.any():
            return ASK_ALL
        worth = self.runs.independence
        chances = chance_within(worth * goal, worth * self.answers, worth * mistakes, self.events)
        chances = chances[self.events[::-1].cumsum()[::-1] >= _MIN_IMPUTED_SHARE * self.events.sum()]
        strength = lowest_safe_strength(chances, self._confidence(float(chances.max()), behind))
        return ASK_ALL if strength is None else strength / self.typical_sensitivity

    def _confidence(self, best_chance: float, behind: bool) -> float:
        """How likely the target must be to hold."""
        youth = exp(-self.answers_since_alarm / _MATURE_ANSWERS - self.audits_since_alarm / _MATURE_AUDITS)
        # Near the floor of confident mistakes, asking ever more buys hardly any safety.
        mature = min(_MATURE_CONFIDENCE, max(0.5, 0.9 * best_chance))
        if behind:
            return mature + youth * (_BEHIND_CONFIDENCE - mature)
        return min(mature, _MATURE_CONFIDENCE - youth * (_MATURE_CONFIDENCE - _YOUNG_CONFIDENCE))
