"""Algorithm 2, Oracular-EPICAL: the agnostic case, for a finite class. Line numbers are the paper's."""

from collections.abc import Callable
from math import log, sqrt
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

C1 = 4.0
C2 = 2 * sqrt(6) + 9


class Round(NamedTuple):
    source: Literal["queried", "abstained", "imputed"]
    label: int | None


def eta(t: int, class_size: int, delta: float) -> float:
    """η_t = (12 / t) ln(32 t |H| ln t / δ).

    That is undefined at t = 1, which keeps η_0 = 1. Either way V_2 is the whole class.
    """
    return 1.0 if t <= 1 else 12 / t * log(32 * t * class_size * log(t) / delta)


class OracularEpical:
    """`predictions` holds -1 or +1, with a row for each hypothesis. An input x is a column's number."""

    def __init__(self, predictions: NDArray[np.int8], delta: float) -> None:
        self.predictions = predictions
        self.delta = delta
        self.t = 0
        self.queries = 0
        self.abstentions = 0
        self.mistakes = np.zeros(len(predictions), np.int64)
        """t err(h, Z_t) for each h, which is all that is needed of Z_t."""
        self.erm = 0
        self.threshold = C2
        """Δ_t."""
        self.version_space = np.ones(len(predictions), np.bool_)

    @property
    def b_t(self) -> float:
        return self.abstentions / max(self.t, 1)

    def observe(self, x: int, oracle: Callable[[int], int | None]) -> Round:
        """Lines 4 to 17, for one unlabelled input."""
        self.t += 1
        if self.disagrees(x):
            label = oracle(x)
            self.queries += 1
            self.abstentions += label is None
            outcome = Round("abstained" if label is None else "queried", label)
        else:
            outcome = Round("imputed", int(self.predictions[self.erm, x]))
        if outcome.label is not None:
            self.mistakes += self.predictions[:, x] != outcome.label
        self._update_version_space()
        return outcome

    def disagrees(self, x: int) -> bool:
        """Line 5: do two hypotheses of the version space differ on x?"""
        votes = self.predictions[self.version_space, x]
        return bool((votes != votes[0]).any())

    def disagrees_by_erm(self, x: int) -> bool:
        """Appendix B: the same test with no version space, by one more call of ERM.

        Add x with the label opposite to the ERM's, at weight t Δ_t, and see whether the ERM flips.
        """
        agrees = self.predictions[:, x] == self.predictions[self.erm, x]
        augmented = self.mistakes / max(self.t, 1) + self.threshold * agrees
        return not agrees[augmented.argmin()]

    def _update_version_space(self) -> None:
        """Lines 13 to 17."""
        errors = self.mistakes / self.t
        self.erm = int(errors.argmin())
        erm_error = float(errors[self.erm])
        eta_t = eta(self.t, len(errors), self.delta)
        self.threshold = C1 * sqrt(eta_t * erm_error) + C2 * (eta_t + self.b_t)
        self.version_space = errors - erm_error <= self.threshold
