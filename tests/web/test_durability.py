"""Nothing that the page has confirmed is lost, and nothing counts twice."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import eventually

ASK_EVERYTHING = "[learner]\npassive = true"


def requests(count):
    return [f"request number{number}" for number in range(count)]


def event_id(item):
    return item["fields"]["text"].replace("request number", "e")


@pytest.mark.parametrize("store", ["sqlite", pytest.param("kafka", marks=pytest.mark.kafka)])
def test_confirmed_answers_and_decisions_survive_kill_9(start, request, store):
    service = start(
        tables=ASK_EVERYTHING, broker=request.getfixturevalue("broker") if store == "kafka" else None
    )
    service.ask(*requests(12))
    labeller, confirmed = service.hire("first", decides=True), {}
    labeller.abstain(1)
    (shelved,) = (event["id"] for event in labeller.call("groups")["groups"][0]["events"])
    labeller.call("decisions", id="one", event_ids=[shelved], label="money", reason="It is a fee.")
    confirmed[shelved] = "money"
    for label in ["money", "other"] * 3:
        (item,) = eventually(labeller.lease)
        labeller.answer(item, label)
        confirmed[event_id(item)] = label
    service.kill()

    service.start()
    still_open = {event_id(item) for item in eventually(lambda: labeller.lease(10))}
    assert still_open == {f"e{number}" for number in range(12)} - confirmed.keys()
    answered = {
        key: record["label"] for key, record in service.current().items() if record["source"] == "queried"
    }
    assert answered == confirmed
    assert [decision["reason"] for decision in labeller.call("decisions")] == ["It is a fee."]


def test_a_decision_sent_twice_counts_once_and_another_under_its_id_is_refused(start):
    service = start()
    service.ask(*requests(2))
    decider = service.hire("first", decides=True)
    decider.abstain(2)
    decision = {"id": "one", "event_ids": ["e0"], "label": "money", "reason": "It is a fee."}
    another = decision | {"event_ids": ["e1"], "label": "other"}
    statuses = [decider.post("decisions", json=body).status_code for body in (decision, decision, another)]
    assert statuses == [204, 204, 409]
    assert [service.current()[event]["label"] for event in ("e0", "e1")] == ["money", None]
    assert len(decider.call("decisions")) == 1


def test_twenty_labellers_share_no_item_and_a_double_submit_counts_once(start):
    service = start(tables=ASK_EVERYTHING, web="requests_per_second = 1000")
    service.ask(*requests(200))
    labellers = [service.hire(f"labeller {number}") for number in range(20)]
    eventually(labellers[0].lease)

    def work(labeller):
        seen = set()
        with ThreadPoolExecutor(2) as clicks:
            while items := labeller.lease(3):
                seen.update(map(event_id, items))
                list(clicks.map(labeller.answer, [items[0]] * 2, ["money"] * 2))
        return seen

    with ThreadPoolExecutor(20) as pool:
        given = Counter(event for seen in pool.map(work, labellers) for event in seen)
    once_each = Counter(f"e{number}" for number in range(200))
    assert given == once_each
    assert Counter(record["id"] for record in service.records() if record["source"] == "queried") == once_each
