"""The event table. A file's ids are never forgotten, and nor is one that has a case."""

from collections import Counter
from random import Random

import pytest

from epical.engine.counts import Counts
from epical.engine.labels import event_table, id_index
from epical.engine.labels.event_table import EventTable, Published
from epical.state.table import StateTable
from tests.support.core import requests
from tests.support.files import Folder

TASK = """name = "ids"
labels = ["money", "other"]
input = { text = ["text"], ignore = ["group"] }
learner.mellowness = 0.001
limits.remembered_ids = 1000
oracles = [{ kind = "simulated" }]
"""


@pytest.fixture
def small_caches(monkeypatch):
    monkeypatch.setattr(id_index, "_NEWEST", 300)
    monkeypatch.setattr(event_table, "_CACHED_BLOCKS", 2)


def test_it_agrees_with_a_dictionary_through_spills_and_restores(small_caches):
    random, expected, table, counts = Random(0), {}, StateTable.new(), Counts()
    for session in range(4):
        ids = EventTable(table, counts, None)
        for step in range(8):
            new = [f"{session}-{step}-{number}" for number in range(random.randrange(20, 400))]
            assert ids.count_new([*new, *list(expected)[:1]]) == len(new)
            ids.put_imputed(new, [7] * len(new))
            expected |= dict.fromkeys(new, Published(7, 0, "imputed"))
            for each in random.sample(list(expected), 20):
                if random.random() < 0.3:
                    ids.erase(each)
                    del expected[each]
                    assert ids.get(each) is None
                else:
                    expected[each] = Published(step, expected[each].revision + 1, "queried", step > 3)
                    ids.put(each, expected[each])
            ids.spill()
        assert {each: ids.get(each) for each in expected} == expected
        assert set(ids.with_digest(3)) == {each for each, last in expected.items() if last.digest == 3}
        ids.save()
    assert len(ids) == len(expected) > 5000
    assert counts.current == Counter(each.source for each in expected.values())
    assert counts.believed == sum(each.is_believed for each in expected.values())


def test_a_label_of_an_earlier_era_is_uncovered_until_it_goes_or_is_covered_again():
    ids = EventTable(StateTable.new(), counts := Counts(), None)
    ids.put_imputed(list("abcde"), [7] * 5)
    counts.uncover()
    ids.put_imputed(["new"], [7])
    ids.erase("a")
    ids.put("b", Published(7, 1, "queried", era=1))
    for each in ("c", "c", "new", "unknown"):
        ids.cover(each)
    assert (counts.uncovered, counts.unchecked) == (2, 4)


def test_retention_forgets_the_oldest_rows_but_those_that_have_a_case(small_caches):
    def fill(first):
        ids.put_imputed([f"e{number}" for number in range(first, first + 3000)], [7] * 3000)

    ids = EventTable(table := StateTable.new(), counts := Counts(), 2000)
    ids.put("kept", last := Published(1, 4, "queried"))
    ids.note_case("kept", has_case=True)
    fill(0)
    assert (ids.get("kept"), ids.get("e0"), ids.count_new(["e0", "e1500"])) == (last, None, 1)
    ids.save()
    ids = EventTable(table, counts, 1000)
    assert (ids.get("kept"), ids.get("e1500")) == (last, None)
    assert len(ids) + counts.evictions["remembered_ids"] == 3001
    ids.note_case("kept", has_case=False)
    assert ids.get("kept") == last
    fill(3000)
    ids.save()
    assert ids.get("kept") is None
    assert len(table) == 4


def test_an_id_that_comes_again_after_many_others_is_a_duplicate_or_gets_the_next_revision(tmp_path):
    events = requests(30_000)
    again = [events[5000], events[5001] | {"text": "music0 music1 music2 music3", "truth": "other"}]
    rows = "".join(f"{each['id']},{each['text']},{each['truth']}\n" for each in events + again)
    records = Folder(tmp_path, TASK).label(f"id,text,truth\n{rows}")
    assert set(Counter((each["id"], each["revision"]) for each in records).values()) == {1}
    assert (records[-1]["id"], records[-1]["revision"]) == ("e5001", 1)
