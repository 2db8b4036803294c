"""Fits the kernel: chooses its terms and their weights, and the answers that it rests on."""

from collections.abc import Container, Iterable
from functools import cache, partial
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from epical.arrays import Floats, Indices, Mask, Singles
from epical.features.views import Views
from epical.label_space import Coding, number_array
from epical.label_space.coding import margins
from epical.models.batch import BatchTrainer, Tuning
from epical.models.boundary import History, Lessons, ModelSettings, Parts, Predictor, Stream
from epical.models.calibration import calibrate, label_losses, significance
from epical.models.columns import ColumnEncoder
from epical.models.kernel.link import Link, Linked
from epical.models.kernel.metric import MetricKind, learn_metric
from epical.models.kernel.predictor import TERMS, KernelPredictor, rows_with_gaps
from epical.models.kernel.ridge import NO_OPINIONS, Solution, solve
from epical.models.kernel.screen import Screened, settling_level, sparing_encoder
from epical.models.kernel.teacher import ByContent, Taught, Teacher, digests_of, opinions_of, text_digests
from epical.models.neighbours import Neighbours, Unlabelled
from epical.models.sample import Sample
from epical.models.terms import (
    Direction,
    Images,
    Ngrams,
    Points,
    Static,
    Table,
    Term,
    Transformer,
    Words,
    project,
)
from epical.parameters import BATCH, KERNEL, LONG_STREAM

DEFAULTS: Tuning = {
    "ridge": KERNEL.ridges[0],
    "carry_over": KERNEL.carry_overs[0],
    "hint_ridge": KERNEL.hint_ridges[0],
    "kin_share": KERNEL.kin_shares[0],
    "metric": "plain",
} | dict.fromkeys(TERMS, KERNEL.term_factors[0])
WITHOUT_ENCODER: Tuning = {"transformer": 0.0}


class Fit(NamedTuple):
    predictor: Predictor
    kernel: KernelPredictor
    """The same without its teachers."""
    support: Sample
    """The answers that it rests on."""
    rows: Indices
    """The places of their newest in the whole sample,"""
    held_out: Floats
    """and the logits that each would have if it were left out."""
    scores: Floats
    """The same before any link."""


class KernelTrainer(BatchTrainer):
    family = "kernel"

    @staticmethod
    def tune(sample: Sample) -> Tuning:
        return tune(sample, with_table=True)

    @staticmethod
    def fit(sample: Sample, tuning: Tuning, stream: Stream) -> Predictor:
        dear = fit(sample, tuning, with_table=True)
        if reads_encoder(sample.views, tuning):
            plain = partial(KernelTrainer.fit, sample, tuning | WITHOUT_ENCODER, stream)
            return sparing_encoder(dear.predictor, plain, stream, sample.coding)
        return (
            _screened(dear, DEFAULTS | tuning, stream)
            if _wants_screen(dear, stream.events)
            else dear.predictor
        )

    @staticmethod
    def load(settings: ModelSettings, parts: Parts) -> Predictor:
        def load_one(own: Parts) -> Predictor:
            return Linked.load(Taught.load(settings.coding, own), settings.coding, own)

        return Screened.load(load_one, settings.coding, parts)


def fit(sample: Sample, tuning: Tuning, *, with_table: bool, newest: int = KERNEL.pilot) -> Fit:
    """It is calibrated on so many of the newest answers."""
    tuning = DEFAULTS | tuning
    support = _support(sample, tuning, with_table)
    sample = sample[support]
    taught, newest = sample.after_hints(), min(newest, len(sample))
    terms = _content_terms(taught.views, tuning)
    if with_table and (encoder := ColumnEncoder.fit(sample.views.table, sample.labels)).width:
        rows, pilot = encoder.encode(taught.views.table), sample.spread(KERNEL.pilot)
        metric = learn_metric(tuning["metric"], rows[-len(sample) :][pilot], sample[pilot], tuning["ridge"])
        terms["table"] = Table(encoder, metric, Points.of(project(rows, metric)))
    terms |= _neighbours(taught, terms, tuning)
    weights = _weights(terms, tuning, sample.unlabelled)
    grams = (term.gram() for term in terms.values())
    teachers = _teachers(sample, tuning)
    opinions = opinions_of(teachers, taught.views)
    coefficients, held_out, worths = _solve(grams, weights, taught, len(sample), tuning, newest, opinions)
    is_new, has_gaps = (
        np.where(sample.is_old[-newest:], 0.0, 1.0),
        rows_with_gaps(terms, sample.views)[-newest:],
    )
    factor, gap_factor = _factors(held_out, sample, is_new, has_gaps)
    kernel = KernelPredictor(terms, weights, np.ascontiguousarray(factor * coefficients), gap_factor)
    regression = Taught(kernel, teachers, factor * worths) if teachers else kernel
    predictor, logits = _linked(regression, factor * held_out, sample, is_new)
    return Fit(predictor, kernel, sample, support[-newest:], logits, factor * held_out)


def _factors(held_out: Floats, sample: Sample, weights: Floats, has_gaps: Mask) -> tuple[float, float]:
    """From scores to log-odds. A gap can hide what decides the label, so events with one have their own."""
    if not sample.coding.is_single:  # a link follows
        return KERNEL.usual_factor, 1.0
    labels = sample.labels[-len(held_out) :]
    factor = calibrate(held_out, labels, KERNEL.usual_factor, weights * ~has_gaps).factor
    return factor, calibrate(factor * held_out, labels, KERNEL.usual_gap_factor, weights * has_gaps).factor


def _linked(
    regression: Taught | KernelPredictor, held_out: Floats, sample: Sample, weights: Floats
) -> tuple[Predictor, Floats]:
    """With the link that tags and questions need, and the held-out scores after that link."""
    if sample.coding.is_single:
        return regression, held_out
    link = Link.fit(sample.coding, held_out, sample.marks[-len(held_out) :], weights)
    return Linked(regression, link), link.logits(held_out)


def _losses(held_out: Floats, sample: Sample, weights: Floats) -> Floats:
    scores = KERNEL.usual_factor * held_out
    return label_losses(
        Link.fit(sample.coding, scores, sample.marks, weights).logits(scores), sample.labels, sample.coding
    )


def _teachers(sample: Sample, tuning: Tuning) -> list[Teacher]:
    """They read the encoder only if their pupil does."""
    own = WITHOUT_ENCODER if not tuning["transformer"] else {}
    for lessons in sample.lessons:
        if (key := (Teacher, *own)) not in lessons.made:
            lessons.made[key] = _teacher(lessons, sample.coding, own)
    return [lessons.made[Teacher, *own] for lessons in sample.lessons]


def _teacher(lessons: Lessons, coding: Coding, fixed: Tuning) -> Teacher:
    examples = lessons.read()
    sample = Sample.of(History(examples), coding)
    sample = sample[sample.spread(KERNEL.max_support)]
    found = fit(sample, tune(sample, with_table=True) | fixed, with_table=True, newest=len(sample))
    held_out = ByContent(digests_of(found.support.views), found.scores.astype(np.float16))
    views = Views.stack([each.event for each in examples])
    digests = np.append(digests_of(views), text_digests(views))
    labels = np.packbits(coding.marks(number_array([each.label for each in examples] * 2)), axis=1)
    own = slice(len(labels) * lessons.are_old_labels)
    return Teacher(found.kernel, held_out, ByContent(digests[own], labels[own]), coding)


def _solve(
    grams: Iterable[Singles],
    weights: Floats,
    taught: Sample,
    answers: int,
    tuning: Tuning,
    newest: int,
    opinions: Singles = NO_OPINIONS,
) -> Solution:
    """The rows before so many `answers` are hints. Nothing speaks against that of a label with no answer."""
    hinted, answered = np.split(taught.marks, [len(taught) - answers])
    of_hints = np.where(
        (hinted & answered.any(axis=0)).any(axis=1), tuning["hint_ridge"], DEFAULTS["hint_ridge"]
    )
    ridges = np.append(of_hints, np.full(answers, tuning["ridge"]))
    gram = _weighted_sum(grams, weights, len(taught))
    return solve(gram, taught, ridges, tuning["carry_over"], newest, opinions, tuning["kin_share"])


def _screened(dear: Fit, tuning: Tuning, stream: Stream) -> Screened:
    """The cheap model is a kernel too, of terms that are linear. It is scaled to the dear one's margins."""
    sample, newest = dear.support, len(dear.rows)
    terms = {"words": Words.of(sample.views), "direction": Direction.of(sample.views)}
    weights = np.full(len(terms), 1 / len(terms))
    coefficients, held_out, _ = _solve(
        (term.gram() for term in terms.values()), weights, sample, len(sample), tuning, newest
    )
    is_new = ~sample.is_old[-newest:]
    factor = float(margins(dear.scores[is_new]).mean() / max(margins(held_out[is_new]).mean(), 1e-9))
    kernel = KernelPredictor(terms, weights, np.ascontiguousarray(factor * coefficients), gap_factor=1.0)
    cheap, logits = _linked(kernel, factor * held_out, sample, is_new.astype(np.float64))
    level = settling_level(dear.held_out[is_new], logits[is_new], stream.asked_margin, sample.coding)
    return Screened(dear.predictor, cheap, level, sample.coding)


def _wants_screen(dear: Fit, events: int) -> bool:
    """Not with columns or images: a rule on them could be too rare for a comparison to show its loss."""
    names = dear.kernel.terms.keys()
    return events > LONG_STREAM.events and "ngrams" in names and names.isdisjoint(["table", "images"])


def tune(sample: Sample, *, with_table: bool) -> Tuning:
    """Try one hyperparameter at a time on a part of the answers, by the loss of each when it is left out."""
    sample = sample[sample.spread(KERNEL.pilot)]
    taught = sample.after_hints()
    terms = _content_terms(taught.views, DEFAULTS)
    rows = ColumnEncoder.fit(sample.views.table, sample.labels).encode(taught.views.table)
    names = [*terms, "table"] if with_table and rows.shape[1] else [*terms]
    grams = {name: term.gram() for name, term in (terms | _neighbours(taught, names, DEFAULTS)).items()}
    tried = [*dict.fromkeys([*names, *grams])]
    opinions = opinions_of(_teachers(sample, DEFAULTS), taught.views)
    folds, weights = np.arange(len(sample)) % 2, np.where(sample.is_old, 0.0, 1.0)

    @cache
    def points(kind: MetricKind, fold: int) -> Singles:
        others = np.flatnonzero(folds != fold)
        return project(rows, learn_metric(kind, rows[-len(sample) :][others], sample[others], best["ridge"]))

    def held_out(tuning: Tuning, fold: int) -> Floats:
        own = (
            grams[name].copy() if name in grams else Points.of(points(tuning["metric"], fold)).gram()
            for name in tried
        )
        shares = _weights(tried, tuning, sample.unlabelled)
        return _solve(own, shares, taught, len(sample), tuning, len(sample), opinions).held_out

    def losses(tuning: Tuning) -> Floats:
        scores = held_out(tuning, 0)
        if tuning["metric"] != "plain":  # an answer must not judge a metric that was learned from it
            scores[folds == 1] = held_out(tuning, 1)[folds == 1]
        return _losses(scores, sample, weights)

    choices: dict[str, Iterable[Any]] = {"carry_over": KERNEL.carry_overs if sample.is_old.any() else ()}
    choices |= {"kin_share": () if sample.coding.kinship is None else KERNEL.kin_shares}
    choices |= {"ridge": KERNEL.ridges, "hint_ridge": KERNEL.hint_ridges if sample.hints else ()}
    choices |= dict.fromkeys(names[1:], KERNEL.term_factors)
    if "transformer" in names:
        choices["transformer"] = (*KERNEL.term_factors, 0.0)
    if "table" in names:
        choices["metric"] = (
            ("weighted", "mixed") if rows.shape[1] <= KERNEL.max_mixed_columns else ("weighted",)
        )
    if "neighbours" in grams:
        choices["neighbours"] = KERNEL.neighbour_factors
    best = DEFAULTS
    lowest = losses(best)
    for name, values in choices.items():
        to_beat = lowest
        for trial in [best | {name: value} for value in values if value != best[name]]:
            found = losses(trial)
            if (
                significance(to_beat - found, weights) > BATCH.standard_errors
                and (lowest - found) @ weights > 0
            ):
                best, lowest = trial, found
    return best


def _support(sample: Sample, tuning: Tuning, with_table: bool) -> Indices:
    """With too many answers: an even spread, the newest of each label, and those nearest the boundary.

    A fit on the spread tells which those are. It looks at the margin alone, as choosing mistakes would
    choose the oracle's slips. Audits mostly confirm what the model knows, so they earn no more room than
    the spread and the newest take.
    """
    doubted = int((sample.probabilities == 1).sum())
    wanted = min(KERNEL.max_support + KERNEL.spare_support, KERNEL.wanted_per_label * sample.label_count)
    most = max(KERNEL.max_support, wanted)
    room = min(most, KERNEL.pilot + KERNEL.newest_support + doubted)
    if len(sample) <= room:
        return np.arange(len(sample))
    spread = sample.spread(KERNEL.pilot)
    ranks = sample.coding.margins(
        fit(sample[spread], tuning, with_table=with_table).predictor.logits(sample.views)
    )
    ranks[sample.is_old] = np.inf
    ranks[spread] = ranks[-KERNEL.newest_support :] = -1
    kept = min(KERNEL.support_per_label, ceil(most / sample.label_count))
    for has_label in sample.marks.T:
        ranks[np.flatnonzero(has_label)[-kept:]] = -1
    room = min(most, max(room, int((ranks < 0).sum())))
    newest_first = np.argsort(ranks[::-1], kind="stable")[:room]
    return np.sort(len(sample) - 1 - newest_first)


def reads_encoder(views: Views, tuning: Tuning) -> bool:
    return bool((DEFAULTS | tuning)["transformer"] and views.ngrams.nnz and views.sentence_vectors.shape[1])


def _content_terms(views: Views, tuning: Tuning) -> dict[str, Term]:
    return _text_terms(views, tuning) | ({"images": Images.of(views)} if views.has_images else {})


def _text_terms(views: Views, tuning: Tuning) -> dict[str, Term]:
    if not views.ngrams.nnz:
        return {}
    terms: dict[str, Term] = {"ngrams": Ngrams.of(views), "static": Static.of(views)}
    return terms | ({"transformer": Transformer.of(views)} if reads_encoder(views, tuning) else {})


def _neighbours(sample: Sample, others: Container[str], tuning: Tuning) -> dict[str, Term]:
    """Only beside the term that reads the same view."""
    if not (sample.unlabelled and sample.unlabelled.term in others and tuning["neighbours"]):
        return {}
    return {"neighbours": Neighbours.of(sample.views, sample.unlabelled.neighbourhood)}


def _weights(names: Iterable[str], tuning: Tuning, unlabelled: Unlabelled | None) -> Floats:
    """That of the neighbours is a share of that other term's."""
    weights = {name: tuning[name] * KERNEL.term_weights.get(name, 1) for name in names}
    if unlabelled and "neighbours" in weights:
        weights["neighbours"] *= weights[unlabelled.term]
    return np.asarray(np.array([*weights.values()]) / sum(weights.values()))


def _weighted_sum(grams: Iterable[Singles], weights: Floats, size: int) -> Singles:
    """It overwrites them, to save memory."""
    total = None
    for gram, weight in zip(grams, weights.tolist(), strict=True):
        gram *= weight
        total = gram if total is None else np.add(total, gram, out=total)
    return np.zeros((size, size), np.float32) if total is None else total
