"""What each of the kernel's own choices is for."""

from random import Random

import numpy as np
import pytest

from epical.label_space import OneHot
from epical.label_space.coding import margins
from epical.label_space.tree import kinship
from epical.models.boundary import History
from epical.models.calibration import calibrate
from epical.models.kernel import trainer as kernel
from epical.models.kernel.metric import learn_metric
from epical.models.kernel.predictor import KernelPredictor
from epical.models.sample import Sample
from epical.parameters import KERNEL
from tests.models.test_stronger_models import disc, drawn, readings, views_of


def sample_of(examples, drift_start=0, label_count=2):
    return Sample.of(History(examples, drift_start), OneHot(label_count))


def tuned(examples, drift_start=0):
    return kernel.tune(sample_of(examples, drift_start), with_table=True)


def fit(examples, label_count=2):
    return kernel.fit(sample_of(examples, 0, label_count), kernel.DEFAULTS, with_table=True)


def flipped(examples, share=1.0):
    random = Random(1)
    return [each._replace(label=each.label ^ (random.random() < share)) for each in examples]


def test_a_single_answer_is_trusted_less_under_noise_than_in_a_fine_pattern():
    stripes = drawn(lambda random: ({"x": (x := random.uniform(0, 6))}, int(x) % 2), 400)
    assert tuned(stripes)["ridge"] == min(KERNEL.ridges) < tuned(flipped(drawn(disc, 400), 0.2))["ridge"]


def test_old_answers_count_for_nothing_after_a_reversal_and_nearly_in_full_after_a_false_alarm():
    old, new = drawn(disc, 300), drawn(disc, 60, seed=1)
    assert tuned(flipped(old) + new, 300)["carry_over"] == 0
    assert tuned(old + new, 300)["carry_over"] > 0.9


@pytest.mark.parametrize(("deciding", "factor"), [("text", 0.2), ("amount", 3.0)])
def test_columns_weigh_more_where_they_decide_and_less_where_the_text_does(deciding, factor):
    def make(random):
        subject, cells = random.randrange(40), {f"c{number}": random.random() for number in range(3)}
        event = {"text": f"about subject{subject} {random.randrange(999)}", **cells}
        return event, subject % 2 if deciding == "text" else sum(cells.values()) > 1.5

    assert tuned(drawn(make, 200))["table"] == factor


def test_an_embedding_outweighs_the_ngrams():
    ngrams, static, transformer = kernel._weights(["ngrams", "static", "transformer"], kernel.DEFAULTS, None)
    assert ngrams < static < transformer
    assert ngrams + static + transformer == pytest.approx(1)


def test_far_from_all_answers_the_commonest_label_leads():
    def make(random):
        return {f"c{number}": random.gauss(0, 1) for number in range(4)}, random.randrange(10) > 0

    (logits,) = fit(drawn(make, 100)).predictor.logits(views_of([{f"c{number}": 99 for number in range(4)}]))
    assert logits[1] - logits[0] > 0.5


def test_an_unfamiliar_event_still_gets_a_guess():
    def make(random):
        label = random.randrange(10) > 0
        return {"text": f"{'flight' if label else 'card'}{random.randrange(999)}"}, label

    (logits,) = fit(drawn(make, 200)).predictor.logits(views_of([{"text": "ошибка"}]))
    assert 0 < logits[1] - logits[0] < 0.1


def test_only_a_narrow_table_has_its_columns_combined():
    sample, random = sample_of(drawn(disc, 40)), np.random.default_rng(0)
    widths = KERNEL.max_mixed_columns, KERNEL.max_mixed_columns + 1
    rows = (random.normal(size=(40, width)).astype(np.float32) for width in widths)
    assert [learn_metric("mixed", each, sample, 0.1).ndim for each in rows] == [2, 1]


@pytest.fixture
def little_room(monkeypatch):
    few = KERNEL._replace(max_support=200, pilot=60, newest_support=20, support_per_label=5)
    monkeypatch.setattr(kernel, "KERNEL", few)


@pytest.mark.usefixtures("little_room")
def test_with_too_many_answers_the_newest_and_those_of_a_rare_label_stay():
    examples = drawn(readings(), 1000)
    examples[1:4] = drawn(lambda random: ({"left": 4 + random.random(), "right": 4}, 2), 3)
    support = kernel._support(sample_of(examples, 0, 3), kernel.DEFAULTS, with_table=True)
    assert {1, 2, 3, *range(980, 1000)} <= set(support.tolist())


@pytest.mark.usefixtures("little_room")
@pytest.mark.parametrize(("doubted", "kept"), [(30, 110), (500, 200)])
def test_audits_take_bounded_room(doubted, kept):
    examples = drawn(readings(), 1000)
    audits = [each._replace(probability=0.02) for each in examples[doubted:]]
    assert len(fit(examples[:doubted] + audits).support) == kept


def test_a_few_answers_hardly_move_the_scale_of_the_scores_and_many_do():
    few, many = (calibrate(np.tile([0.1, -0.1], (count, 1)), np.zeros(count, int), 6.0) for count in (2, 500))
    assert 6 < few.factor < 7
    assert many.factor > 20


def test_one_slip_does_not_make_the_model_unsure_of_all_events():
    scores, labels = np.tile([0.2, -0.2], (101, 1)), np.zeros(101, int)
    without = calibrate(scores[1:], labels[1:], 6.0).factor
    scores[0] = -5, 5
    assert calibrate(scores, labels, 6.0).factor == pytest.approx(without, rel=0.05)


def test_a_gap_lowers_the_margin_before_any_answer_has_shown_its_cost():
    predictor = fit(drawn(readings(), 200)).predictor
    whole, with_gap = margins(predictor.logits(views_of([{"left": 1, "right": 0}, {"left": 1}])))
    assert with_gap / whole == pytest.approx(KERNEL.usual_gap_factor, abs=0.05)


def test_with_hundreds_of_labels_only_common_ngrams_get_weights_and_the_scores_are_the_same():
    def make(random):
        label = random.randrange(300)
        return {"text": f"my order {label} of item{random.randrange(9999)}"}, label

    found, views = fit(drawn(make, 400), 300).kernel, views_of([make(Random(n))[0] for n in range(200)])
    logits = found.logits(views)
    assert found.terms["ngrams"].is_compared(300)
    assert logits == pytest.approx(KernelPredictor.load(found.folded_parts()).logits(views), abs=2e-4)
    assert (logits[150:151] == found.logits(views[150:151])).all()


@pytest.mark.parametrize("are_related", [True, False])
def test_labels_that_share_a_part_of_their_names_share_their_answers_if_that_helps(are_related):
    def make(random):
        label = random.randrange(100)
        text = f"{'abcdefghij'[label // 10] * 5} {'klmnopqrst'[label % 10] * 5}"
        return {"text": text}, label

    names = [f"product{label // 10}/problem{label % 10}" for label in range(100)]
    names = names if are_related else Random(0).sample(names, 100)
    sample = Sample.of(History(drawn(make, 120)), OneHot(100, kinship(names)))
    tuning = kernel.tune(sample, with_table=True)
    events, labels = zip(*(make(Random(seed)) for seed in range(300)), strict=True)
    is_right = kernel.fit(sample, tuning, with_table=True).predictor.predict(views_of(events)) == labels
    has_no_answer = ~np.isin(labels, sample.labels)
    assert is_right[~has_no_answer].mean() > 0.95
    assert (tuning["kin_share"] > 0, is_right[has_no_answer].mean() > 0.8) == (are_related, are_related)
