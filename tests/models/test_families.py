"""The checks that every model family must pass: alone, in one process, and under scorers."""

import json

import numpy as np
import pytest

from epical.engine.messages import FittedModel
from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.features.build import build_reader
from epical.label_space import OneHot
from epical.models.boundary import History, ModelSettings, TrainingExample
from epical.models.registry import FAMILIES, trainer_class
from epical.task.file import load_task
from oracle_adapters import Answer
from tests.support.core import HUMAN, TOPICS, Driver, requests
from tests.support.scale_out import Cluster
from tests.support.tickets import ticket_lines, write_task

READER = build_reader(InputSettings(text=["text"], ignore=["truth", "group"]))
LABELS = ["money", "other", "music"]


@pytest.fixture(params=[*FAMILIES, "centroid"])
def family(request, monkeypatch):
    monkeypatch.setitem(FAMILIES, "centroid", "tests.models.centroid:CentroidTrainer")
    return request.param


def views_of(events):
    return READER.read([Message(json.dumps(event).encode(), "row") for event in events]).views


def labelled(count, seed=0, label_count=2):
    events = requests(count, seed, TOPICS | ({"music": "music"} if label_count > 2 else {}))
    return views_of(events), [LABELS.index(event["truth"]) for event in events]


def examples_of(views, labels):
    return [TrainingExample(views.keep(row), label) for row, label in enumerate(labels)]


def taught(trainer, examples, first=0):
    """As the core does it."""
    for place in range(first, len(examples)):
        history = History(examples[: place + 1])
        trainer.observe(history, place)
        if trainer.wants_fit(history):
            trainer = trainer.prepare_fit(history)()
    return trainer


def new_trainer(family, label_count=2):
    return trainer_class(family)(ModelSettings(OneHot(label_count), replay=3))


def same_scores(first, second):
    return all(np.array_equal(mine, theirs) for mine, theirs in zip(first, second, strict=True))


@pytest.mark.parametrize("label_count", [2, 3])
def test_it_learns_and_its_chances_add_up(family, label_count):
    predictor = taught(
        new_trainer(family, label_count), examples_of(*labelled(150, 0, label_count))
    ).predictor
    views, labels = labelled(200, 1, label_count)
    probabilities, reverting_weights, sensitivities, *_ = predictor.score(views)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert probabilities.argmax(axis=1).tolist() == predictor.predict(views).tolist()
    assert np.mean(predictor.predict(views) == labels) > 0.9
    assert (reverting_weights >= 0).all()
    assert (sensitivities > 0).all()


@pytest.mark.parametrize("labels", [[], [0], [1] * 30, [0, 1]])
def test_it_scores_odd_events_after_too_few_answers(family, labels):
    history = History(examples_of(labelled(30)[0], labels))
    predictor = new_trainer(family).prepare_fit(history)().predictor
    odd = views_of(
        [{}, {"text": ""}, {"text": "退款 🙂"}, {"size": 1e300}, {"a": [1, None], "b": {"c": "d"}}]
    )
    assert all(np.isfinite(each).all() and len(each) == 5 for each in predictor.score(odd))


def test_a_score_does_not_depend_on_the_batch(family):
    predictor, (views, _) = taught(new_trainer(family), examples_of(*labelled(80))).predictor, labelled(40, 1)
    alone = [predictor.score(READER.views([event])) for event in views.events]
    assert same_scores(predictor.score(views), map(np.concatenate, zip(*alone, strict=True)))


def test_a_predictor_does_not_change_when_its_trainer_goes_on(family):
    examples, (views, _) = examples_of(*labelled(120)), labelled(40, 1)
    trainer = taught(new_trainer(family), examples[:60])
    held = trainer.predictor
    before = held.score(views)
    later = taught(trainer, examples, 60).predictor
    assert same_scores(held.score(views), before)
    assert not same_scores(later.score(views), before)


def test_scoring_teaches_nothing(family):
    examples, (views, _) = examples_of(*labelled(120)), labelled(40, 1)
    quiet, busy = (taught(new_trainer(family), examples[:60]) for _ in range(2))
    busy.predictor.score(views)
    assert taught(busy, examples, 60).parts() == taught(quiet, examples, 60).parts()


def test_a_restored_trainer_goes_on_exactly_and_a_scorer_gets_the_same_predictor(family):
    examples, (views, _) = examples_of(*labelled(120)), labelled(40, 1)
    original = taught(new_trainer(family), examples[:50])
    original.parts()
    original = taught(original, examples[:70], 50)
    restored = type(original)(original.settings, original.parts())
    original, restored = (taught(trainer, examples, 70).predictor for trainer in (original, restored))
    sent = trainer_class(family).load_predictor(ModelSettings(OneHot(2)), original.parts())
    assert same_scores(original.score(views), restored.score(views))
    assert same_scores(original.score(views), sent.score(views))


def test_a_fit_keeps_nothing_of_an_example_that_has_left_the_history(family):
    examples, secret = examples_of(*labelled(60)), views_of([{"text": "zebra quartz"}])
    trainer = taught(new_trainer(family), [*examples[:30], *examples_of(secret, [0]), *examples[30:]])
    before = trainer.predictor.score(secret)
    after = trainer.prepare_fit(History(examples))().predictor
    assert before.probabilities[0, 0] > after.score(secret).probabilities[0, 0]
    never = taught(new_trainer(family), examples).prepare_fit(History(examples))().predictor
    assert same_scores(after.score(secret), never.score(secret))


def test_it_keeps_the_target_in_one_process_across_restores(family):
    whole, broken = (Driver(learner={"model": family, "target_error": 0.05}) for _ in range(2))
    events = requests(900)
    whole.feed(events)
    for first in range(0, len(events), 230):
        broken.feed(events[first : first + 230]).restart()
    assert whole.records == broken.records
    assert len(whole.having("imputed")) > 500
    assert whole.imputed_error() <= 0.05


def test_the_stream_goes_on_while_a_fit_runs_elsewhere(family):
    driver = Driver(HUMAN, learner={"model": family}, fits_at_once=False).feed(requests(200))
    first, *others = driver.engine.open_queries()
    wrong = "other" if driver.truth[first.event_id] == "money" else "money"
    steps = [
        driver.step(Answer(first.id, wrong)),
        driver.step(Answer(first.id, driver.truth[first.event_id])),
    ]
    steps += [driver.step(Answer(query.id, driver.truth[query.event_id])) for query in others[:80]]
    (job,) = [effects.fit for effects in steps if effects.fit]
    assert driver.status.fitting
    while job:
        job = driver.step(FittedModel(job())).fit
    assert not driver.status.fitting
    assert (
        driver.chances("cards0 cards1 loans0")["money"] > 0.5 < driver.chances("music0 cars0 cars1")["other"]
    )


def test_it_runs_under_scorers(family, tmp_path):
    task = load_task(write_task(tmp_path, learner=f'model = "{family}"\ntarget_error = 0.2'))
    lines = ticket_lines(1200)
    truth = {event["id"]: event["truth"] for event in map(json.loads, lines)}
    first_records = [each[0] for each in Cluster(task).run(lines).history().values()]
    imputed = [
        record["label"] == truth[record["id"]] for record in first_records if record["source"] == "imputed"
    ]
    assert len(imputed) > 300
    assert np.mean(imputed) >= 0.8
