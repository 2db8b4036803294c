import numpy as np
import pytest
from vowpalwabbit import Workspace

from service.features.vectors import Vector, Vectors
from service.models.linear.workspaces import Model, TrainingExample
from service.paper.threshold import mellowness_for, threshold


def lessons(count, labels=2, seed=0):
    random = np.random.default_rng(seed)
    made = []
    for _ in range(count):
        label = int(random.integers(labels))
        indices = np.unique([0, *random.integers(1, 200, 8), 200 + label]).astype(np.int32)
        values = (random.integers(1, 64, len(indices)) / 16 * random.choice([-1, 1, 1], len(indices))).astype(
            "f4"
        )
        values[0] = 1
        made.append(TrainingExample(Vector(indices, values), label))
    return made


def as_text(lesson, labelled=True):
    features = " ".join(f"{index}:{value}" for index, value in zip(*lesson.vector, strict=True))
    return f"{1 - 2 * lesson.label if labelled else ''} | {features}"


def test_the_reverting_weight_is_vowpal_wabbits_own_confidence(tmp_path):
    taught, probes = lessons(300), lessons(200, seed=1)
    data, output = tmp_path / "data", tmp_path / "predictions"
    data.write_text("\n".join([*map(as_text, taught), *(as_text(each, labelled=False) for each in probes)]))
    options = f"--quiet --noconstant --loss_function logistic --confidence -d {data} -p {output}"
    Workspace(options).finish()
    predictions, confidences = np.loadtxt(output)[len(taught) :].T

    model = Model(2)
    model.learn(taught)
    scores = model.weights.score(Vectors.stack([each.vector for each in probes]))

    assert scores.margins == pytest.approx(np.abs(predictions), abs=1e-4)
    assert scores.margins / scores.sensitivities == pytest.approx(confidences, rel=1e-3)


@pytest.mark.parametrize("labels", [2, 5])
@pytest.mark.parametrize("damping", [0, 0.02])
def test_a_restored_model_goes_on_exactly_as_the_original(labels, damping):
    original = Model(labels, damping=damping)
    original.learn(lessons(100, labels))
    original.loosen(0.1)
    restored = Model(labels, original.snapshot(), damping)
    for model in (original, restored):
        model.learn(lessons(100, labels, seed=1))

    vectors = Vectors.stack([each.vector for each in lessons(50, labels, seed=2)])
    for ours, theirs in zip(original.weights.score(vectors), restored.weights.score(vectors), strict=True):
        assert np.array_equal(ours, theirs)
    assert np.abs(original.weights.values).sum() > 1


def pull_of_a_new_feature(damping, size):
    """What a new feature adds to the margin, after one lesson that the model already knew."""
    known = Vector(np.arange(20, dtype=np.int32), np.ones(20, np.float32))
    extended = Vector(np.append(known.indices, np.int32(99)), np.append(known.values, np.float32(size)))
    model = Model(2, damping=damping)
    model.learn([TrainingExample(known, 0)] * 100 + [TrainingExample(extended, 0)])
    return float(model.weights.values[99, 0]) * size


def test_damping_keeps_an_unsurprising_lesson_from_moving_a_new_feature_whatever_its_scale():
    pulls = [pull_of_a_new_feature(0.02, size) for size in (0.001, 1, 1000)]
    assert pulls == pytest.approx([pulls[1]] * 3, rel=0.01)
    assert 0 < pulls[1] < pull_of_a_new_feature(0, 1) / 5


def test_a_saved_model_predicts_the_same_in_vowpal_wabbit(tmp_path):
    model, probe = Model(2), lessons(1, seed=3)[0]
    model.learn(lessons(100))
    (tmp_path / "model").write_bytes(model.snapshot().models[0])
    theirs = Workspace(f"--quiet --noconstant -i {tmp_path / 'model'}").predict(
        as_text(probe, labelled=False)
    )
    assert theirs == pytest.approx(model.weights.lead(probe.vector, 0), abs=1e-4)


def test_scoring_changes_no_weight():
    model = Model(2)
    model.learn(lessons(50))
    before, vectors = model.snapshot(), Vectors.stack([each.vector for each in lessons(5, seed=1)])
    first = model.weights.score(vectors)
    for _ in range(1000):
        last = model.weights.score(vectors)
    assert model.snapshot().models == before.models
    assert np.array_equal(first.sensitivities, last.sensitivities)


def test_mellowness_and_threshold_are_each_others_inverse():
    assert threshold(0.02, 50, 10, 1000) == pytest.approx(1 + 0.08 * np.log(1000) + 0.2)
    assert mellowness_for(threshold(0.003, 50, 10, 1000), 50, 10, 1000) == pytest.approx(0.003)
