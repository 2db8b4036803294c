"""Scales a model's scores to log-odds, so that a margin means the same in every family."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from epical.arrays import Floats, Indices
from epical.label_space import Coding
from epical.parameters import BATCH


class Calibration(NamedTuple):
    factor: float
    losses: Floats
    """The logistic loss of each example under that factor."""


def log_losses(logits: Floats, labels: Indices) -> Floats:
    """Capped, so that one slip of an oracle cannot decide a comparison."""
    logits = logits - logits.max(axis=1, keepdims=True)
    losses = np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(labels)), labels]
    return np.asarray(-np.logaddexp(-losses, -BATCH.max_loss - log(logits.shape[1] - 1)))


def label_losses(logits: Floats, labels: Indices, coding: Coding) -> Floats:
    """`log_losses` for any kind of label: the sum over its tags and questions."""
    losses, marks = np.zeros(len(labels)), coding.marks(labels)
    for columns, multiple in coding.groups:
        own, marked = logits[:, columns], marks[:, columns]
        if multiple:
            losses += np.logaddexp(0, np.where(marked, -own, own)).clip(max=BATCH.max_loss).sum(axis=1)
        else:
            losses += log_losses(own, marked.argmax(axis=1))
    return losses


def calibrate(scores: Floats, labels: Indices, usual: float, weights: Floats | float = 1.0) -> Calibration:
    """Temperature scaling, on examples that the model has not learned. With few, `usual` prevails."""
    from scipy.optimize import minimize_scalar  # slow to import, and many commands fit nothing

    def cost(shift: float) -> float:
        losses = log_losses(usual * exp(shift) * scores, labels)
        return float((weights * losses).sum()) + BATCH.calibration_prior * shift**2

    factor = usual * exp(minimize_scalar(cost, bounds=(-1.5, 2), options={"xatol": 0.01}).x)
    return Calibration(factor, log_losses(factor * scores, labels))


def significance(gains: Floats, weights: Floats) -> float:
    """The weighted mean gain, in standard errors."""
    mean = gains @ weights / weights.sum()
    return float(mean * weights.sum() / (np.linalg.norm(weights * (gains - mean)) + 1e-9))
