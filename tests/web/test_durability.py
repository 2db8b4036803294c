"""Nothing that the page has confirmed is lost, and nothing counts twice."""

import json
import re
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.commands import EPICAL, epical, eventually, records_of
from tests.support.labelling import Client, join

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
    for file in service.folder.glob("*.history.sqlite*"):  # On Kafka, as if on another machine.
        file.unlink()

    service.start()
    still_open = {event_id(item) for item in eventually(lambda: labeller.lease(10))}
    assert still_open == {f"e{number}" for number in range(12)} - confirmed.keys()
    answered = {
        key: record["label"] for key, record in service.current().items() if record["source"] == "queried"
    }
    assert answered == confirmed
    assert [decision["reason"] for decision in labeller.call("decisions")] == ["It is a fee."]
    assert {each["id"]: each["label"] for each in labeller.call("events?by=first&text=request")} == confirmed
    last = labeller.call("oracles/human/answers")[0]["item"]
    assert labeller.call("oracles/human/undo", item_id=last["id"])["item"]["fields"] == item["fields"]


@pytest.mark.parametrize("store", ["sqlite", pytest.param("kafka", marks=pytest.mark.kafka)])
def test_the_owners_token_is_printed_once_and_lasts_until_it_is_replaced(start, request, store):
    service = start(broker=request.getfixturevalue("broker") if store == "kafka" else None)
    replace = ["labellers", "new-token", "--task", service.task_file]
    replace += ["--state", service.folder / "state"] * (store == "sqlite")
    owner = Client(service.url, service.link.partition("#token=")[2])
    service.ask(*requests(2))
    (item,) = eventually(owner.lease)
    service.kill()

    service.start()
    assert service.link == f"{service.url}/"
    owner.answer(item, "money")
    assert service.current()[event_id(item)]["source"] == "queried"
    epical(*replace, status=1)
    service.process.terminate()
    service.process.communicate()
    token = epical(*replace).stdout.decode().strip().partition("#token=")[2]

    service.start()
    assert [each.get("session").status_code for each in (owner, Client(service.url, token))] == [401, 200]


def test_after_kill_9_a_worker_is_signed_in_and_items_on_screen_stay_with_their_holders(start, tmp_path):
    (tmp_path / "invitations").write_text("the-first-invitation\nthe-second-invitation")
    service = start(tables='[[oracles]]\nkind = "crowd"\ninvitations_file = "invitations"')
    service.ask(*requests(3))
    first, second = service.hire("first"), service.hire("second")
    second.abstain(1)
    worker = join(service.url, "the-first-invitation")
    (to_vote_on,) = eventually(lambda: worker.call("oracles/crowd/lease", count=1)["items"])
    (shown,) = first.lease()
    service.kill()

    service.start()
    (left,) = second.lease(10)
    assert left["fields"] != shown["fields"]
    first.answer(shown, "money")
    worker.call("oracles/crowd/answer", item_id=to_vote_on["id"], label="money")


@pytest.mark.parametrize("restart", [False, True])
def test_an_answer_to_a_query_that_timed_out_is_exported(start, restart):
    service = start(oracle="timeout_seconds = 2")
    labeller = service.hire("first")
    service.ask(*requests(1))
    (item,) = eventually(labeller.lease)
    eventually(lambda: not labeller.lease())
    if restart:
        service.kill()
        service.start()
    labeller.answer(item, "other")
    exported = epical("export", "--task", service.task_file, "--state", service.folder / "state")
    assert [(each["label"], each["source"]) for each in records_of(exported.stdout)] == [("other", "queried")]


def test_the_votes_on_a_query_that_times_out_are_in_the_reported_cost(tmp_path):
    (tmp_path / "invitations").write_text("the-first-invitation\nthe-second-invitation")
    (tmp_path / "events.jsonl").write_text('{"text": "a fee"}\n')
    crowd = 'kind = "crowd"\ninvitations_file = "invitations"\nvote_cost = 0.25\nfields = ["text", "txet"]'
    task = f'name = "t"\nlabels = ["a", "b"]\n[web]\nport = 0\n[[oracles]]\n{crowd}\n'
    (tmp_path / "task.toml").write_text(task)
    label = [
        "label",
        tmp_path / "events.jsonl",
        "--task",
        tmp_path / "task.toml",
        "--state",
        tmp_path / "state",
    ]
    with subprocess.Popen(
        [EPICAL, *label], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        try:
            url = re.search(r"http://[^/]+", run.stderr.readline())[0]
            worker = join(url, "the-first-invitation")
            (item,) = eventually(lambda: worker.call("oracles/crowd/lease", count=1)["items"])
            worker.call("oracles/crowd/answer", item_id=item["id"], label="a")
        finally:
            run.kill()

    (tmp_path / "task.toml").write_text(task + "timeout_seconds = 0.001")
    (tmp_path / "events.jsonl").write_text('{"text": "a fee"}\n{"text": "rain"}\n')
    done = epical(*label, "--report", tmp_path / "report.json", status=1)
    assert json.loads((tmp_path / "report.json").read_text())["oracles"]["crowd"]["cost"] == 0.25
    assert "`fields` of oracle crowd names 'txet'" in done.stderr.splitlines()[-2]


def test_an_answer_to_a_query_that_the_model_made_needless_counts(start):
    service = start(web="requests_per_second = 1000")
    slow, quick = service.hire("slow"), service.hire("quick")
    texts = [f"{'bank fee' if number % 2 else 'rain cloud'} number{number}" for number in range(300)]
    service.ask(*texts)
    dealt = {}
    while items := slow.lease(10):
        for item in items:
            dealt[f"e{texts.index(item['fields']['text'])}"] = item
            slow.call("oracles/human/skip", item_id=item["id"])
    while not (
        imputed := [
            each["id"] for each in service.records() if each["source"] == "imputed" and each["id"] in dealt
        ]
    ):
        for item in eventually(lambda: quick.lease(10)):
            quick.answer(item, "money" if "fee" in item["fields"]["text"] else "other")
    label = "money" if service.current()[imputed[0]]["label"] == "other" else "other"
    slow.answer(dealt[imputed[0]], label)
    exported = epical("export", "--task", service.task_file, "--state", service.folder / "state")
    (record,) = (each for each in records_of(exported.stdout) if each["id"] == imputed[0])
    assert (record["label"], record["source"]) == (label, "queried")


@pytest.mark.kafka
def test_an_answer_about_an_erased_event_is_not_called_saved(start, broker):
    service = start(broker=broker)
    labeller = service.hire("first")
    service.ask(*requests(1))
    (item,) = eventually(labeller.lease)
    eventually(lambda: labeller.call("events?text=number0"))
    broker.send(f"{service.name}.events", [(b"e0", None)])
    eventually(lambda: not labeller.lease())
    assert labeller.call("events") == []
    refused = labeller.post("oracles/human/answer", json={"item_id": item["id"], "label": "money"})
    assert (refused.status_code, "erased" in refused.text) == (409, True)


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
