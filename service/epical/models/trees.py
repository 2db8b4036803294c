"""The trees family: LightGBM on the columns. Text and lessons join them as a kernel's scores."""

from functools import cached_property, partial
from math import ceil
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from epical.arrays import Floats, Singles, pack_arrays, unpack_arrays
from epical.errors import UsageError
from epical.features.views import Views
from epical.models.batch import BatchTrainer, Tuning, Untrained
from epical.models.boundary import ModelSettings, Parts, Predictor, Stream, prefixed, within
from epical.models.calibration import calibrate
from epical.models.columns import ColumnEncoder
from epical.models.kernel import trainer as kernel
from epical.models.kernel.screen import Screened, sparing_encoder
from epical.models.sample import Sample
from epical.parameters import TREES

try:
    import lightgbm
except OSError as error:
    raise UsageError(
        f'model = "trees" needs OpenMP: `apt install libgomp1`, or on a Mac `brew install libomp` ({error})'
    ) from None

_ALWAYS = {"verbosity": -1, "num_threads": 1, "deterministic": True}
_SHAPES: dict[str, dict[str, Any]] = {
    "random": {"extra_trees": True, "num_leaves": 31, "min_data_in_leaf": 3, "lambda_l2": 0.1},
    "greedy": {"num_leaves": 10, "min_data_in_leaf": 8, "lambda_l2": 2.0},
}
"""Random splits give smoother boundaries. Greedy ones find sharp rules among noisy answers."""


class TreesPredictor(Predictor):
    def __init__(self, booster: lightgbm.Booster, factor: float, encoder: ColumnEncoder, text: Predictor):
        self._booster, self._factor, self._encoder, self._text = booster, factor, encoder, text

    @classmethod
    def load(cls, settings: ModelSettings, parts: Parts) -> Self:
        factor, *encoder = unpack_arrays(parts["columns"])
        text = kernel.KernelTrainer.load_predictor(settings, within("text", parts))
        booster = lightgbm.Booster(model_str=parts["trees"].decode())
        return cls(booster, float(factor), ColumnEncoder(*encoder), text)

    def logits(self, views: Views) -> Floats:
        rows = _rows(
            self._encoder.encode(views.table), self._text.logits(views), np.zeros(len(views), np.bool_)
        )
        return self._factor * _scores(self._booster, rows)

    def parts(self) -> Parts:
        return self._parts

    @cached_property
    def _parts(self) -> Parts:
        own = {
            "trees": self._booster.model_to_string().encode(),
            "columns": pack_arrays(self._factor, *self._encoder),
        }
        return own | prefixed("text", self._text.parts())


class TreesTrainer(BatchTrainer):
    family = "trees"

    @staticmethod
    def tune(sample: Sample) -> Tuning:
        """A quarter of the answers choose the shape of the trees and their number, and calibrate them."""
        sample = sample[sample.spread(TREES.tuning_answers)]
        text_tuning = kernel.tune(sample, with_table=False) if _has_content(sample) else {}
        best = _defaults(sample) | {"text": text_tuning}
        max_rounds = _defaults(sample)["rounds"]
        is_held_out = (np.arange(len(sample)) % 4 == 3) & ~sample.is_old
        if not is_held_out.any():
            return best
        rows, lowest = _features(sample, text_tuning)[0], np.inf
        learned, held_out = np.flatnonzero(~is_held_out), np.flatnonzero(is_held_out)
        for shape in _SHAPES:
            booster = _boost(rows[learned], sample[learned], shape, max_rounds)
            for rounds in {ceil(max_rounds / part) for part in (8, 4, 2, 1)}:
                scores = _scores(booster, rows[held_out], rounds)
                factor, losses = calibrate(scores, sample.labels[held_out], 1.0)
                if (loss := float(losses.sum())) < lowest:
                    best, lowest = best | {"shape": shape, "rounds": rounds, "factor": factor}, loss
        return best

    @staticmethod
    def fit(sample: Sample, tuning: Tuning, stream: Stream) -> Predictor:
        tuning = _defaults(sample) | tuning
        rows, encoder, text = _features(sample, tuning["text"])
        booster = _boost(rows, sample, tuning["shape"], tuning["rounds"])
        predictor = TreesPredictor(booster, tuning["factor"], encoder, text)
        if not kernel.reads_encoder(sample.views, tuning["text"]):
            return predictor
        plain = tuning | {"text": tuning["text"] | kernel.WITHOUT_ENCODER}
        return sparing_encoder(
            predictor, partial(TreesTrainer.fit, sample, plain, stream), stream, sample.coding
        )

    @staticmethod
    def load(settings: ModelSettings, parts: Parts) -> Predictor:
        return Screened.load(partial(TreesPredictor.load, settings), settings.coding, parts)


def _has_content(sample: Sample) -> bool:
    """The kernel reads images as it does text."""
    return bool(sample.views.ngrams.nnz) or sample.views.has_images


def _defaults(sample: Sample) -> Tuning:
    rounds = min(TREES.max_rounds, ceil(TREES.max_trees / sample.label_count))
    return {"text": {}, "shape": "random", "rounds": rounds, "factor": 1.0}


def _features(sample: Sample, text_tuning: Tuning) -> tuple[Singles, ColumnEncoder, Predictor]:
    """An answer's text is scored as if the kernel had not learned it, or the trees would trust it too far."""
    encoder, scores = (
        ColumnEncoder.fit(sample.views.table, sample.labels),
        np.zeros((len(sample), sample.label_count)),
    )
    text: Predictor = Untrained(sample.coding)
    if _has_content(sample) or sample.lessons:
        text, _, _, support, held_out, _ = kernel.fit(
            sample, text_tuning, with_table=False, newest=len(sample)
        )
        scores = text.logits(sample.views) if len(support) < len(sample) else held_out
        scores[support] = held_out
    return _rows(encoder.encode(sample.views.table), scores, sample.is_old), encoder, text


def _rows(columns: Singles, text_logits: Floats, is_old: NDArray[np.bool_]) -> Singles:
    """Trees that know which answers came before a drift can tell where it has changed the labels."""
    text = text_logits - np.logaddexp.reduce(text_logits, axis=1, keepdims=True)
    return np.hstack([columns, is_old[:, None], text], dtype=np.float32)


def _start(rows: Singles, label_count: int) -> Singles:
    """The trees correct the text's scores. For two labels LightGBM has one score."""
    return rows[:, -label_count:] if label_count > 2 else rows[:, -1] - rows[:, -2]


def _boost(rows: Singles, sample: Sample, shape: str, rounds: int) -> lightgbm.Booster:
    many = {"objective": "multiclass", "num_class": sample.label_count}
    settings = _ALWAYS | _SHAPES[shape] | (many if sample.label_count > 2 else {"objective": "binary"})
    is_narrow = rows.shape[1] < 2 * TREES.columns_per_tree
    settings |= {
        "force_row_wise" if is_narrow else "force_col_wise": True,  # the same trees, sooner
        "learning_rate": TREES.learning_rate,
        "feature_fraction": min(1.0, TREES.columns_per_tree / rows.shape[1]),
        "max_bin": 255 if is_narrow else 15,
        "max_delta_step": 4.0,
        "min_data_in_bin": 1,
        "feature_pre_filter": False,
    }
    data = lightgbm.Dataset(rows, sample.labels, init_score=_start(rows, sample.label_count))
    return lightgbm.train(settings, data, rounds)


def _scores(booster: lightgbm.Booster, rows: Singles, rounds: int | None = None) -> Floats:
    scores = _start(rows, max(2, booster.num_model_per_iteration())).astype(np.float64)
    if len(rows):
        scores += np.asarray(booster.predict(rows, num_iteration=rounds, raw_score=True, num_threads=1))
    return scores if scores.ndim == 2 else np.column_stack([np.zeros(len(scores)), scores])
