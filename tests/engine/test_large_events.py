"""Every store is bounded in bytes too. Small limits stand in for large events."""

import pytest

from epical.engine.queries.cases import Stage
from epical.events import sizes
from epical.features import views
from epical.features.row_cache import RowCache
from epical.parameters import MEMORY
from tests.support.core import HUMAN, Driver, requests
from tests.support.relabel import Mender

LIMIT = 20_000
LIMITS = {"store_bytes": LIMIT}


def padded(events, size=1000):
    """With a field that is ignored."""
    return [event | {"group": "x" * size} for event in events]


def assert_counted(driver):
    book, counted = driver.engine.book, driver.status.store_bytes
    for store in book.stages.values():
        assert store.bytes == sum(len(case.event.payload) for case in store.values())
    asked = [case for case in book.by_number.values() if case.open_query]
    assert counted["open_queries"] == sum(len(case.event.payload) for case in asked)
    assert max(size for store, size in counted.items() if store != "answers") <= LIMIT
    assert book.stages[Stage.RELEASED].bytes <= LIMIT


def test_a_queue_that_is_full_of_bytes_holds_queries_back():
    driver = Driver(HUMAN, limits=LIMITS, learner={"audit_rate": 0.015}).feed(padded(requests(100)))
    assert_counted(driver)
    assert (driver.engine.room, driver.current["e99"]["reason"]) == (0, "queue_full")
    assert driver.status.sizes["open_queries"] == driver.status.sizes["provisional"] == (18, 18)
    assert driver.status.evictions["provisional"] == 100 - 2 * 18
    before = driver.status.store_bytes
    assert driver.restart().status.store_bytes == before


def test_bytes_are_counted_through_answers_abstentions_copies_and_edits():
    events = padded(requests(200))
    copies = [event | {"id": f"copy-{event['id']}-{number}"} for event in events[:10] for number in range(3)]
    edits = [event | {"text": f"edit {event['id']}"} for event in events]
    driver = Driver(HUMAN, limits=LIMITS)
    for some in (events[:10], copies, events[10:], edits):
        assert_counted(driver.feed(some))
    assert_counted(driver.work_through(padded(requests(200, 1, first=200)), lambda query: query.id[-1] > "5"))
    assert min(driver.status.evictions[store] for store in ("provisional", "copies", "shelf")) > 0
    assert driver.status.store_bytes["answers"] > 1000 * driver.status.answers > LIMIT


def test_a_large_event_pushes_out_many_small_ones_and_is_kept_itself():
    driver = Driver(HUMAN, limits=LIMITS, budget={"max_open_queries": 1}).feed(requests(100))
    driver.feed(padded(requests(1, 1, first=100), 2 * LIMIT))
    assert [case.event_id for case in driver.engine.book.stages[Stage.WAITING].values()] == ["e100"]


def test_a_lower_limit_closes_no_query_and_drops_no_answer():
    driver = Driver(HUMAN).work_through(padded(requests(40))).feed(padded(requests(60, 1, first=40)))
    before = driver.status
    after = driver.restart(limits=LIMITS).status
    assert (after.open_queries, after.answers, driver.engine.room) == (before.open_queries, before.answers, 0)


def test_what_was_pushed_out_by_its_bytes_gets_its_label_in_a_second_pass():
    driver = Mender(HUMAN, limits={"store_bytes": 5 * LIMIT}).feed(padded(requests(1000))).mend()
    assert driver.having("provisional") == []


def test_a_full_shelf_of_large_events_is_explored_no_more_than_one_of_small_events():
    driver = Driver(HUMAN, limits=LIMITS).work_through(padded(requests(500)), lambda query: False)
    assert driver.status.shelved < 20
    assert driver.engine.scorer.state.policy.explore_probability < 0.7


@pytest.mark.parametrize("pool", [False, True])
def test_smaller_chunks_and_dropped_views_change_no_record(pool, monkeypatch):
    def run():
        return Driver(pool=pool, learner={"target_error": 0.1}).feed(padded(requests(300), 200)).finish()

    usual, cache = run(), RowCache(5000)
    monkeypatch.setattr(views, "MEMORY", MEMORY._replace(large_event_bytes=100))
    monkeypatch.setattr(views, "_ROW_CACHE", cache)
    for function in (sizes.first_chunk, sizes.chunks):
        monkeypatch.setattr(function, "__defaults__", (10_000,))
    tight = run()
    assert tight.records == usual.records
    rows = [row for case in tight.engine.book.by_number.values() for row in case.kept.rows.values()]
    assert rows or pool  # a pool's newest views are those of rows that have no case
    assert sum(values.nbytes + indices.nbytes for values, indices, _ in rows) <= 5000
