"""A file's ids are never forgotten, however few fit in memory."""

from collections import Counter
from contextlib import closing
from random import Random

from epical.engine.counts import Counts
from epical.engine.labels.cold_ids import ColdIds
from epical.engine.labels.ids import IdMemory, Published
from epical.transport.cold_tables import ColdTables
from tests.support.core import requests
from tests.support.files import Folder

TASK = """name = "ids"
labels = ["money", "other"]
input = { text = ["text"], ignore = ["group"] }
learner.mellowness = 0.001
limits.remembered_ids = 1000
oracles = [{ kind = "simulated" }]
"""


def test_it_agrees_with_a_dictionary_through_spills_and_restores():
    random, expected, stored = Random(0), {}, {}
    for session in range(4):
        with closing(ColdTables()) as tables:
            ids = IdMemory(1000, Counts(), stored, ColdIds(tables))
            for step in range(8):
                new = [f"{session}-{step}-{number}" for number in range(random.randrange(400))]
                assert ids.count_new([*new, *list(expected)[:1]]) == len(new)
                ids.put_new(new, [7] * len(new), "imputed")
                expected |= dict.fromkeys(new, Published(7, 0, "imputed"))
                for each in random.sample(list(expected), 20):
                    if random.random() < 0.3:
                        ids.forget(each)
                        del expected[each]
                    else:
                        expected[each] = Published(step, expected[each].revision + 1, "queried", step > 3)
                        ids.put(each, expected[each])
                ids.spill()
                assert len(ids.places) <= 1000
            stored = dict(sorted((stored | ids.changes()).items()))
            assert {each: ids.get(each) for each in expected} == expected
            assert set(ids.with_digest(3)) == {each for each, last in expected.items() if last.digest == 3}
    assert len(expected) > 5000


def test_an_id_that_comes_again_after_many_others_is_a_duplicate_or_gets_the_next_revision(tmp_path):
    events = requests(30_000)
    again = [events[5000], events[5001] | {"text": "music0 music1 music2 music3", "truth": "other"}]
    rows = "".join(f"{each['id']},{each['text']},{each['truth']}\n" for each in events + again)
    records = Folder(tmp_path, TASK).label(f"id,text,truth\n{rows}")
    assert set(Counter((each["id"], each["revision"]) for each in records).values()) == {1}
    assert (records[-1]["id"], records[-1]["revision"]) == ("e5001", 1)
