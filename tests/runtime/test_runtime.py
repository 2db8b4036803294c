"""The commit routine and the adapters' threads, with the real core over a store in memory."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any

import orjson
import pytest

from epical.demo.stream import demo_task, ticket_messages
from epical.engine.engine import Engine
from epical.engine.messages import Descriptions
from epical.errors import EpicalError
from epical.features.build import build_reader
from epical.monitoring.server import health
from epical.runtime.guidelines import Version
from epical.runtime.inbox import Inbox, UnavailableError
from epical.runtime.labels import Request
from epical.runtime.runtime import Runtime
from epical.state.table import StateTable
from epical.task.labels_in_force import LabelEdit
from epical.task.learner import BudgetSettings
from epical.transport.contract import TransportError
from oracle_adapters import Answer, Oracle, OracleError, OracleSettings
from oracle_adapters.topic import TopicSettings
from tests.support.commands import eventually


class Memory:
    """`fail_next` is "before" or "after": the next commit fails on that side of becoming durable."""

    keeps_state, is_whole, keeps_all_ids, can_reread = True, False, False, False

    def __init__(self, reader, events, finite):
        self.reader, self.messages, self.finite = reader, list(islice(ticket_messages(0), events)), finite
        self.state, self.labels, self.queries = {}, [], []
        self.fail_next, self.fail_at_answer = None, False
        self.may_commit = threading.Event()
        self.may_commit.set()
        self.held_up = threading.Event()

    def open(self):
        return StateTable.of(self.state)

    def seek(self, position):
        self.at, self.exhausted = int(position or 0), False

    def adopt(self, task):
        self.task = task

    def past(self, task, reader, stored):
        return None

    def poll(self, limit, wait_seconds):
        messages = self.messages[self.at : self.at + min(limit, 100)]
        self.at += len(messages)
        if not messages:
            self.exhausted = self.finite
            time.sleep(wait_seconds)
        return [self.reader.read(messages)] if messages else []

    def position(self):
        return b"%d" % self.at

    def commit(self, effects, records):
        if not self.may_commit.is_set():
            self.held_up.set()
            self.may_commit.wait()
        if self.fail_at_answer and any(each["source"] == "queried" for each in effects.labels):
            self.fail_at_answer, self.fail_next = False, "before"
        failure, self.fail_next = self.fail_next, None
        if failure != "before":
            self.state |= records
            for key in [key for key, value in records.items() if value is None]:
                del self.state[key]
            self.labels += effects.labels
            self.queries += effects.queries
        if failure:
            raise TransportError("injected")

    def close(self):
        pass


class BackEnd(Oracle):
    def __init__(self, error=None, label=None):
        self.error, self.label = error, label
        self.polls, self.polling, self.paused = 0, threading.Event(), threading.Event()
        self.polling.set()
        self.contexts, self.submitted, self.replies, self.called_at = [], [], [], []

    def submit(self, queries):
        self.called_at.append(time.monotonic())
        if self.error:
            raise self.error
        self.submitted += queries
        self.replies += [Answer(query.id, self.label) for query in queries if self.label]

    def poll(self):
        self.polls += 1
        if not self.polling.is_set():
            self.paused.set()
            self.polling.wait(60)
        replies, self.replies = self.replies, []
        return replies

    def withdraw(self, query_ids):
        pass


class Scripted(OracleSettings):
    back_end: Any

    def build(self, context):
        self.back_end.contexts.append(context)
        return self.back_end


def assemble(*back_ends, events=5, finite=False, **tables):
    task = demo_task()
    reader = build_reader(task.input, task.hidden_fields)
    chain = [Scripted(kind=f"oracle{number}", back_end=each) for number, each in enumerate(back_ends)]
    store = Memory(reader, events, finite)
    return Runtime(task.model_copy(update={"oracles": chain or task.oracles, **tables}), reader, store), store


@contextmanager
def running(runtime):
    with ThreadPoolExecutor() as pool:
        run = pool.submit(runtime.run)
        try:
            yield pool
        finally:
            runtime.stop()
            run.result()


@pytest.mark.parametrize("side", ["before", "after"])
def test_failed_commits_change_nothing_in_the_output(side):
    unbroken, expected = assemble(events=2000, finite=True)
    unbroken.run()
    runtime, store = assemble(events=2000, finite=True)
    failures = {300, 1700}

    def fail_on_cue(status):
        if status.events in failures:
            failures.remove(status.events)
            store.fail_next = side

    runtime.run(fail_on_cue)
    assert store.labels == expected.labels
    assert (runtime.vitals.commit_failures, runtime.vitals.restores) == (2, 3)


@pytest.mark.parametrize("method", ["step", "save"])
def test_a_fault_in_the_core_commits_nothing_and_ends_the_run(method, monkeypatch):
    runtime, store = assemble()
    monkeypatch.setattr(Engine, method, lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        runtime.run()
    assert (store.state, store.labels) == ({}, [])


def test_nobody_hears_of_a_query_or_an_answer_before_its_commit():
    back_end = BackEnd()
    runtime, store = assemble(back_end)
    store.may_commit.clear()
    with running(runtime) as pool:
        store.held_up.wait(60)
        polls = back_end.polls
        eventually(lambda: back_end.polls > polls + 1)
        heard_early = list(back_end.submitted)
        store.may_commit.set()
        query = eventually(lambda: back_end.submitted)[0]

        store.held_up.clear()
        store.may_commit.clear()
        saved = pool.submit(runtime.submit, [Answer(query.id, "billing")])
        store.held_up.wait(60)
        confirmed_early = saved.done()
        store.may_commit.set()
        assert (heard_early, confirmed_early, saved.result()) == ([], False, [])
        assert [each["id"] for each in store.labels if each["source"] == "queried"] == [query.event_id]


def test_a_failed_commit_loses_the_answer_and_the_adapter_state_together():
    back_end = BackEnd()
    runtime, store = assemble(back_end)
    with running(runtime):
        asked = list(eventually(lambda: back_end.submitted))
        back_end.polling.clear()  # After a poll the service would commit the state by itself.
        back_end.paused.wait(60)
        old = back_end.contexts[0]
        old.state["paid"] = 1
        old.commit([])
        store.fail_at_answer = True
        old.state["paid"] = 2
        with pytest.raises(UnavailableError):
            old.commit([Answer(asked[0].id, "billing")])

        back_end.polling.set()
        eventually(lambda: len(back_end.submitted) == 2 * len(asked))
        assert {query.id for query in back_end.submitted} == {query.id for query in asked}
        assert dict(back_end.contexts[1].state) == {"paid": 1}
        assert runtime.inspect(Engine.status).answers == 0
        with pytest.raises(UnavailableError):
            old.commit([])


def test_each_caller_gets_its_own_refusals():
    back_end = BackEnd()
    runtime, _ = assemble(back_end)
    with running(runtime) as pool:
        query = eventually(lambda: back_end.submitted)[0]
        answers = [Answer(query.id, "sales"), Answer("nobody-asked", "billing"), Answer(query.id, "billing")]
        refusals = pool.map(runtime.submit, [[answer] for answer in answers])
        assert [[each.reason for each in some] for some in refusals] == [
            ["unknown_label"],
            ["unknown_query"],
            [],
        ]


def test_a_back_end_that_is_down_stalls_nothing_and_loses_no_query():
    back_end = BackEnd(OracleError("429", retry_after_seconds=0.8))
    runtime, store = assemble(back_end, events=300)
    with running(runtime):
        eventually(lambda: len({each["id"] for each in store.labels}) == 300 and back_end.called_at[1:])
        assert back_end.called_at[1] - back_end.called_at[0] >= 0.8
        assert health(runtime.vitals) == {
            "status": "degraded",
            "problem": None,
            "oracles": {"oracle0": "429"},
        }
        back_end.error = None
        eventually(lambda: health(runtime.vitals)["status"] == "ok")
        assert [query.id for query in back_end.submitted] == [query.id for query in store.queries]


def test_an_error_that_waiting_cannot_mend_moves_queries_on():
    runtime, store = assemble(
        BackEnd(OracleError("wrong key", retryable=False)), BackEnd(label="billing"), finite=True
    )
    status = runtime.run()
    assert (status.abstentions, status.current["queried"]) == (0, 5)
    assert {each["oracle"] for each in store.labels if each["source"] == "queried"} == {"oracle1"}


def test_at_the_last_oracle_it_ends_a_file_and_keeps_the_queries():
    back_end = BackEnd(OracleError("wrong key", retryable=False), label="billing")
    runtime, _ = assemble(back_end, finite=True)
    with pytest.raises(EpicalError, match="oracle0 cannot answer: wrong key"):
        runtime.run()
    back_end.error = None
    assert runtime.run().current["queried"] == 5


def test_the_text_of_an_unexpected_error_is_not_logged(caplog):
    runtime, _ = assemble(BackEnd(RuntimeError("Bearer s3cret")))
    with running(runtime):
        problem = eventually(lambda: runtime.vitals.oracles["oracle0"].problem)
    assert problem.startswith("RuntimeError at test_runtime.py")
    assert problem in caplog.text
    assert "s3cret" not in caplog.text + orjson.dumps(health(runtime.vitals)).decode()


def test_a_stream_names_a_mistyped_field_in_its_log(caplog):
    runtime, _ = assemble(oracles=[Scripted(kind="typo", back_end=BackEnd(), fields=["subjet"])])
    with running(runtime):
        eventually(lambda: "names 'subjet', which is not in the first 5 events" in caplog.text)


def test_a_file_waits_for_the_oracle_when_the_queue_is_full():
    budget = BudgetSettings(max_open_queries=3)
    runtime, store = assemble(BackEnd(label="billing"), events=30, finite=True, budget=budget)
    open_queries = []
    status = runtime.run(lambda status: open_queries.append(status.oracles["oracle0"].open_queries))
    assert (status.events, open_queries[-1]) == (30, 0)
    assert 0 < max(open_queries) <= 3
    assert "queue_full" not in {each.get("reason") for each in store.labels}


def test_the_core_hears_the_descriptions_before_any_event_and_again_after_each_edit_or_restore(monkeypatch):
    stepped, step = [], Engine.step
    monkeypatch.setattr(Engine, "step", lambda *given: stepped.extend(given[1]) or step(*given))
    runtime, store = assemble(BackEnd())
    described = {runtime.task.labels[0]: "The first of them"}

    def heard():
        return [each.by_label for each in list(stepped) if isinstance(each, Descriptions)]

    with running(runtime):
        eventually(lambda: store.queries)
        assert stepped[0] == Descriptions(at_first := runtime.guidelines.current.descriptions)
        assert runtime.guidelines.edit(Version("", described, "someone"), based_on=0)
        runtime.save("oracle0")
        assert heard() == [at_first, described]
        store.fail_next = "before"
        with pytest.raises(UnavailableError):
            runtime.submit([Answer(store.queries[0].id, runtime.task.labels[0])])
        eventually(lambda: len(heard()) == 3)
    assert heard() == [at_first, described, described]


@pytest.mark.parametrize("keeps_state", [True, False])
def test_a_change_of_the_labels_keeps_the_inputs_place_and_lists_them_in_a_topics_open_queries(keeps_state):
    runtime, store = assemble(oracles=[TopicSettings(kind="topic")])
    store.keeps_state = keeps_state
    with running(runtime):
        asked = eventually(lambda: len(store.queries) == 5 and list(store.queries))
        runtime.change_labels(Request(LabelEdit("add", "travel"), "lead", runtime.labels.version))
        assert [query.id for query in store.queries] == [query.id for query in asked] * 2
        assert store.task.labels[-1] == "travel"
        assert runtime.submit([Answer(asked[0].id, "travel")]) == []
        assert runtime.inspect(lambda engine: engine.counts.events) == 5
    assert [each["label"] for each in store.labels if each["source"] == "queried"] == ["travel"]


def test_a_change_of_the_labels_that_is_made_at_once_is_not_said_to_have_failed(monkeypatch):
    runtime, store = assemble(oracles=[TopicSettings(kind="topic")])
    submit = Inbox.submit

    def submit_late(inbox, *arguments):
        eventually(lambda: "travel" in runtime.task.labels)
        return submit(inbox, *arguments)

    with running(runtime):
        eventually(lambda: store.queries)
        monkeypatch.setattr(Inbox, "submit", submit_late)
        runtime.change_labels(Request(LabelEdit("add", "travel"), "lead", runtime.labels.version))
        assert store.task.labels[-1] == "travel"


def test_a_change_of_the_labels_whose_commit_fails_is_not_made_and_can_be_sent_again():
    runtime, store = assemble(BackEnd())
    adopt = store.adopt

    def fail_next_commit(task):
        store.fail_next, store.adopt = "before", adopt

    with running(runtime):
        eventually(lambda: store.queries)
        request = Request(LabelEdit("rename", "billing", "finance"), "lead", runtime.labels.version)
        store.adopt = fail_next_commit
        with pytest.raises(UnavailableError):
            runtime.change_labels(request)
        eventually(lambda: runtime.vitals.status)
        assert "billing" in runtime.task.labels
        runtime.change_labels(request)
        assert "finance" in runtime.task.labels
