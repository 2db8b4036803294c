"""What the kernel, the trees and the choice among them can learn, on data that is made here."""

import json
import subprocess
import sys
from datetime import date, timedelta
from random import Random

import numpy as np
import pytest

from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.features.build import build_reader
from epical.label_space import OneHot
from epical.models import auto, boundary, sample
from epical.models.boundary import History, ModelSettings, TrainingExample
from epical.models.columns import ColumnEncoder
from epical.models.guard import Guard, abstention_margins
from epical.models.kernel import trainer as kernel
from epical.models.registry import trainer_class
from epical.randomness import RandomStream

READER = build_reader(InputSettings(text=["text"]))
BOTH = pytest.mark.parametrize("family", ["kernel", "trees"])


def views_of(events):
    return READER.read([Message(json.dumps(event).encode(), "row") for event in events]).views


def drawn(make, count, seed=0):
    """`make(random)` gives an event and its label."""
    random = Random(seed)
    events, labels = zip(*(make(random) for _ in range(count)), strict=True)
    views = views_of(events)
    return [TrainingExample(views.keep(row), int(label)) for row, label in enumerate(labels)]


def fitted(family, examples, drift_start=0):
    return trainer_class(family)(ModelSettings(OneHot(2), replay=6)).prepare_fit(
        History(examples, drift_start)
    )()


def accuracy(trainer, make):
    random = Random(99)
    events, labels = zip(*(make(random) for _ in range(400)), strict=True)
    return np.mean(trainer.predictor.predict(views_of(events)) == labels)


def readings(show=lambda value, random: value):
    def make(random):
        left, right = random.gauss(0, 1), random.gauss(0, 1)
        return {"left": show(left, random), "right": right}, left + right > 0

    return make


MESSES = {
    "offset": lambda value, random: 1.7e12 + value,
    "tiny": lambda value, random: value * 1e-15,
    "long tail": lambda value, random: 100 ** (value + 3),
    "glitches": lambda value, random: 9.99e99 if random.random() < 0.02 else value,
    "gaps": lambda value, random: None if random.random() < 0.05 else 70 + value,
    "quoted": lambda value, random: f"{value:.4f}",
    "dates": lambda value, random: str(date(2020, 1, 1) + timedelta(300 * value)),
}


@BOTH
@pytest.mark.parametrize("mess", MESSES)
def test_numbers_are_learned_as_they_come(family, mess):
    make = readings(MESSES[mess])
    assert accuracy(fitted(family, drawn(make, 250)), make) > 0.9


def confidence(trainer, *events):
    return trainer.predictor.score(views_of(events)).probabilities.max(axis=1)


def test_the_kernel_is_no_surer_of_events_with_a_gap_than_it_is_right():
    def make(random):
        event, label = readings()(random)
        return event | ({"right": None} if random.random() < 0.1 else {}), label

    trainer = fitted("kernel", drawn(make, 400))
    whole, with_gap = confidence(trainer, {"left": 0.6, "right": 0}, {"left": 0.6})
    assert whole > 0.97
    assert with_gap < 0.9  # it is right for 73% of such events


@pytest.mark.parametrize(
    ("usual", "strange"),
    [
        (lambda label: {"size": 5 * label}, {"weight": 5}),
        (lambda label: {"shop": "ab"[label]}, {"shop": "z"}),
        (lambda label: {"text": ["refund my card", "login fails"][label]}, {"text": "ошибка входа"}),
    ],
)
def test_the_kernel_is_unsure_of_an_event_that_is_like_no_answer(usual, strange):
    def make(random):
        return usual(label := random.random() < 0.2), label

    trainer = fitted("kernel", drawn(make, 150))
    assert confidence(trainer, usual(0), strange).tolist() == pytest.approx([1, 0.5], abs=0.05)


def test_codes_count_as_categories_and_counts_do_not():
    wanted = set(Random(1).sample(range(40), 20))

    def make(random):
        code = random.randrange(40)
        return {"shop": 1000 + code, "size": random.random()}, code in wanted

    assert accuracy(fitted("kernel", drawn(make, 300)), make) > 0.97
    ages = np.arange(400) % 40
    table = views_of([{"age": age} for age in ages.tolist()]).table
    assert not len(ColumnEncoder.fit(table, (ages > 17).astype(int)).codes)


def test_an_absent_member_of_a_sparse_object_is_zero_and_an_absent_field_is_a_gap():
    random = Random(0)
    events = [
        {"counts": {str(word): random.randint(1, 9) for word in random.sample(range(50), 5)}}
        | ({"heat": 70 + random.random()} if number % 4 else {})
        for number in range(200)
    ]
    encoder = ColumnEncoder.fit(views_of(events).table, np.arange(200) % 2)
    assert (len(encoder.names), len(encoder.with_gaps), np.count_nonzero(encoder.centres)) == (51, 1, 1)


def test_the_kernel_finds_the_columns_that_matter():
    def make(random):
        cells = {f"c{number}": random.gauss(0, 1) for number in range(25)}
        return cells, cells["c0"] * cells["c1"] > 0

    assert accuracy(fitted("kernel", drawn(make, 600)), make) > 0.8


SCRIPTS = {
    "Chinese": (0x4E00, 300, 2, ""),
    "Thai": (0x0E01, 40, 5, ""),
    "Russian": (0x0430, 32, 5, " "),
    "Arabic": (0x0627, 20, 5, " "),
    "Korean": (0xAC00, 300, 2, " "),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_stem_is_recognised_in_any_script_and_with_any_ending(script):
    first, letters, length, space = SCRIPTS[script]

    def word(random, size):
        return "".join(chr(first + random.randrange(letters)) for _ in range(size))

    stems = [word(Random(number), length) for number in range(20)]

    def make(random):
        number = random.randrange(20)
        words = [word(random, length), stems[number] + word(random, 2), word(random, length)]
        return {"text": space.join(words)}, number % 2

    assert accuracy(fitted("kernel", drawn(make, 200)), make) > 0.95


def test_the_kernel_and_the_guard_know_words_that_no_answer_has():
    known = views_of({"text": text} for text in ["dog", "horse", "cat", "piano", "violin", "guitar"])
    kept, unknown = list(map(known.keep, range(6))), views_of([{"text": "puppy"}, {"text": "orchestra"}])
    trainer = fitted("kernel", [TrainingExample(event, row // 3) for row, event in enumerate(kept)])
    assert trainer.predictor.predict(unknown).tolist() == [0, 1]
    guard = Guard.fit(kept[:3], kept[3:], RandomStream(0, 0), with_static=True)
    puppy, orchestra = margins = abstention_margins(guard.predictor, unknown)
    assert puppy > 0 > orchestra
    for restored in (Guard(guard.parts()).predictor, Guard.load_predictor(guard.predictor.parts())):
        assert abstention_margins(restored, unknown).tolist() == margins.tolist()


@BOTH
def test_an_event_with_text_and_columns_is_judged_by_both(family):
    def make(random):
        subject, amount = random.choice(["refund", "weather"]), random.uniform(0, 1000)
        return {"text": f"about {subject} {random.randrange(99)}", "amount": amount}, (
            subject == "refund" and amount > 300
        )

    assert accuracy(fitted(family, drawn(make, 200)), make) > 0.95


@BOTH
def test_a_fifth_of_wrong_answers_does_not_wreck_it(family):
    random = Random(1)
    noisy = [each._replace(label=each.label ^ (random.random() < 0.2)) for each in drawn(readings(), 600)]
    assert accuracy(fitted(family, noisy), readings()) > 0.9


@BOTH
def test_old_answers_give_way_after_a_drift(family):
    old = [each._replace(label=1 - each.label) for each in drawn(readings(), 500)]
    assert accuracy(fitted(family, old + drawn(readings(), 100, 1), drift_start=500), readings()) > 0.88


def test_with_too_many_answers_the_kernel_keeps_those_near_the_boundary(monkeypatch):
    few = kernel.KERNEL._replace(max_support=200, pilot=60, newest_support=10, support_per_label=5)
    monkeypatch.setattr(kernel, "KERNEL", few)
    examples = drawn(readings(), 1500)
    rows = kernel.fit(sample.Sample.of(History(examples), OneHot(2)), kernel.DEFAULTS, with_table=True).rows
    kept = [json.loads(examples[row].event.event.payload) for row in rows]
    assert len(kept) == 200
    assert np.median([abs(event["left"] + event["right"]) for event in kept]) < 0.4  # of all: 0.95


def test_a_sample_is_bounded_and_reaches_back_to_the_first_answers(monkeypatch):
    monkeypatch.setattr(sample, "BATCH", sample.BATCH._replace(max_answers=100))
    examples = drawn(readings(), 1000)
    events = sample.Sample.of(History(examples), OneHot(2)).views.events
    assert 75 <= len(events) <= 100
    assert [events[0], *events[-50:]] == [each.event.event for each in (examples[0], *examples[-50:])]


def test_a_sample_thins_only_the_large_events_whose_views_are_large(monkeypatch):
    monkeypatch.setattr(sample, "MEMORY", sample.MEMORY._replace(sample_view_bytes=500_000))
    small = drawn(readings(), 50)
    wide = drawn(lambda random: ({"values": [random.random() for _ in range(1000)]}, 0), 100)
    long = drawn(lambda random: ({"text": "word " * 4000}, 0), 100)
    taken = sample.Sample.of(History(small + wide), OneHot(2)).views
    assert 250_000 < 12 * taken.table.nnz < 500_000
    assert [*taken.events[:51], taken.events[-1]] == [
        each.event.event for each in (*small, wide[0], wide[-1])
    ]
    assert len(sample.Sample.of(History(small + long), OneHot(2))) == 150


@pytest.mark.parametrize(("room", "taken"), [(100, range(75, 101)), (1, range(12, 17))])
def test_a_sample_takes_the_events_that_fit_in_memory_but_always_a_few(monkeypatch, room, taken):
    examples = drawn(lambda random: ({"text": "word " * 100}, 0), 400)
    limit = room * examples[0].event.size()
    monkeypatch.setattr(sample, "MEMORY", sample.MEMORY._replace(sample_event_bytes=limit))
    assert len(sample.Sample.of(History(examples), OneHot(2))) in taken


def test_of_large_answers_only_the_newest_are_read_for_a_comparison(monkeypatch):
    examples = drawn(lambda random: ({"text": "word " * 100}, 0), 40)
    limit = 10 * examples[0].event.size()
    monkeypatch.setattr(boundary, "MEMORY", boundary.MEMORY._replace(examples_bytes=limit))
    assert History(examples).newest_events(30) == [each.event for each in examples[-10:]]


def rules(random):
    cells = {f"c{number}": random.gauss(0, 1) for number in range(6)}
    return cells, 0.2 < abs(cells["c0"]) < 0.5 or abs(cells["c0"]) > 1


def disc(random):
    cells = {f"c{number}": random.gauss(0, 1) for number in range(6)}
    return cells, sum(cells.values()) > 0


def test_the_choice_follows_the_answers_and_changes_its_mind():
    examples = drawn(rules, 400)
    trainer = fitted("auto", examples)
    assert trainer.family == min(trainer.comparison(), key=trainer.comparison().get) == "trees"
    assert set(trainer.comparison()) == {"kernel", "trees", "linear"}
    restored = type(trainer)(trainer.settings, trainer.parts())
    assert (restored.family, restored.comparison()) == ("trees", trainer.comparison())
    drifted = History(examples + drawn(disc, 300), 400)
    assert restored.wants_fit(drifted)
    later = restored.prepare_fit(drifted)()
    assert later.family != "trees" == restored.family
    assert accuracy(later, disc) > 0.9


def test_the_linear_family_can_be_chosen_restored_and_sent_to_scorers(monkeypatch):
    monkeypatch.setattr(auto.AutoTrainer, "_candidates", lambda *_: ["linear"])
    monkeypatch.setattr(auto, "BATCH", auto.BATCH._replace(standard_errors=-99))
    monkeypatch.setattr(kernel, "DEFAULTS", kernel.DEFAULTS | {"ridge": 1e6})
    monkeypatch.setattr(kernel, "KERNEL", kernel.KERNEL._replace(ridges=()))
    examples, views = drawn(disc, 101), views_of([disc(Random(5))[0]])
    trainer = fitted("auto", examples[:100])
    assert trainer.family == "linear"
    restored = type(trainer)(trainer.settings, trainer.parts())
    assert all(each.observe(History(examples), 100) for each in (trainer, restored))
    sent = trainer.load_predictor(trainer.settings, trainer.predictor.parts())
    weights = {
        each.score(views).reverting_weights[0] for each in (trainer.predictor, restored.predictor, sent)
    }
    assert len(weights) == 1


@pytest.mark.slow
def test_the_linear_family_loads_no_library_of_the_others():
    program = """
import sys
from tests.support.core import Driver, requests
Driver(learner={"model": "linear"}).feed(requests(300))
print(*{"lightgbm", "tokenizers", "safetensors", "scipy.optimize"} & set(sys.modules))
"""
    assert not subprocess.check_output([sys.executable, "-c", program], text=True).strip()
