"""Each label's recall: which labels the target alone would not protect, and an interval for the estimate."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy.special import gammaincinv

from service.control.bound import RISK
from service.parameters import RECALL


@dataclass(frozen=True, slots=True)
class Protection:
    share: float
    """Of all events, those that have the label,"""
    allowed_misses: float
    """and those that have it and may get another."""
    is_rare: bool


def protections(
    wanted: Mapping[str, float], shares: Mapping[str, float], likely_misses: Mapping[str, float]
) -> dict[str, Protection]:
    """For the labels whose `wanted` recall would fail if they had their `likely_misses`."""
    rare = RECALL.rare_share / len(shares)
    allowed = {label: min(0.4, shares[label] * (1 - recall) / recall) for label, recall in wanted.items()}
    return {
        label: Protection(shares[label], misses, shares[label] < rare)
        for label, misses in allowed.items()
        if likely_misses[label] > misses
    }


def rare_audit_rate(protected: Mapping[str, Protection], events: int) -> float:
    """Enough that some of each rare label's events are audited. It falls as the events mount up."""
    shares = [max(each.share, RECALL.min_audited_share) for each in protected.values() if each.is_rare]
    return min(RECALL.max_audit_rate, RECALL.audited_events / (min(shares) * events)) if shares else 0.0


def count_interval(total: float, squares: float, weight: float) -> tuple[float, float]:
    """Fay and Feuer's gamma interval for a sum of weighted counts. One more would have had `weight`."""

    def quantile(mean: float, variance: float, level: float) -> float:
        return (
            float(gammaincinv(mean**2 / variance, level) * variance / mean)
            if min(mean, variance) > 1e-6
            else 0.0
        )

    return quantile(total, squares, RISK / 2), quantile(total + weight, squares + weight**2, 1 - RISK / 2)
