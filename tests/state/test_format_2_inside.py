"""What no command shows of 0.2.0's state: each query, vote and draw. Only this file looks into the core."""

from dataclasses import asdict

import orjson
import pytest

from epical.engine.counts import Counts
from epical.engine.engine import Engine
from epical.engine.labels.event_table import EventTable
from epical.engine.queries.cases import Stage
from epical.features.build import build_reader
from epical.runtime.stored import open_stored
from epical.state.migrations import migrate
from epical.state.table import StateTable
from epical.task.file import load_task
from epical.transport.kafka.backup import read_backup
from tests.support.releases import unpack


@pytest.fixture
def opened(request, tmp_path):
    expected, task = unpack(f"format_2/{request.param}", tmp_path), load_task(tmp_path / "task.toml")
    if request.param == "kafka":
        table = read_backup((tmp_path / "backup.jsonl").read_bytes().splitlines()).open(task)
        yield Engine(task, build_reader(task.input, task.hidden_fields), table=table), expected
    else:
        with open_stored(task, tmp_path / "state") as stored:
            yield stored.engine, expected


@pytest.mark.parametrize("opened", ["pool", "pass", "kafka"], indirect=True)
def test_every_open_query_waiting_event_and_vote_is_kept(opened):
    engine, expected = opened
    book, labels = engine.book, engine.task.labels
    assert {
        (case.event_id, query.id, query.oracle, query.purpose) for case in book if (query := case.open_query)
    } == {tuple(query.values()) for query in expected["open_queries"]}
    assert [case.event_id for case in book.stages[Stage.WAITING].values()] == expected["waiting_ids"]
    assert {
        case.event_id: [[vote.oracle, labels[vote.label]] for vote in case.votes]
        for case in book
        if case.votes
    } == expected["votes"]


@pytest.mark.parametrize("opened", ["pool"], indirect=True)
def test_a_proof_keeps_its_attempt_and_each_draw_with_its_chance_and_stake(opened):
    engine, expected = opened
    progress, labels = engine.state.pool, engine.task.labels
    assert (progress.phase, progress.attempts) == ("proving", expected["pool"]["attempts"])
    assert [
        asdict(draw) | {"event_id": engine.book[draw.case].event_id, "label": labels[draw.label]}
        for draw in progress.proof
    ] == [
        {key: draw[key] for key in draw.keys() - {"bin"}} | {"span": 0} for draw in expected["pool"]["proof"]
    ]


@pytest.mark.parametrize("opened", ["pass", "kafka"], indirect=True)
def test_a_pass_keeps_its_cause_and_its_place(opened):
    engine, expected = opened
    for key in ("cause", "decisions", "done", "end", "revised"):
        assert getattr(engine.state.agenda.running, key) == expected["pass"][key]


@pytest.mark.parametrize("opened", ["kafka"], indirect=True)
def test_error_control_keeps_its_answers_and_goes_on_imputing(opened):
    engine, _ = opened
    control = engine.state.evidence.control
    assert (control.risk.age, round(control.risk.answers.sum())) == (221, 104)
    assert control.threshold < 1
    assert engine.state.scoring.policy.threshold == control.closest_calls(1.0), "none has been counted yet"
    control.plan(engine.task.learner.target)
    assert control.asked_share < 0.01


@pytest.mark.parametrize("opened", ["pass", "kafka"], indirect=True)
def test_the_believed_labels_are_counted_as_their_rows_have_them(opened):
    engine, _ = opened
    rows = (engine.publisher.ids.get(each) for each in {case.event_id for case in engine.book})
    assert engine.counts.believed == sum(row.is_believed for row in rows if row) > 0


def test_a_vote_that_a_pool_has_published_stays_a_vote(tmp_path):
    """It has no case. If it passed for the reference's answer, the label that replaces it would count too."""
    unpack("format_2/pool", tmp_path)
    with open_stored(task := load_task(tmp_path / "task.toml"), tmp_path / "state") as stored:
        values = dict(stored.unopened_state.with_prefix(""))
    cases = [orjson.loads(values[key].partition(b"\n")[0]) for key in values if key.startswith("case/")]
    asked = next(case for case in cases if case["stage"] == "answered" and not case["votes"])
    block = {"ids": ["vote", "copy"], "digests": [7, asked["digest"]], "revisions": [0, 0]}
    values["ids/99"] = orjson.dumps(block | {"sources": ["queried"] * 2})
    values["core/evidence"] = orjson.dumps(orjson.loads(values["core/evidence"]) | {"pooled_believed": 1})
    (table := StateTable.new()).write(migrate(values, 2, task))
    ids = EventTable(table, Counts(), None)
    assert (ids.get("vote").is_believed, ids.get("copy").is_believed) == (True, False)


def test_the_answers_of_a_former_reference_are_uncovered_and_leave_the_bound_alone(tmp_path):
    unpack("format_2/kafka", tmp_path)
    task, records = load_task(tmp_path / "task.toml"), (tmp_path / "backup.jsonl").read_bytes().splitlines()
    values = dict(read_backup(records).with_prefix(""))

    def status():
        (table := StateTable.new()).write(migrate(dict(values), 2, task))
        return Engine(task, build_reader(task.input, task.hidden_fields), table=table).status()

    before = status()
    answers = {key: orjson.loads(value) for key, value in values.items() if key.startswith("answer/")}
    for key in [key for key, each in answers.items() if each["trusted"] and not each["retracted"]][:20]:
        values[key] = orjson.dumps(answers[key] | {"trusted": False})
    after = status()
    assert after.uncovered >= before.uncovered + 20
    assert after.error.bound == before.error.bound
