"""One run of the default stack, with a real broker and a real Prometheus. The tests follow its story."""

import re
import shutil
import time
from collections import Counter
from contextlib import suppress
from itertools import accumulate

import orjson
import pytest

from epical.task.kafka import KafkaSettings
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topics import read_topic
from tests.deploy.compose import copy_stack
from tests.deploy.dashboards import ANNOTATIONS, QUERIES, SOURCE, Viewer
from tests.deploy.rehearsal import Rehearsal
from tests.support.commands import epical, records_of
from tests.support.kafka import missing_programs
from tests.support.tickets import ticket_lines

pytestmark = [
    pytest.mark.kafka,
    pytest.mark.slow,
    pytest.mark.skipif(bool(missing_programs()), reason="needs Java and Maven"),
    pytest.mark.skipif(
        not all(map(shutil.which, ["prometheus", "caddy", "wget"])), reason="needs Prometheus, Caddy and wget"
    ),
]

FEEDING_SECONDS = 90
"""Of the two minutes in which an epiphany must show. The rest is for starting."""
UNSET_LIMITS = {("Budget used", "budget.share"), ("Error over all labels", "overall_error")}
OF_SCORERS = {("Age of the scorers' model", "{{instance}}")}
TASK = ("--task", "/data/task.toml")


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    rehearsal = Rehearsal(copy_stack(tmp_path_factory.mktemp("stack")))
    try:
        rehearsal.started = time.monotonic()
        rehearsal.up()
        yield rehearsal
    finally:
        rehearsal.close()


@pytest.fixture(scope="module")
def viewer(stack):
    return Viewer(stack.reach(SOURCE["url"]))


def settles(look, wanted, seconds=120):
    """Prometheus is a scrape and an evaluation behind."""
    deadline = time.monotonic() + seconds
    while look() != wanted and time.monotonic() < deadline:
        time.sleep(1)
    assert look() == wanted


def host_address(stack):
    return f"127.0.0.1:{stack.variables['EPICAL_KAFKA_PORT']}"


def topic(stack, role):
    clients = Clients(KafkaSettings(bootstrap_servers=host_address(stack)))
    return [orjson.loads(value) for _, value in read_topic(clients, f"demo.{role}")]


def feed(stack, lines, service="epical"):
    fed = stack.running[service][0].run("epical", "feed", "-", *TASK, stdin=b"".join(lines))
    assert fed.returncode == 0, fed.stderr


def events_before_epiphany(records):
    """No oracle of the demo can label a shelved event in any other way."""
    sources = {}
    for record in records:
        if (sources.get(record["id"]), record["source"]) == ("abstained", "queried"):
            return len(sources)
        sources[record["id"]] = record["source"]
    raise AssertionError("no shelved event has been labelled")


def test_an_epiphany_is_marked_within_two_minutes(stack, viewer):
    settles(lambda: viewer.stat("operations", "Learner"), [1])
    settles(lambda: bool(viewer.lines(ANNOTATIONS["Epiphanies"])), True, seconds=300)
    print(f"The first epiphany showed {time.monotonic() - stack.started:.0f} s after the start")
    # Counted in the topic's events, so that neither a busy machine nor a late scrape can fail it.
    command = stack.services["feeder"]["command"]
    rate = float(command[command.index("--rate") + 1])
    assert events_before_epiphany(topic(stack, "labels")) <= rate * FEEDING_SECONDS


@pytest.mark.timeout(1500)
def test_the_target_is_confirmed_by_an_early_proof(stack, viewer):
    """By default the first would come after 100,000 events, which take the feeder over 16 minutes."""
    # The draws are secret, and some call for passes that the proof must wait for.
    settles(lambda: bool(viewer.lines(ANNOTATIONS["Proofs"])), True, seconds=1200)
    settles(lambda: viewer.stat("learning", "Target"), [1])
    ((_, labels),) = viewer.lines("max(epical_proved_labels) > 0")
    # The machine's speed decides how many labels a proof covers, and how many proofs end before a scrape.
    totals = accumulate(proof["events"] for proof in topic(stack, "proofs"))
    assert labels[0] in [pytest.approx(total, rel=0.05) for total in totals]


def test_every_panel_has_data_and_every_alert_is_quiet(viewer):
    # The demo leaves two limits unset. The last test sets them.
    settles(viewer.empty_panels, UNSET_LIMITS | OF_SCORERS)
    for (_, _, title, legend), query in QUERIES.items():
        for labels, _ in viewer.lines(query):
            assert set(re.findall(r"\{\{(\w+)\}\}", legend)) <= labels.keys(), title
    assert viewer.get("/label/job/values", **{"match[]": "epical_info"}) == ["epical"]
    rules = [rule for group in viewer.get("/rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    assert [rule["name"] for rule in rules if rule.get("state") == "firing"] == []


def test_the_doctor_is_content_on_the_host_and_in_the_container(stack):
    on_host = {"EPICAL_KAFKA__BOOTSTRAP_SERVERS": host_address(stack)}
    for done in (
        epical("doctor", "--task", stack.folder / "deploy/tasks/demo.toml", environment=on_host),
        stack.running["epical"][0].run("epical", "doctor", *TASK),
    ):
        assert {line.split()[0] for line in done.stdout.splitlines()} == {b"ok"}, done


def test_the_counts_equal_those_in_the_topics(stack, viewer):
    assert stack.remove("feeder") == [0]
    events = len(topic(stack, "events"))
    feed(stack, [ticket_lines(1)[0], b"{not json\n", b"[]\n"])
    settles(lambda: viewer.stat("learning", "Events"), [events + 1])
    settles(lambda: viewer.now("sum(job_reason:epical_rejections_total)"), [2])
    # A fit or a second pass may still revise labels after the last event.
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(AssertionError):
            return assert_counts_equal(stack, viewer, events)
        time.sleep(2)
    return assert_counts_equal(stack, viewer, events)


def assert_counts_equal(stack, viewer, events):
    labels, queries = topic(stack, "labels"), topic(stack, "queries")
    assert len(topic(stack, "rejected")) == 2
    assert len({record["id"] for record in labels}) == events + 1
    newest, times_asked = {each["id"]: each for each in labels}, Counter(each["event_id"] for each in queries)
    # An event that waits for its second oracle has had a reply from the first.
    asked = [
        each
        for each, times in times_asked.items()
        if times > 1 or newest[each].get("reason") != "awaiting_answer"
    ]
    assert viewer.stat("learning", "Queries saved") == [events + 1 - len(asked)]
    assert viewer.stat("learning", "Share asked") == [pytest.approx(len(asked) / (events + 1))]
    for (source, label), count in Counter((each["source"], each["label"] or "") for each in labels).items():
        series = f'job_source_label:epical_labels_total{{source="{source}", label="{label}"}}'
        assert viewer.now(series) == [count]
    for oracle, count in Counter(query["oracle"] for query in queries).items():
        assert viewer.now(f'job_oracle:epical_oracle_queries_total{{oracle="{oracle}"}}') == [count]
    exported = records_of(stack.running["epical"][0].run("epical", "export", *TASK).stdout)
    believed = sum(record["source"] == "queried" and record.get("oracle") == "crowd" for record in exported)
    assert viewer.now("epical_believed_labels") == [pytest.approx(believed, rel=0.1)]
    for source, count in Counter(record["source"] for record in exported).items():
        assert viewer.now(f'epical_current_labels{{source="{source}"}}') == [count]


def test_the_dashboards_stay_right_when_the_standby_takes_over(stack, viewer):
    (events,), marks = viewer.stat("learning", "Events"), viewer.lines(ANNOTATIONS["Epiphanies"])
    (stack.folder / ".env").write_text(
        "EPICAL_STANDBY=1\nEPICAL_BUDGET__SHARE=0.5\nEPICAL_LEARNER__OVERALL_ERROR=0.02\n"
    )
    stack.up(only=["standby"])
    settles(lambda: viewer.stat("operations", "Replicas"), [2])
    assert (viewer.stat("operations", "Learner"), viewer.stat("learning", "Events")) == ([1], [events])

    stack.remove("epical", kill=True)
    feed(stack, ticket_lines(3)[1:], "standby")
    settles(lambda: viewer.stat("learning", "Events"), [events + 2])
    settles(lambda: viewer.stat("operations", "Replicas") + viewer.stat("operations", "Learner"), [1, 1])
    assert viewer.now("resets(job:epical_events_total[1h])") == [0]
    assert len(viewer.lines("epical_events_total")) == 2
    assert viewer.lines(ANNOTATIONS["Epiphanies"]) == marks
    assert viewer.empty_panels() == OF_SCORERS
