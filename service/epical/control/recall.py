"""Each label's recall: the search for the labels that the target alone would not protect, and an interval.

Of the events that would be imputed, the search asks about those that look most like such a label. Each audit
that finds the label missed raises their share, and each other audit lowers it a little.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import exp

import numpy as np
from scipy.special import gammaincinv

from epical.arrays import Floats, weibull_quantile
from epical.control.bound import RISK
from epical.control.policy import NOTHING_IS_SUSPECT
from epical.control.target import Target
from epical.parameters import RECALL


@dataclass(slots=True)
class SoughtLabel:
    share: float
    """Of all events, those that have the label."""
    allowed_misses: float
    """Of the unchecked events, those that have the label and may get another."""
    likely_misses: float
    """The same, if it had its usual part of the mistakes that the target allows."""
    level: float
    """The logarithm of the factor by which the audits have corrected `likely_misses`."""

    @property
    def asked_share(self) -> float:
        excess = self.likely_misses * exp(self.level) - self.allowed_misses
        return RECALL.questions_per_miss * max(0.0, excess)

    def add_audit(self, missed: float) -> None:
        """The level stops where nothing is asked about, and where all is, so that it can soon turn again."""
        change = missed - RECALL.aim * self.allowed_misses
        if (self.asked_share < 1) if change > 0 else (self.asked_share > 0 or self.level > 0):
            self.level += RECALL.step * change


@dataclass(slots=True)
class Search:
    labels: dict[str, SoughtLabel] = field(default_factory=dict)
    missed: dict[str, float] = field(default_factory=dict)
    """The model's mistakes, by their true label."""
    min_suspicion: float = NOTHING_IS_SUSPECT
    model_version: int = 0

    @property
    def asked_share(self) -> float:
        return min(1.0, sum(each.asked_share for each in self.labels.values()))

    def choose(
        self, wanted: Mapping[str, float], shares: Mapping[str, float], target: Target, unchecked: float
    ) -> None:
        """Seek each label whose `wanted` recall would fail with its usual part of the allowed mistakes.

        `unchecked` is the share of events that the reference oracle does not label.
        """
        before, self.labels, even = self.labels, {}, RECALL.prior_mistakes / len(shares)
        error, mistakes = target.share(unchecked), sum(self.missed.values()) + RECALL.prior_mistakes
        for label, recall in wanted.items():
            present = max(shares[label], RECALL.min_share) / max(unchecked, 1e-9)
            likely = min(present, error * (self.missed.get(label, 0) + even) / mistakes)
            allowed = shares[label] * (1 - recall) / max(unchecked, 1e-9)
            level = before[label].level if label in before else 0.0
            if likely > allowed or level > 0:
                self.labels[label] = SoughtLabel(shares[label], allowed, likely, level)

    def add_mistake(self, label: str, amount: float) -> None:
        self.missed[label] = max(0.0, self.missed.get(label, 0.0) + amount)

    def add_audit(self, missed: Collection[str], amount: float) -> None:
        for label, each in self.labels.items():
            each.add_audit(amount * (label in missed))

    def follow(self, suspicions: Sequence[float]) -> None:
        """Set the suspicion from which an event is asked about, if these are enough to tell."""
        if not self.asked_share:
            self.min_suspicion = NOTHING_IS_SUSPECT
        elif len(suspicions) * self.asked_share >= 1:
            self.min_suspicion = weibull_quantile(np.array(suspicions), 1 - self.asked_share)

    def audit_rate(self, events: int, label_count: int) -> float:
        """Enough that some events of each rare label are audited. It falls as the events mount up.

        Audits that are affordable would hardly ever meet a label under `min_share`, so that one gets none.
        """
        shares = (each.share for each in self.labels.values())
        rarest = min((share for share in shares if share >= RECALL.min_share), default=1.0)
        if rarest >= RECALL.rare_share / label_count:
            return 0.0
        return min(RECALL.max_audit_rate, RECALL.audited_events / rarest / max(1, events))


def count_interval(totals: Floats, squares: Floats, weight: float) -> tuple[Floats, Floats]:
    """Fay and Feuer's gamma interval for each sum of weighted counts. One more would have had `weight`."""
    most = _gamma_quantiles(totals + weight, squares + weight**2, 1 - RISK / 2)
    return _gamma_quantiles(totals, squares, RISK / 2), most


def _gamma_quantiles(means: Floats, variances: Floats, level: float) -> Floats:
    scales = variances.clip(1e-6) / means.clip(1e-6)
    quantiles = gammaincinv(means.clip(1e-6) / scales, level) * scales
    return np.where(np.minimum(means, variances) < 1e-6, 0.0, quantiles)
