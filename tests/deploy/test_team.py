"""One run of a team's stack, from the last release to scorers. The tests follow its story."""

import json
import re
import shlex
import shutil
from types import SimpleNamespace

import httpx
import pytest

from tests.deploy.compose import copy_stack
from tests.deploy.rehearsal import Rehearsal
from tests.deploy.team import (
    IN_STACK,
    TASK,
    Labeller,
    active_replica,
    answers,
    check_out_release,
    event_id,
    events,
    finish,
    follow_manual,
    in_stack,
    label_through_takeover,
    label_until,
    saved_answers,
)
from tests.support.commands import EPICAL, epical, eventually
from tests.support.kafka import missing_programs
from tests.support.labelling import Client
from tests.web.conftest import chromium, visit  # noqa: F401

pytestmark = [
    pytest.mark.kafka,
    pytest.mark.browser,
    pytest.mark.slow,
    pytest.mark.skipif(bool(missing_programs()), reason="needs Java and Maven"),
    pytest.mark.skipif(not (shutil.which("caddy") and shutil.which("wget")), reason="needs Caddy and wget"),
]

EVENTS = 2000
"""More than two people can label while the tests run."""


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    rehearsal = Rehearsal(
        folder, check_out_release(tmp_path_factory.mktemp("release"), folder), ["prometheus"]
    )
    (folder / "task.toml").write_text(TASK)
    (folder / ".env").write_text("EPICAL_TASK=./task.toml\n")
    try:
        rehearsal.up("--profile", "standby")
        yield rehearsal
    finally:
        rehearsal.close()


@pytest.fixture(scope="module")
def team(stack):
    """Named by the last release."""
    in_stack(stack, "feed", "-", *IN_STACK, stdin=events(range(EVENTS)))
    return SimpleNamespace(lead=hire(stack, "lead", "--decides"), helpdesk=hire(stack, "helpdesk"))


def hire(stack, *arguments):
    return client(in_stack(stack, "labellers", "add", *arguments, *IN_STACK))


def client(link):
    return Client(*link.strip().split("/#token="))


def on_host(stack, *arguments, status=0):
    broker = {"EPICAL_KAFKA__BOOTSTRAP_SERVERS": f"127.0.0.1:{stack.variables['EPICAL_KAFKA_PORT']}"}
    return epical(*arguments, "--task", stack.folder / "task.toml", environment=broker, status=status)


def history(person, event_ids):
    return {each: person.call(f"revisions?event_id={each}")["revisions"] for each in event_ids}


def replicas(stack):
    return [container for name in ("epical", "standby", "scorer") for container in stack.running[name]]


def test_the_manuals_upgrade_keeps_every_link_answer_and_line_of_history(stack, team):
    eventually(lambda: team.lead.call(f"events?text=e{EVENTS - 1}"))
    touched = []
    for person, label in [(team.lead, "money"), (team.helpdesk, "other"), (team.helpdesk, None)] * 3:
        (item,) = eventually(person.lease)
        person.answer(item, label)
        touched.append(event_id(item))
    team.lead.call("corrections", event_id=touched[1], label="money")
    (held,) = team.helpdesk.lease()
    told, given = history(team.lead, [*touched, f"e{EVENTS - 1}"]), answers(stack)
    assert given.total() == 6
    assert told[touched[2]][-1]["person"] == "helpdesk", "only the history's file knows who abstained"

    def pull():
        copy_stack(stack.folder)
        stack.program = EPICAL

    follow_manual(stack, "A backup")
    (stack.folder / ".env").write_text("EPICAL_TASK=./task.toml\nEPICAL_STANDBY=1\n")
    follow_manual(stack, "An upgrade", pull=pull)

    assert [container.process.args[0] for container in replicas(stack)] == [EPICAL, EPICAL]
    assert answers(stack) == given
    for event, revisions in history(team.lead, told).items():
        assert [{key: each[key] for key in told[event][0]} for each in revisions] == told[event]
    assert team.helpdesk.lease() == [held]
    team.helpdesk.answer(held, "other")
    assert answers(stack) - given == {(event_id(held), "helpdesk", "other"): 1}


def test_two_people_label_on_their_first_links_through_three_kills(stack, team, visit):  # noqa: F811
    before, people = answers(stack), {}
    for name, person in vars(team).items():
        people[name] = Labeller(page := visit("about:blank"))
        page.goto(person.link)
    both = list(people.values())
    label_until(both, lambda: all(person.saved_at for person in both))
    waits = [label_through_takeover(stack, both) for _ in range(3)]
    print("After each kill, somebody waited", ", ".join(f"{wait:.1f} s" for wait in waits))
    finish(both)

    assert [person.navigations for person in both] == [1, 1]
    saved = saved_answers(people)
    assert answers(stack) - before == saved
    assert set(saved.values()) == {1}
    for event, revisions in history(
        team.lead, [event for event, *_ in saved][::5] + both[0].saved_events
    ).items():
        assert [each["source"] for each in revisions].count("queried") == 1, event


def test_labellers_on_the_host_gives_the_command_whose_link_works(stack):
    refusal = on_host(stack, "labellers", "add", "night shift", "--oracle", "human", status=2).stderr
    command = re.search("^  docker compose exec epical epical (.*)", refusal, re.MULTILINE)[1]
    newcomer = client(in_stack(stack, *shlex.split(command)))
    assert newcomer.call("session")["name"] == "night shift"


def test_an_edit_reaches_every_replica_at_the_next_up_and_a_mistake_none(stack, team):
    task_file, before = stack.folder / "task.toml", [container.process for container in replicas(stack)]
    task_file.write_text(TASK.replace("labels", "lables"))
    with pytest.raises(AssertionError, match="did you mean 'labels'"):
        stack.up()
    assert [process.poll() for process in before] == [None, None]

    task_file.write_text(f'question = "Is it about money?"\n{TASK}')
    assert b"not running the task as it is here" in on_host(stack, "doctor").stdout
    stack.up()
    assert [process.poll() for process in before] == [0, 0]
    assert team.lead.call("session")["question"] == "Is it about money?"


def test_scorers_join_beside_a_standby_and_the_known_labels_are_found(stack, team):
    (stack.folder / "known.jsonl").write_text(json.dumps({"id": "old", "text": "a fee", "label": "money"}))
    with (stack.folder / ".env").open("a") as variables:
        variables.write("EPICAL_SERVE_OPTIONS=--known /task/known.jsonl --trust-known\n")
    follow_manual(stack, "A standby and scorers")
    in_stack(stack, "feed", "-", *IN_STACK, stdin=b'{"id": "old", "text": "a fee"}\n')
    eventually(lambda: [each for each in team.lead.call("events?text=fee") if each["label"] == "money"])
    assert any("Scoring partitions" in scorer.log for scorer in stack.running["scorer"])
    ready = [httpx.get(f"http://127.0.0.1:{each.port('9464')}/readyz").is_success for each in replicas(stack)]
    assert ready == [each is active_replica(stack) for each in replicas(stack)]
    listed = re.search("^ok +replicas: (.*)", on_host(stack, "doctor").stdout.decode(), re.MULTILINE)[1]
    assert sorted(each.partition(".")[0] for each in listed.split(", ")) == [
        "epical",
        "scorer",
        "scorer",
        "standby",
    ]


def test_the_manuals_restore_brings_back_the_backup_of_the_last_release(stack):
    follow_manual(stack, "A backup", block=1, lines=2)
    assert answers(stack).total() == 6


def test_plain_down_removes_every_container(stack):
    assert len(replicas(stack)) == 4
    stack.down()
    assert stack.running == {}
