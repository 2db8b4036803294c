"""When the kernel and the trees are fitted and tuned, and when `auto` compares the families."""

from typing import ClassVar

import numpy as np
import pytest

from epical.label_space import OneHot
from epical.models import auto, batch
from epical.models.auto import AutoTrainer
from epical.models.batch import BatchTrainer, Mark, Untrained
from epical.models.boundary import History, ModelSettings
from epical.models.sample import Sample
from epical.parameters import BATCH, CHOICE
from tests.models.test_stronger_models import disc, drawn, readings, rules


def answers_until_due(fitted_at, drift_start=0):
    """A range stands in for the answers, of which only the number counts."""
    trainer = Counting(ModelSettings(OneHot(2)))
    trainer._fitted = Mark(fitted_at, drift_start)
    histories = (History(range(fitted_at + new), drift_start) for new in range(10**5))
    return next(new for new, history in enumerate(histories) if trainer.wants_fit(history))


class Counting(BatchTrainer):
    tuned_at: ClassVar[list[int]] = []
    tune = staticmethod(lambda sample: Counting.tuned_at.append(len(sample)) or {"tuned": True})
    fit = staticmethod(lambda sample, tuning, stream: Untrained(OneHot(2)))
    load = None


@pytest.mark.parametrize(
    ("fitted_at", "wanted"), [(5, 1), (1010, 71), (1990, 140), (10_010, 3508), (10**6, BATCH.max_answers)]
)
def test_fits_grow_rarer_with_the_answers_but_come_before_a_whole_sample_is_new(fitted_at, wanted):
    assert answers_until_due(fitted_at) == wanted


@pytest.mark.parametrize(("old", "wanted"), [(100, 1), (1500, 11), (10**6, 14)])
def test_after_a_drift_a_fit_waits_the_longer_the_more_old_answers_it_has_to_read(old, wanted):
    assert answers_until_due(old + 5, drift_start=old) == wanted


def test_old_answers_are_bounded_and_one_goes_for_two_new_ones():
    example, old = drawn(readings(), 1), 3000
    samples = (Sample.of(History(example * (old + new), old), OneHot(2)) for new in (2, 1000, 4000))
    assert [sample.is_old.sum() for sample in samples] == [1999, 1500, 0]


def test_most_fits_keep_the_tuning_of_an_earlier_one(monkeypatch):
    monkeypatch.setattr(Counting, "tuned_at", [])
    trainer, examples = Counting(ModelSettings(OneHot(2))), drawn(readings(), 300)
    for count in range(100, 301, 25):
        trainer = trainer.prepare_fit(History(examples[:count]))()
    assert Counting.tuned_at == [100, 175, 300]


@pytest.fixture
def tried(monkeypatch):
    """Each family that a comparison fits, with the number of answers that it gets."""
    fits, fit_anew = [], AutoTrainer._fit_anew

    def noted(trainer, family, history, linear_answers):
        fits.append((family, len(trainer._for(family, history, linear_answers).examples)))
        return fit_anew(trainer, family, history, linear_answers)

    monkeypatch.setattr(AutoTrainer, "_fit_anew", noted)
    return fits


def compared(examples, trainer=None, label_count=2):
    return (trainer or AutoTrainer(ModelSettings(OneHot(label_count)))).prepare_fit(History(examples))()


def test_a_comparison_needs_enough_answers_and_holds_out_the_newest(tried):
    examples = drawn(disc, CHOICE.min_answers)
    compared(examples[:-1])
    assert tried == []
    compared(examples)
    assert tried[:3] == [("kernel", 42), ("trees", 42), ("linear", 42)]


def test_a_comparison_is_bounded(tried, monkeypatch):
    monkeypatch.setattr(auto, "CHOICE", CHOICE._replace(max_held_out=10, linear_answers=25))
    compared(drawn(disc, 100))
    assert tried[:3] == [("kernel", 90), ("trees", 90), ("linear", 25)]


def test_the_linear_family_is_not_tried_with_many_labels():
    trainer = compared(drawn(disc, 60), label_count=CHOICE.max_linear_labels + 1)
    assert set(trainer.comparison()) == {"kernel", "trees"}


def test_a_comparison_waits_for_a_fit_that_is_due(monkeypatch):
    monkeypatch.setattr(batch, "BATCH", BATCH._replace(fit_growth=0.5))
    examples = drawn(disc, 90)
    trainer = compared(examples[:58])
    assert not trainer.wants_fit(History(examples[:80]))
    assert trainer.wants_fit(History(examples))


def test_a_family_that_has_clearly_lost_sits_out_until_a_drift_unless_it_is_the_kernel(tried):
    examples = drawn(rules, 800)
    trainer = compared(examples[:400])
    assert trainer.family == "trees"
    tried.clear()
    trainer = compared(examples[:700], trainer)
    assert [family for family, _ in tried] == ["trees", "kernel"]
    trainer.prepare_fit(History(examples, 700))()
    assert "linear" in dict(tried)


def test_a_family_needs_a_clear_lead_to_take_over_and_the_kernel_any_lead_to_come_back(monkeypatch):
    def after_comparison(trainer, count, gain):
        """The second family that is tried gains so much on average, give or take 1."""

        def calibrate(logits, labels, *_):
            is_second = next(turns) == 1
            return 1.0, 2 - is_second * (gain + np.resize([1.0, -1.0], len(labels)))

        turns = iter(range(3))
        monkeypatch.setattr(auto, "calibrate", calibrate)
        return compared(drawn(disc, count), trainer)

    assert after_comparison(None, 100, 0.1).family == "kernel"
    trainer = after_comparison(None, 100, 0.5)
    assert trainer.family == "trees"
    assert after_comparison(trainer, 200, -0.1).family == "trees"
    assert after_comparison(trainer, 200, 0.1).family == "kernel"
