"""The bounds on the trees' work."""

import pytest

from epical.label_space import OneHot
from epical.models import trees
from epical.models.boundary import History, Stream
from epical.models.sample import Sample
from epical.models.trees import TreesTrainer
from epical.parameters import TREES
from tests.models.test_stronger_models import drawn, rules


@pytest.mark.parametrize(("label_count", "rounds"), [(2, TREES.max_rounds), (100, 15)])
def test_many_labels_get_fewer_rounds(label_count, rounds):
    assert TreesTrainer.tune(Sample.of(History(drawn(rules, 3)), OneHot(label_count)))["rounds"] == rounds


def test_labels_that_are_noise_get_few_rounds_and_a_rule_gets_more():
    noise = drawn(lambda random: (rules(random)[0], random.random() < 0.5), 400)
    few, more = (
        TreesTrainer.tune(Sample.of(History(each), OneHot(2)))["rounds"]
        for each in (noise, drawn(rules, 400))
    )
    assert few < more


def test_tuning_reads_a_bounded_sample_and_each_tree_some_of_a_wide_table(monkeypatch):
    grown, train = [], trees.lightgbm.train

    def noted(settings, data, rounds):
        grown.append((*data.data.shape, settings["feature_fraction"]))
        return train(settings, data, rounds)

    monkeypatch.setattr(trees.lightgbm, "train", noted)
    monkeypatch.setattr(trees, "TREES", TREES._replace(tuning_answers=20))
    wide = drawn(lambda random: ({"x": [random.random() for _ in range(400)]}, random.randrange(2)), 40)
    sample = Sample.of(History(wide), OneHot(2))
    TreesTrainer.fit(sample, TreesTrainer.tune(sample), Stream())
    assert [rows for rows, _, _ in grown] == [15, 15, 40]
    assert {round(columns * share) for _, columns, share in grown} == {TREES.columns_per_tree}
