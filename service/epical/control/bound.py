"""Bounds on how many imputed labels are wrong, from audits alone, valid however often they are read.

Take a wrong label that is audited with probability p. Let a gambler's wealth grow by e^stake if it
slips through, and shrink by 1 - (1 - p)(e^stake - 1) / p if the audit catches it. Right labels change
nothing. The bet is fair whatever the model, the stream or p do, so by Ville's inequality the wealth
ever reaches 1 / RISK with probability at most RISK. With W labels slipped through it is
exp(stake W - losses), which bounds W. The wealth is spread over many stakes, as none suits every p.
"""

from functools import lru_cache

import numpy as np

from epical.arrays import Floats

RISK = 0.05
STAKES = 0.2 * 0.75 ** np.arange(56)

# Most of the wealth goes on the stakes that suit a young stream, and little on those for billions of events.
_SHARES = np.select([STAKES < 3e-5, (STAKES > 0.001) & (STAKES < 0.013)], [0.2, 6.0], 1.0)
_LOG_SHARES = np.log(_SHARES / _SHARES.sum())


def slip_loss(error: Floats | float) -> Floats:
    """What a right label counts for if the oracle first slipped on it, where such a share is wrong.

    A slip may also land on a wrong label, and hide it. If that is no likelier than a slip on a right one,
    then those that are seen make up for those that are not, whatever the slip rate is.
    """
    return np.asarray(np.minimum(error, 0.5) / (1 - np.minimum(error, 0.5)))


def _fractions_lost(probability: float) -> Floats:
    return np.expm1(STAKES) * (1 - probability) / max(probability, 1e-12)


@lru_cache(maxsize=4)
def too_high(probability: float) -> Floats:
    """1 for each stake that one audit would ruin. There the bet is off, and the label counts as wrong."""
    return (_fractions_lost(probability) >= 0.99).astype(np.float64)


@lru_cache(maxsize=4)
def losses_if_wrong(probability: float) -> Floats:
    return -np.log1p(-_fractions_lost(probability) * (1 - too_high(probability)))


def gains_if_wrong(probability: float) -> Floats:
    """For the opposite bet, which gives the lower bound."""
    return np.log1p(-np.expm1(-STAKES) * (1 - probability) / probability)


def max_wrong(losses: Floats, unwatched: Floats) -> float:
    """The W at which the whole wealth would be 1 / RISK, by Newton's method from above."""
    offsets = _LOG_SHARES + np.log(RISK) - losses - STAKES * unwatched
    wrong = float((-offsets / STAKES).min())
    for _ in range(4):
        wealth = np.exp(STAKES * wrong + offsets)
        wrong -= float(np.log(wealth.sum()) * wealth.sum() / (STAKES * wealth).sum())
    return wrong


def min_wrong(gains: Floats) -> float:
    return max(0.0, float(((gains + _LOG_SHARES + np.log(RISK)) / STAKES).max()))
