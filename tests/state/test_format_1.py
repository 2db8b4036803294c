"""State that the first release wrote opens whole."""

import sqlite3
from base64 import b64decode
from contextlib import closing
from dataclasses import asdict

import numpy as np
import orjson
import pytest

from epical.control import bound
from epical.engine.engine import Engine
from epical.engine.messages import Reversal
from epical.engine.queries.cases import Stage
from epical.features.build import build_reader
from epical.state.checksums import MANIFEST_KEY
from epical.state.table import StateTable
from epical.task.file import load_task
from oracle_adapters import Answer
from tests.support.commands import records_of
from tests.support.releases import unpack


def dumped(path):
    return {line["key"]: b64decode(line["base64"]) for line in records_of(path.read_bytes())}


def read_records(name, folder):
    if name != "files":
        return dumped(folder / ("backup.jsonl" if name == "kafka" else "scaled.state.jsonl"))
    with closing(sqlite3.connect(folder / "state" / "state.sqlite")) as database:
        return dict(database.execute("SELECT key, value FROM state"))


class Opened:
    def __init__(self, records, task):
        self.records, self.task, self.table = records, task, StateTable.of(records).open(task)
        self.values = dict(self.table)
        self.engine = Engine(task, build_reader(task.input, task.hidden_fields), table=self.table)

    def committed(self):
        self.engine.save()
        records = self.records | self.table.take_changes()
        return Opened({key: value for key, value in records.items() if value is not None}, self.task)


@pytest.fixture(params=["files", "kafka", "scorers"])
def fixture(request, tmp_path):
    expected = unpack(f"format_1/{request.param}", tmp_path)
    return Opened(read_records(request.param, tmp_path), load_task(tmp_path / "task.toml")), expected


def assert_whole(opened, expected):
    engine, old = opened.engine, expected["status"]
    status, book = engine.status(), engine.book
    said = "label", "oracle", "by", "query_id", "decision_id"
    for entry, answer in zip(engine.learner.log.in_force(), expected["answers"], strict=True):
        assert [getattr(entry, key) for key in said] == [answer[key] for key in said]
        assert entry.event_id == answer["event_id"] or entry.oracle == "warm_start"
    open_queries = {case.open_query.id for case in book if case.open_query}
    assert open_queries == {query["id"] for query in expected["open_queries"]}
    assert [case.event_id for case in book.shelf.values()] == expected["shelved_ids"]
    assert [case.event_id for case in book.stages[Stage.WAITING].values()] == expected["waiting_ids"]
    leaders = {case.event_id: book[case.leader].event_id for case in book.stages[Stage.COPY].values()}
    assert leaders == expected["copies"]
    decisions = [each | {"relabelled": 0, "taken_back": 0} for each in expected["decisions"]]
    assert list(map(asdict, engine.browser.decisions()[::-1])) == decisions
    assert engine.guidelines() == expected["guidelines"]
    assert asdict(engine.state.spending) == expected["spending"]
    for key in ("events", "queries", "audits", "answers", "abstentions", "epiphanies", "current"):
        assert getattr(status, key) == old[key]
    for name, oracle in old["oracles"].items():
        assert asdict(status.oracles[name]).items() >= oracle.items()
    error = status.imputed_error
    assert (error.audits, error.bound) == (old["error"]["audits"], old["error"]["bound"])
    unanswered = {case.event_id for case in book if case.audits and case.audits[0].outcome is None}
    assert unanswered == {audit["event_id"] for audit in expected["open_audits"]}
    position = expected["position"]
    if "rows" in position:
        position = {"inputs": [position | {"is_inherited": True}]}
    assert orjson.loads(opened.values["transport/position"]) == position
    assert {key: orjson.loads(opened.values[key]) for key in expected["adapter_state"]} == expected[
        "adapter_state"
    ]


def test_it_opens_whole_before_and_after_the_commit_that_migrates_it(fixture, monkeypatch):
    """With the wealth spread as that release spread it, the bets give its very bound."""
    stakes = bound.STAKES[:32]
    shares = np.where((stakes > 0.0025) & (stakes < 0.013), 8.0, 1.0)
    unused = np.full(len(bound.STAKES) - len(stakes), -np.inf)
    monkeypatch.setattr(bound, "_LOG_SHARES", np.append(np.log(shares / shares.sum()), unused))
    opened, expected = fixture
    assert_whole(opened, expected)
    migrated = opened.committed()
    assert_whole(migrated, expected)
    assert b'"format":3' in migrated.records[MANIFEST_KEY]
    assert migrated.values.keys().isdisjoint(["core/shape", "model/0", "guard/0"])


def test_its_model_is_rebuilt_and_its_open_queries_and_audits_can_be_answered(fixture):
    opened, expected = fixture
    engine, audits = opened.engine, opened.engine.status().imputed_error.audits
    events = [engine.book.with_query_id(query["id"])[0].event for query in expected["open_queries"]]
    truths = [orjson.loads(event.payload)["truth"] for event in events]
    answers = [
        Answer(query["id"], truth) for query, truth in zip(expected["open_queries"], truths, strict=True)
    ]
    assert (
        engine.step([*answers, *(Reversal(each["id"], "lead") for each in expected["decisions"])], 0).refusals
        == []
    )
    assert engine.status().answers >= expected["status"]["answers"] + len(answers)
    assert engine.status().imputed_error.audits > audits
    examples = engine.learner.log.examples[:100]
    views = examples[0].event.featurizer.views([example.event.event for example in examples])
    assert (engine.learner.predictor.predict(views) == [example.label for example in examples]).mean() > 0.9


def test_audits_against_a_first_oracle_that_is_no_longer_the_reference_are_set_aside(tmp_path):
    unpack("format_1/scorers", tmp_path)
    with (tmp_path / "task.toml").open("a") as file:
        file.write('\n[[oracles]]\nkind = "human"\n')
    status = Opened(read_records("scorers", tmp_path), load_task(tmp_path / "task.toml")).engine.status()
    assert (status.reference_oracle, status.error.audits, status.warming_up) == ("human", 0, True)
