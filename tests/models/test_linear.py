import numpy as np
import pytest
from scipy.sparse import csr_array
from vowpalwabbit import Workspace

from epical.events.event import Message
from epical.events.settings import InputSettings
from epical.features.reader import EventReader
from epical.label_space import OneHot
from epical.label_space.coding import margins
from epical.models.boundary import History, ModelSettings, TrainingExample
from epical.models.linear.regression import Regression, Update
from epical.models.linear.trainer import LinearTrainer
from epical.paper.threshold import mellowness_for, threshold


def examples(count, labels=2, seed=0):
    random = np.random.default_rng(seed)
    made = []
    for _ in range(count):
        label = int(random.integers(labels))
        indices = np.unique([0, *random.integers(1, 200, 8), 200 + label]).astype(np.int32)
        values = (random.integers(1, 64, len(indices)) / 16 * random.choice([-1, 1, 1], len(indices))).astype(
            "f4"
        )
        values[0] = 1
        made.append(Update(indices, values, label))
    return made


def scored(model, probes):
    indices, values, *_ = zip(*probes, strict=True)
    offsets = np.cumsum([0, *map(len, indices)])
    matrix = csr_array((np.concatenate(values), np.concatenate(indices), offsets), (len(probes), 2**18))
    logits = model.weights.logits(matrix)
    return logits, model.weights.sensitivities(matrix, logits)


def as_text(example, labelled=True):
    features = " ".join(
        f"{index}:{value}" for index, value in zip(example.indices, example.values, strict=True)
    )
    return f"{1 - 2 * example.label if labelled else ''} | {features}"


def test_the_reverting_weight_is_vowpal_wabbits_own_confidence(tmp_path):
    taught, probes = examples(300), examples(200, seed=1)
    data, output = tmp_path / "data", tmp_path / "predictions"
    data.write_text("\n".join([*map(as_text, taught), *(as_text(each, labelled=False) for each in probes)]))
    options = f"--quiet --noconstant --loss_function logistic --confidence -d {data} -p {output}"
    Workspace(options).finish()
    predictions, confidences = np.loadtxt(output)[len(taught) :].T

    model = Regression(2)
    model.learn(taught)
    logits, sensitivities = scored(model, probes)

    assert margins(logits) == pytest.approx(np.abs(predictions), abs=1e-4)
    assert margins(logits) / sensitivities == pytest.approx(confidences, rel=1e-3)


@pytest.mark.parametrize("labels", [2, 5])
@pytest.mark.parametrize("damping", [0, 0.02])
def test_a_restored_model_goes_on_exactly_as_the_original(labels, damping):
    original = Regression(labels, damping)
    original.learn(examples(100, labels))
    restored = Regression(labels, damping, original.parts())
    for model in (original, restored):
        model.learn(examples(100, labels, seed=1))

    probes = examples(50, labels, seed=2)
    for ours, theirs in zip(scored(original, probes), scored(restored, probes), strict=True):
        assert np.array_equal(ours, theirs)
    assert np.abs(original.weights.values).sum() > 1


def pull_of_a_new_feature(damping, size):
    """What a new feature adds to the margin, after one example that the model already knew."""
    known = Update(np.arange(20, dtype=np.int32), np.ones(20, np.float32), 0)
    extended = Update(np.append(known.indices, np.int32(99)), np.append(known.values, np.float32(size)), 0)
    model = Regression(2, damping=damping)
    model.learn([known] * 100 + [extended])
    return float(model.weights.values[99, 0]) * size


def test_damping_keeps_an_unsurprising_example_from_moving_a_new_feature_whatever_its_scale():
    pulls = [pull_of_a_new_feature(0.02, size) for size in (0.001, 1, 1000)]
    assert pulls == pytest.approx([pulls[1]] * 3, rel=0.01)
    assert 0 < pulls[1] < pull_of_a_new_feature(0, 1) / 5


def answers(sizes):
    """Each has one number, whose sign is its label."""
    views = EventReader(InputSettings()).read([Message(b'{"x": %f}' % size, "row") for size in sizes]).views
    return [TrainingExample(views.keep(row), int(size > 0)) for row, size in enumerate(sizes)]


def replayed(monkeypatch, settings, given):
    """The numbers of the answers that are learned again with the last one."""
    trainer, learned = LinearTrainer.fit(settings, History(given[:-1])), []
    monkeypatch.setattr(Regression, "learn", lambda _, updates: learned.extend(updates))
    trainer.observe(History(given), len(given) - 1)
    return [float(update.values[1]) for update in learned[1:]]


def test_the_answers_that_are_replayed_lie_near_the_boundary(monkeypatch):
    sizes = np.random.default_rng(0).uniform(-1, 1, 300)
    found = replayed(monkeypatch, ModelSettings(OneHot(2), replay=20), answers(sizes))
    assert len(found) == 20
    assert np.abs(found).max() < 0.4


@pytest.mark.parametrize(
    ("quick_start", "count", "replays"), [(True, 60, 8), (True, 200, 4), (True, 400, 2), (False, 60, 2)]
)
def test_a_quick_start_replays_more_while_the_model_is_young(monkeypatch, quick_start, count, replays):
    settings = ModelSettings(OneHot(2), replay=2, quick_start=quick_start)
    assert len(replayed(monkeypatch, settings, answers(np.linspace(-1, 1, count)))) == replays


def test_a_saved_model_predicts_the_same_in_vowpal_wabbit(tmp_path):
    model, probe = Regression(2), examples(1, seed=3)[0]
    model.learn(examples(100))
    (tmp_path / "model").write_bytes(model.models()[0])
    theirs = Workspace(f"--quiet --noconstant -i {tmp_path / 'model'}").predict(
        as_text(probe, labelled=False)
    )
    assert theirs == pytest.approx(scored(model, [probe])[0][0, 0], abs=1e-4)


def test_mellowness_and_threshold_are_each_others_inverse():
    assert threshold(0.02, 50, 10, 1000) == pytest.approx(1 + 0.08 * np.log(1000) + 0.2)
    assert mellowness_for(threshold(0.003, 50, 10, 1000), 50, 10, 1000) == pytest.approx(0.003)
