import pytest

from service.errors import UsageError
from service.runtime.warm_start import read_warm_start
from tests.support.core import Driver


def labels_of(tmp_path, *values):
    driver, path = Driver(), tmp_path / "known.jsonl"
    path.write_text("".join(f'{{"text": "freeze my card", "team": "{value}"}}\n' for value in values))
    return read_warm_start(path, "team", driver.task, driver.reader).labels.labels


def test_spaces_around_a_label_are_not_part_of_it(tmp_path):
    assert labels_of(tmp_path, " money ", " ", "other") == ["money", "other"]


def test_an_unknown_label_is_named_beside_the_tasks_labels(tmp_path):
    with pytest.raises(UsageError, match=r"row 2: 'team' is 'MONEY', .* labels: money, other"):
        labels_of(tmp_path, "money", "MONEY")
