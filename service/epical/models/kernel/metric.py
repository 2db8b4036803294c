"""Learns which columns matter, and which of their combinations, as a recursive feature machine does.

A small fit shows in which directions the margin changes. Those are stretched, and the others shrink.
"""

from typing import Literal

import numpy as np

from epical.arrays import Singles
from epical.models.kernel.ridge import solve
from epical.models.sample import Sample
from epical.models.terms import Points, project
from epical.parameters import KERNEL

MetricKind = Literal["plain", "weighted", "mixed"]

_MIN_RIDGE, _MIN_STRETCH = 0.1, 1e-3


def learn_metric(kind: MetricKind, rows: Singles, sample: Sample, ridge: float) -> Singles:
    width = rows.shape[1]
    is_mixed = kind == "mixed" and width <= KERNEL.max_mixed_columns
    metric = np.eye(width, dtype=np.float32) if is_mixed else np.ones(width, np.float32)
    for _ in range(0 if kind == "plain" else KERNEL.metric_rounds):
        slopes = _slopes(project(rows, metric), sample, max(ridge, _MIN_RIDGE))
        if is_mixed:
            energies, directions = np.linalg.eigh(slopes.T @ slopes)
            metric = metric @ (directions * _stretches(energies))
        else:
            metric = metric * _stretches(np.square(slopes).sum(axis=0))
    return metric


def _slopes(points: Singles, sample: Sample, ridge: float) -> Singles:
    """At each answer, the gradient of its label's lead over the rival."""
    upper = Points.of(points).gram()
    gram = np.triu(upper) + np.triu(upper, 1).T
    coefficients, scores, _ = solve(upper, sample, ridge, KERNEL.carry_overs[0], len(sample))
    own = np.where(sample.marks, scores, np.inf).argmin(axis=1)  # of several, the weakest
    rivals = np.where(sample.marks, -np.inf, scores).argmax(axis=1)
    pulls = gram * np.sqrt(gram) * (coefficients.T[own] - coefficients.T[rivals])
    return np.asarray(pulls @ points - pulls.sum(axis=1, keepdims=True) * points)


def _stretches(energies: Singles) -> Singles:
    return np.asarray(np.maximum(energies / (energies.mean() + 1e-20), _MIN_STRETCH) ** 0.25)
