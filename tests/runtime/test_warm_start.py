import pytest

from epical.errors import UsageError
from epical.runtime.warm_start import read_warm_start
from tests.support.core import Driver


def known(tmp_path, rows):
    driver, path = Driver(), tmp_path / "known.csv"
    path.write_text("text,team\n" + "".join(f"{row}\n" for row in rows))
    return read_warm_start(path, "team", driver.task, driver.reader).labels


def test_labels_may_be_spelled_otherwise_or_missing(tmp_path):
    rows = [f"freeze my card,{value}" for value in ("Other ", " ", "NA", "['money']", "[]")]
    assert known(tmp_path, rows).labels == ["other", "money"]


def test_an_unknown_label_is_named_beside_the_tasks_labels(tmp_path):
    with pytest.raises(UsageError, match=r"row 2: 'team' is 'mony', .* labels: money, other"):
        known(tmp_path, ["a,money", "b,mony"])


def test_a_row_without_an_id_is_known_by_its_content(tmp_path):
    def ids(*rows):
        return [event.id for event in known(tmp_path, rows).batch.events]

    first = ids("refund,money", "weather,money", "weather,money")
    assert len({*first, *ids("loan,money", "recipe,other")}) == 5
    assert ids("weather,other", "refund,money") == [first[1], first[0]]
