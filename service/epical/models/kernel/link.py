"""From a regression's scores to logits, for tags and several questions. Each question has its own weights.

A tag's logit also hears of its strongest rival, and the best tag has weights of its own. So the answers can
show that events always have some tag, or seldom two.
"""

from typing import NamedTuple

import numpy as np

from epical.arrays import Floats, Mask, pack_arrays, unpack_arrays
from epical.features.views import Views
from epical.label_space import Coding
from epical.models.boundary import Parts, Predictor
from epical.models.calibration import calibrate
from epical.models.kernel.predictor import KernelPredictor
from epical.models.kernel.teacher import Taught
from epical.parameters import KERNEL, TAGS
from epical.regression import fit_logistic

_PART = "link"


class Link(NamedTuple):
    coding: Coding
    weights: Floats
    """By question. For tags: of a score, of its rival's and of 1, first for the best tag and then for others.

    A question that takes one label has only a factor, in the first place.
    """

    @classmethod
    def fit(cls, coding: Coding, scores: Floats, marks: Mask, weights: Floats) -> "Link":
        """On examples that the regression has not learned."""
        found = np.zeros((len(coding.groups), len(TAGS.usual_weights)))
        for own, (columns, multiple) in zip(found, coding.groups, strict=True):
            if multiple:
                own[:] = _fit_tags(scores[:, columns], marks[:, columns], weights)
            else:
                own[0] = calibrate(scores[:, columns], marks[:, columns].argmax(axis=1), 1.0, weights).factor
        return cls(coding, found)

    def logits(self, scores: Floats) -> Floats:
        by_question = [
            _tag_logits(scores[:, columns], own) if multiple else own[0] * scores[:, columns]
            for own, (columns, multiple) in zip(self.weights, self.coding.groups, strict=True)
        ]
        return np.hstack(by_question)


class Linked(Predictor):
    def __init__(self, regression: Taught | KernelPredictor, link: Link):
        self._regression, self._link = regression, link

    @classmethod
    def load(cls, regression: Taught | KernelPredictor, coding: Coding, parts: Parts) -> Predictor:
        """Single labels need no link."""
        if coding.is_single:
            return regression
        return cls(regression, Link(coding, *unpack_arrays(parts[_PART])))

    def logits(self, views: Views) -> Floats:
        """The scores of an unfamiliar event shrink to 0, which the link would take for "surely no tags"."""
        logits = self._link.logits(self._regression.logits(views))
        return np.asarray(logits * self._regression.trust(views)[:, None]).round(4)

    def parts(self) -> Parts:
        return {**self._regression.parts(), _PART: pack_arrays(self._link.weights)}


def _tag_logits(scores: Floats, weights: Floats) -> Floats:
    rows, columns = np.arange(len(scores)), scores.argmax(axis=1)
    second, best = np.partition(scores, -2, axis=1)[:, -2:].T
    logits = weights[3] * scores + (weights[4] * best + weights[5] * KERNEL.usual_factor)[:, None]
    logits[rows, columns] = weights[0] * best + weights[1] * second + weights[2] * KERNEL.usual_factor
    return np.asarray(logits)


def _fit_tags(scores: Floats, marks: Mask, weights: Floats) -> Floats:
    usual = np.array(TAGS.usual_weights)
    features = np.column_stack([_tag_logits(scores, one).ravel() for one in np.eye(len(usual))])
    trials = np.repeat(weights, scores.shape[1])
    fit = fit_logistic(TAGS.spread * features, features @ usual, trials * marks.ravel(), trials)
    return np.asarray(usual + TAGS.spread * fit.weights)
