"""How many labels may be wrong. A label is *unchecked* unless the reference oracle gave it."""

from typing import NamedTuple

import numpy as np

from epical.arrays import Floats

_LOOSEST = 0.4


class Target(NamedTuple):
    """Each share that is given must hold."""

    of_unchecked: float | None
    of_all: float | None

    @property
    def strictest(self) -> float:
        return min(self.of_unchecked or 1.0, self.of_all or 1.0)

    def raised(self, by: float) -> "Target":
        return Target(*(share and share + by for share in self))

    def scaled(self, by: float) -> "Target":
        return Target(*(share and share * by for share in self))

    def allowed(self, unchecked: Floats | float, labels: float) -> Floats:
        """The wrong ones that so many unchecked labels may hold, out of so many labels in all."""
        return np.asarray(np.minimum((self.of_unchecked or 1.0) * unchecked, (self.of_all or 1.0) * labels))

    def share(self, unchecked_share: float) -> float:
        """The same as a share of the unchecked labels."""
        return float(self.shares(np.array(unchecked_share)))

    def shares(self, unchecked_shares: Floats) -> Floats:
        of_all = (self.of_all or 1.0) / np.maximum(unchecked_shares, 1e-9)
        return np.asarray(np.minimum(self.of_unchecked or max(_LOOSEST, self.strictest), of_all))
