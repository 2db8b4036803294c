"""A cheap model settles the surest events, and leaves the rest to the dear one.

Both give log-odds, and an audit speaks of a label whichever gave it. So error control need not know of this.
"""

from collections.abc import Callable
from math import log

import numpy as np

from epical.arrays import Floats, pack_arrays, unpack_arrays
from epical.features.views import Views
from epical.label_space import Coding
from epical.models.boundary import Parts, Predictor, Stream, prefixed, within
from epical.parameters import LONG_STREAM, SCREEN

_PREFIX = "screen"


class Screened(Predictor):
    def __init__(self, dear: Predictor, cheap: Predictor, level: float, coding: Coding):
        """The cheap model settles an event if its margin is over `level`."""
        self._dear, self._cheap, self._level, self._coding = dear, cheap, level, coding

    @staticmethod
    def load(load: Callable[[Parts], Predictor], coding: Coding, parts: Parts) -> Predictor:
        """`load` reads each model, and the cheap one may have a screen too.

        Without a screen among the parts, it is the dear one alone.
        """
        if not (own := within(_PREFIX, parts)):
            return load(parts)
        return Screened(
            load(parts), Screened.load(load, coding, own), float(*unpack_arrays(own["level"])), coding
        )

    def logits(self, views: Views) -> Floats:
        logits = self._cheap.logits(views)
        if len(unsettled := np.flatnonzero(self._coding.margins(logits) <= self._level)):
            logits[unsettled] = self._dear.logits(views.only(unsettled))
        return logits

    def parts(self) -> Parts:
        own = {**self._cheap.parts(), "level": pack_arrays(self._level)}
        return {**self._dear.parts(), **prefixed(_PREFIX, own)}


def sparing_encoder(
    encoded: Predictor, fit_plain: Callable[[], Predictor], stream: Stream, coding: Coding
) -> Predictor:
    """On a long input, the encoder reads only the events of which the model without it is unsure.

    A level at which the two all but always agree would leave it a third of them. So this one falls as the
    input grows, but never under the threshold: a question costs far more than a vector.
    """
    if stream.events <= LONG_STREAM.events:
        return encoded
    affordable = max(SCREEN.min_encoder_level, log(SCREEN.encoder_events / stream.events))
    return Screened(encoded, fit_plain(), max(affordable, stream.asked_margin), coding)


def settling_level(dear: Floats, cheap: Floats, asked_margin: float, coding: Coding) -> float:
    """From both models' logits for answers that they had not learned.

    Over it, the two all but always give the same label. It lies past the threshold, so that the dear model
    still chooses the questions.
    """
    by_dear, by_cheap = (coding.decide(coding.probabilities(logits))[0] for logits in (dear, cheap))
    disputed = np.sort(coding.margins(cheap)[by_dear != by_cheap])[: -SCREEN.tolerated_disputes]
    return float(disputed.max(initial=max(SCREEN.min_level, asked_margin + SCREEN.headroom)))
