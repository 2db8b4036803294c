import numpy as np
import pytest

from epical.events.settings import InputSettings
from epical.features.encoders import FieldEncoder
from epical.features.ngrams import ngrams
from epical.features.reader import EventReader
from epical.label_space import OneHot
from epical.label_space.coding import margins
from epical.models.boundary import History, ModelSettings, Stream, TrainingExample
from epical.models.kernel.screen import settling_level
from epical.models.kernel.trainer import KernelTrainer
from epical.models.sample import Sample
from epical.parameters import LONG_STREAM, SCREEN
from tests.features.test_encoders import Lengths
from tests.models.test_families import examples_of, labelled, same_scores, views_of
from tests.support.core import requests

SETTINGS = ModelSettings(OneHot(2))
LONG = Stream(LONG_STREAM.events + 1)


def fitted(examples, stream):
    return KernelTrainer(SETTINGS).prepare_fit(History(examples, 0, stream))()


def mixed(count, seed):
    """Every fifth is as much of one topic as of another."""
    events = zip(requests(count, seed), requests(count, seed + 1), strict=True)
    return [
        own | {"text": f"{own['text']} {other['text']}"} if row % 5 == 0 else own
        for row, (own, other) in enumerate(events)
    ]


@pytest.fixture(scope="module")
def examples():
    return examples_of(*labelled(400))


def test_the_sure_events_are_spared_the_dear_views_and_the_others_get_the_dear_scores(examples):
    screened, plain = (fitted(examples, stream).predictor for stream in (LONG, Stream()))
    views = views_of(mixed(500, 7))
    logits = screened.logits(views)
    dear_rows = [row for row in range(500) if ngrams in views.keep(row).rows]
    assert 10 < len(dear_rows) < 150
    expected = plain.logits(views)
    assert np.array_equal(logits[dear_rows], expected[dear_rows])
    assert np.array_equal(logits.argmax(axis=1), expected.argmax(axis=1))
    assert np.delete(margins(logits), dear_rows).min() > SCREEN.min_level


def test_its_scores_do_not_depend_on_the_batch_or_on_a_restore(examples):
    trainer, events = fitted(examples, LONG), mixed(60, 3)
    whole = trainer.predictor.score(views_of(events))
    singly = [trainer.predictor.score(views_of([event])) for event in events]
    assert same_scores(whole, map(np.concatenate, zip(*singly, strict=True)))
    assert same_scores(whole, KernelTrainer(SETTINGS, trainer.parts()).predictor.score(views_of(events)))


def test_a_settled_event_keeps_its_novelty(examples):
    views = views_of(
        [{"text": "cards0 cards1 cards0 " + extra} for extra in ("word1", "the volcano erupted")]
    )
    screened, plain = (fitted(examples, stream).predictor.score(views) for stream in (LONG, Stream()))
    assert np.array_equal(screened.novelties, plain.novelties)
    assert screened.novelties[1] > screened.novelties[0]


def test_the_dear_model_chooses_the_questions_however_high_the_threshold(examples):
    views, plain = views_of(mixed(200, 5)), fitted(examples, Stream()).predictor
    strict = fitted(examples, LONG._replace(asked_margin=50.0)).predictor
    assert np.array_equal(strict.logits(views), plain.logits(views))


def test_events_with_columns_are_never_screened():
    events = [event | {"amount": row % 7} for row, event in enumerate(requests(400))]
    examples = examples_of(views_of(events), [int(event["truth"] == "money") for event in events])
    assert not any(name.startswith("screen") for name in fitted(examples, LONG).parts())


def test_on_a_long_input_the_encoder_reads_only_what_the_model_without_it_is_unsure_of():
    encoder = Lengths()
    reader = EventReader(InputSettings(text=["text"]), ["truth", "group"], [FieldEncoder(encoder, ["text"])])
    views, labels = labelled(300)
    sample = Sample.of(History(examples_of(reader.views(views.events), labels)), OneHot(2))

    def encoded(events, seed):
        predictor, before = KernelTrainer.fit(sample, {}, Stream(events)), len(encoder.read)
        predictor.logits(reader.views(views_of(mixed(300, seed)).events))
        return len(encoder.read) - before

    assert encoded(LONG_STREAM.events, 10) == 300
    assert 0 < encoded(10**7, 20) < encoded(LONG.events, 30) < 200


def test_the_level_rises_past_all_but_a_few_disputes():
    cheap = np.column_stack([np.arange(1.0, 11.0), np.zeros(10)])
    dear = cheap.copy()
    assert settling_level(dear, cheap, 0.0, OneHot(2)) == SCREEN.min_level
    assert settling_level(dear, cheap, 3.0, OneHot(2)) == 3 + SCREEN.headroom
    dear[[4, 5, 8, 9], 0] = -1, -1, -3, -3
    assert settling_level(dear, cheap, 0.0, OneHot(2)) == 6


@pytest.mark.parametrize(
    ("stream", "probability", "is_due"),
    [
        (LONG, 0.015, False),
        (LONG, 1.0, True),
        (LONG._replace(is_calm=False), 0.015, True),
        (Stream(), 0.015, True),
    ],
)
def test_only_the_calm_audits_of_a_long_stream_bring_no_fit_on(examples, stream, probability, is_due):
    trainer = fitted(examples[:100], stream)
    more = [TrainingExample(each.event, each.label, probability) for each in examples[100:130]]
    history = History(examples[:100] + more, 0, stream)
    for place in range(100, 130):
        trainer.observe(history, place)
    assert trainer.wants_fit(history) == is_due
