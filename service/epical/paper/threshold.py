"""The paper's threshold: ask if `reverting weight / t <= Delta_t`.

    Delta_t = sqrt(c L / t) + 4 c ln(t) / t + c b_t

L is the summed loss over t, and b_t the abstentions over t. Multiplied by t, the test compares the
reverting weight with `sqrt(c loss) + 4 c ln(t) + c abstentions`.
"""

from math import log, sqrt


def threshold(mellowness: float, loss: float, abstentions: int, events: int) -> float:
    """t Delta_t."""
    return sqrt(mellowness * loss) + mellowness * (4 * log(max(events, 1)) + abstentions)


def mellowness_for(wanted: float, loss: float, abstentions: int, events: int) -> float:
    """The mellowness that gives the threshold `wanted`: the root of a quadratic in sqrt(c)."""
    linear = 4 * log(max(events, 2)) + abstentions
    return ((sqrt(loss + 4 * linear * wanted) - sqrt(loss)) / (2 * linear)) ** 2
