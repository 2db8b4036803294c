"""The policy: which rows are asked about, and with what chance the others are drawn for audit.

It stands still for an epoch. Scorers get a copy, and test whole columns of scores against it.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from epical.arrays import Floats, Indices, Mask
from epical.parameters import GUARD, NOVELTY

ASK_ALL = NOTHING_IS_NOVEL = NOTHING_IS_SUSPECT = 1e30


class Signs(NamedTuple):
    """What hints that a label is wrong. Each is a column with a place for each row, or one row's number."""

    reverting_weights: Floats | float
    """With any votes weighed in."""
    guard_margins: Floats | float
    novelties: Floats | float
    suspicions: Floats | float


@dataclass(slots=True)
class Policy:
    threshold: float
    """t Delta_t, less its term in ln(t)."""
    log_coefficient: float = 0.0
    audit_probability: float = 0.0
    explore_probability: float = 0.0
    """For an event in an undecided region."""
    sought_labels: list[int] = field(default_factory=list)
    min_suspicion: float = NOTHING_IS_SUSPECT
    novel_distance: float = NOTHING_IS_NOVEL
    novel_threshold: float = ASK_ALL
    """For a novel event that comes in a surge of them."""
    sample_cutoff: float = 0.0
    """A scorer sends the learner each imputed event whose clock may ring before this."""

    def asks(self, signs: Signs, events: Indices | int, in_surge: Mask | bool) -> Mask:
        """Whether each row is in the disagreement region, as the stream's `events`-th.

        `in_surge` is what `Surge.follow` says of new events. For any other row it is `Surge.is_alarming`.
        """
        weights, guard_margins, novelties, suspicions = signs
        return np.asarray(
            (weights <= self.threshold + self.log_coefficient * np.log(events))
            | (guard_margins > GUARD.doubtful_margin)
            | (suspicions > self.min_suspicion)
            | (novelties > NOVELTY.alien_factor * self.novel_distance)
            | ((novelties > self.novel_distance) & in_surge & (weights <= self.novel_threshold))
        )
