"""A change of the labels on the page reaches everything else, with no restart, and outlasts a crash."""

import json

import pytest

from tests.support.commands import epical, eventually, records_of
from tests.support.fake_llm import FakeLlm
from tests.support.labelling import Client
from tests.support.servers import free_port
from tests.support.service import Service
from tests.support.tickets import SIMULATED, ticket_lines, write_task


def change(lead, kind, label, **more):
    lead.call("labels", kind=kind, label=label, based_on=lead.call("labels")["version"], **more)


def names(lead):
    return [each["name"] for each in lead.call("labels")["labels"]]


def test_a_pipe_goes_on_and_every_command_sees_the_labels_in_force(start, tmp_path):
    service = start(labels=["money", "fees", "spam", "other"], tables="[learner]\npassive = true")
    service.ask("money", "fees", "spam", "other")
    lead = service.hire("lead", decides=True)
    for item in eventually(lambda: len(items := lead.lease(4)) == 4 and items):
        lead.answer(item, item["fields"]["text"])
    assert service.hire("ann").post("labels", json={}).status_code == 403
    assert lead.call("labels/cost", kind="retire", label="spam")["dropped"] == 1

    change(lead, "rename", "money", to="finance")
    change(lead, "merge", "fees", to="finance")
    change(lead, "retire", "spam")
    service.ask("a flight")
    change(lead, "add", "travel", description="Trips")
    service.kill()
    service.start()
    assert "The page has removed 'fees', 'money', 'spam', and added" in (tmp_path / "log").read_text()
    assert names(lead) == ["finance", "other", "travel"]
    assert lead.call("guidelines")[-1]["descriptions"] == {"travel": "Trips"}
    for text, label in (("spam", "other"), ("a flight", "travel")):
        (item,) = eventually(
            lambda text=text: [each for each in lead.lease(10) if each["fields"]["text"] == text]
        )
        lead.answer(item, label)
    service.kill()

    where = "--task", service.task_file, "--state", tmp_path / "state"
    exported = {each["id"]: each["label"] for each in records_of(epical("export", *where).stdout)}
    assert [exported[f"e{n}"] for n in (0, 1, 2, 4)] == ["finance", "finance", "other", "travel"]
    epical("export", *where, "--format", "predictor", "--output", model := tmp_path / "model.epical")
    predicted = epical("predict", "-", "--model", model, stdin=b'{"text": "a flight"}\n').stdout
    assert records_of(predicted)[0]["label"] == "travel"
    epical("relabel", *where, "--redefined", "money", status=2)


def test_a_language_model_is_given_the_new_label(start):
    with FakeLlm() as llm:
        service = start(oracle=f'[[oracles]]\nkind = "llm"\nmodel = "any"\nbase_url = "{llm.url}"')
        service.kill()
        service.task_file.write_text(service.task_file.read_text().replace('[[oracles]]\nkind = "human"', ""))
        service.start()
        change(service.hire("lead", decides=True), "add", "travel", description="Trips and hotels")
        service.send([{"id": "1", "text": "a flight", "truth": "travel"}])
        eventually(lambda: llm.requests)
    assert "Trips and hotels" in json.dumps(llm.requests[-1].body)
    assert '"travel"' in json.dumps(llm.requests[-1].body["response_format"])


@pytest.mark.kafka
def test_it_reaches_a_scorer_and_outlasts_a_failover(broker, tmp_path):
    name, ports = f"t{free_port()}", [free_port(), free_port()]
    more = f'[web]\n[kafka]\nbootstrap_servers = "{broker.address}"\nlease_seconds = 3'
    task_file = write_task(tmp_path, name, oracle=SIMULATED.partition("\n")[0], more=more)
    learner, standby, scorer = services = [Service(broker, task_file) for _ in range(3)]
    lines = [line.strip() for line in ticket_lines(900)]

    def labels(count):
        """Each event's newest, once there are so many."""
        newest = {record["id"]: record["label"] for record in learner.records("labels")}
        return set(newest.values()) if len(newest) == count else set()

    try:
        learner.start("--role", "learner", EPICAL_WEB__PORT=str(ports[0]))
        standby.launch("--role", "learner", EPICAL_WEB__PORT=str(ports[1]))
        scorer.start("--role", "scorer").send("events", lines[:500])
        learner.reaches("events_total", 500)
        standby.until(lambda: standby.health().get("status") == "standby")
        token = learner.log.partition("#token=")[2].split()[0]
        first, second = (Client(f"http://127.0.0.1:{port}", token) for port in ports)

        change(first, "rename", "billing", to="finance")
        learner.send("events", lines[500:700])
        learner.until(lambda: labels(700) == {"finance", "technical", "account", "shipping"})
        change(first, "merge", "account", to="technical")
        assert standby.health()["status"] == "standby"
        learner.kill()
        standby.send("events", lines[700:])
        standby.until(lambda: labels(900) == {"finance", "technical", "shipping"})
        assert names(second) == ["finance", "technical", "shipping"]
        assert standby.metrics("label_answers", label="finance")[0] > 0
        assert scorer.health()["status"] == "ok"
    finally:
        for service in services:
            service.kill()
