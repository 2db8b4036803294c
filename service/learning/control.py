"""Error control: turns a target error into a threshold and an audit rate.

It may be as wrong as any model of error. The reported bound does not rest on it.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp, log

import numpy as np

from service.learning.arrays import Floats
from service.learning.curve import BINS, bin_of, error_beyond, lowest_safe_strength
from service.learning.noise import Noise


def E(k: str, v: float) -> float:  # noqa: N802
    return float(os.environ.get(k, v))


ASK_ALL = 1e30
_AIM = E("AIM", 0.9)
_LEAST_ANSWERS = E("LA", 100)
_LEAST_IMPUTED_SHARE = E("LS", 0.3)
_MOST_ANSWERS_A_BIN = E("CAP", 100)
_MEMORY_SHARE = E("MS", 0.5)
_MEMORY_ANSWERS = E("MA", 3000)
_MEMORY_EVENTS = 1000
_PROBATION_AUDITS = E("PA", 20)
_MOST_AUDIT_PROBABILITY = E("MP", 0.2)
_DRIFT_FACTOR = 4.0
_ALARM = E("AL", 7)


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
    answers_since_alarm: int = 0
    audits_on_probation: int = 0
    suspicion: float = 0.0
    """A CUSUM of the audits' evidence that the error is several times its target."""
    alarms: int = 0
    recovering: bool = False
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
        self.events = kept * self.events + np.bincount(bin_of(strengths), minlength=BINS)

    def add_answer(self, strength: float) -> None:
        """Old answers fade, quickly while the model is young. No bin may drown out the rest."""
        self.answers_since_alarm += 1
        kept = np.full(BINS, 1 - 1 / min(_MEMORY_ANSWERS, 20 + _MEMORY_SHARE * self.answers_since_alarm))
        place = bin_of(np.array(strength))
        kept[place] = min(kept[place], 1 - 1 / _MOST_ANSWERS_A_BIN)
        for counts in (self.answers, self.mistakes, *self.misses.values()):
            counts *= kept
        self.answers[place] += 1

    def add_mistake(self, strength: float, amount: float, missed: str | None) -> None:
        """`amount` is under 1 when the oracle may have slipped, and negative to take a mistake back."""
        place = bin_of(np.array(strength))
        self.mistakes[place] += amount
        if missed is not None:
            self.misses.setdefault(missed, _bins())[place] += amount

    def weigh_audits(self, audits: int, mistakes: float, target: float) -> bool:
        """Return whether they raise the alarm. What was known about errors is then forgotten."""
        drifted = min(_DRIFT_FACTOR * target, (1 + target) / 2)
        if_right = log((1 - drifted) / (1 - target))
        evidence = mistakes * log(drifted / target) + (audits - mistakes) * if_right
        self.suspicion = max(0.0, self.suspicion + evidence)
        self.audits_on_probation += audits
        if self.suspicion < _ALARM:
            return False
        self.answers, self.mistakes, self.misses = _bins(), _bins(), {}
        self.answers_since_alarm = self.audits_on_probation = 0
        self.suspicion, self.recovering = 0.0, True
        self.alarms += 1
        return True

    def audit_probability(self, usual: float) -> float:
        """Higher when imputing has just begun, and after audits that found mistakes."""
        probation = 0.5 * exp(-self.audits_on_probation / _PROBATION_AUDITS)
        return max(usual, probation, min(_MOST_AUDIT_PROBABILITY, usual * exp(self.suspicion)))

    def threshold(self, target: float) -> float:
        """The reverting weight above which the imputed labels should keep to the target."""
        noise = 0.0 if self.noise.exceeds(target) else self.noise.estimate
        goal = _AIM * max(target - noise, target / 2)
        threshold = self._threshold(self.mistakes, goal, target)
        self.recovering &= threshold == ASK_ALL
        return threshold

    def recall_thresholds(self, allowed_misses: Mapping[str, float]) -> dict[str, float]:
        """For each label, the threshold that misses it on at most the allowed share of events."""
        return {
            label: self._threshold(self.misses.get(label, _bins()), _AIM * share, 2 ** round(np.log2(share)))
            for label, share in allowed_misses.items()
        }

    def _threshold(self, mistakes: Floats, goal: float, scale: float) -> float:
        if self.answers_since_alarm < _LEAST_ANSWERS:
            return ASK_ALL
        errors = error_beyond(self.answers, mistakes, self.events, scale)
        # A thin slice of safe-looking events is more often luck than knowledge.
        enough = self.events[::-1].cumsum()[::-1] >= _LEAST_IMPUTED_SHARE * self.events.sum()
        strength = lowest_safe_strength(errors[enough], goal)
        return ASK_ALL if strength is None else strength / self.typical_sensitivity
