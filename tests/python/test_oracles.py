"""Chains, functions that are called at once, the `llm` oracle, known labels and budgets."""

import asyncio
import threading
from collections import Counter
from contextvars import ContextVar

import pandas
import pytest

import epical
from tests.python.test_label import KEYWORDS, ROWS, Asked, truth
from tests.support.fake_llm import FakeLlm
from tests.support.formats import tickets_in_two

SOME, MANY = ROWS[:40], tickets_in_two(1500)
TRUTH = list(map(truth, SOME))
PATIENCE = 60


class Crowding:
    """Holds the first calls until `limit` are under way, and notes the most that ever are."""

    def __init__(self, limit):
        self.limit, self.inside, self.most = limit, 0, 0
        self.lock, self.is_full = threading.Lock(), threading.Event()

    def enter(self, step):
        with self.lock:
            self.inside += step
            self.most = max(self.most, self.inside)
            if self.inside == self.limit:
                self.is_full.set()

    def plain(self, row):
        self.enter(1)
        assert self.is_full.wait(PATIENCE)
        self.enter(-1)
        return truth(row)

    async def awaited(self, row):
        self.enter(1)
        async with asyncio.timeout(PATIENCE):
            while not self.is_full.is_set():
                await asyncio.sleep(0.001)
        self.enter(-1)
        return truth(row)


@pytest.mark.parametrize(
    ("kind", "given", "limit"), [("awaited", None, 8), ("awaited", 20, 20), ("plain", 5, 5)]
)
def test_calls_overlap_up_to_the_limit_also_inside_a_running_loop(kind, given, limit):
    crowding = Crowding(limit)

    async def cell():
        return epical.label(SOME, **KEYWORDS, oracle=getattr(crowding, kind), concurrency=given)

    assert (asyncio.run(cell()).labels, crowding.most) == (TRUTH, limit)


def test_an_async_function_keeps_its_loop_and_the_callers_context():
    setting, seen = ContextVar("setting"), set()

    async def ask(row):
        seen.add((asyncio.get_running_loop(), setting.get()))
        return truth(row)

    setting.set("mine")
    for oracle in (ask, lambda row: ask(row)):
        assert epical.label(SOME[:5], **KEYWORDS, oracle=oracle).labels == TRUTH[:5]
    assert [value for _, value in seen] == ["mine"]


@pytest.mark.parametrize("failure", [OSError("the model is down"), KeyboardInterrupt()])
def test_a_failure_reaches_the_caller_and_the_calls_under_way_are_kept(tmp_path, failure):
    answered, has_failed = [], threading.Event()

    async def ask(row):
        answered.append(row["id"])
        if len(answered) == 10:
            answered.pop()
            has_failed.set()
            raise failure
        while not has_failed.is_set():
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.8)  # By now the run has been dropped, unless the machine is slow.
        return truth(row)

    with pytest.raises(type(failure)) as raised:
        epical.label(SOME, **KEYWORDS, oracle=ask, concurrency=10, state=tmp_path)
    assert (raised.value, len(answered)) == (failure, 9)
    result = epical.label(SOME, **KEYWORDS, oracle=(rest := Asked()), concurrency=10, state=tmp_path)
    assert result.labels == TRUTH
    assert result.report["answers"] == len(answered) + len(rest)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_batched_function_gets_lists_and_again_the_rows_that_it_got_wrong(is_async):
    batches = []

    def ask(rows):
        batches.append([row["id"] for row in rows])
        is_new = sum(SOME[3]["id"] in each for each in batches) == 1
        return pandas.Series(["mony" if is_new and row == SOME[3] else truth(row) for row in rows])

    async def ask_later(rows):
        return ask(rows)

    oracle = epical.batched(ask_later if is_async else ask, size=16)
    assert epical.label(SOME, **KEYWORDS, oracle=oracle).labels == TRUTH
    assert (max(map(len, batches)), [SOME[3]["id"]] in batches) == (16, True)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda rows: ["money"], "got 4 rows, and returned 1 replies"),
        (lambda rows: "money", "a list with a reply for each row, and this is a str"),
        (lambda rows: ["mony"] * len(rows), "3 rows in a row got no label"),
    ],
)
def test_a_batched_function_that_gives_no_labels_ends_the_run(function, cause):
    with pytest.raises(epical.UsageError, match=cause):
        epical.label(SOME, **KEYWORDS, oracle=epical.batched(function, size=4))


def guess(row):
    """It errs on every fourth row, and knows when."""
    is_right = sum(row["id"].encode()) % 4 > 0
    other = {"money": "other", "other": "money"}[truth(row)]
    return epical.Vote(truth(row), 0.95) if is_right else epical.Vote(other, 0.55)


def test_votes_with_a_confidence_spare_the_reference():
    """The text says nothing here, so the model cannot help."""
    rows = [row | {"text": f"row {place}"} for place, row in enumerate(MANY[:900])]
    threads = set()

    def person(row):
        threads.add(threading.current_thread())
        return truth(row)

    result = epical.label(rows, **KEYWORDS, oracle=[guess, person], concurrency=4, target_error=0.1)
    assert result.report["target_verdict"] == "confirmed"
    assert result.report["oracles"]["function"]["answers"] < 500
    assert sum(label != truth(row) for label, row in zip(result.labels, rows, strict=True)) < 60
    assert threads == {threading.current_thread()}


def test_each_function_of_a_chain_goes_on_with_its_own_answers(tmp_path):
    votes = Counter()

    def contrary(row):
        votes[row["id"]] += 1
        return "other"

    call = KEYWORDS | {"state": tmp_path, "target_error": 0.1}
    with pytest.raises(OSError, match="down"):
        epical.label(ROWS, **call, oracle=[contrary, first := Asked(25, OSError("down"))])
    result = epical.label(ROWS, **call, oracle=[contrary, rest := Asked()])
    answers = {each["id"]: each["label"] for each in result.records if each.get("oracle") == "function"}
    assert answers == {row["id"]: truth(row) for row in ROWS if row["id"] in first + rest}
    assert set(votes.values()) == {1}
    assert list(result.report["oracles"]) == ["contrary", "function"]


def test_the_llm_oracle_is_told_the_question_and_the_descriptions():
    labels = {"money": "Charges and refunds", "other": None}
    words = {"question": "Is it about money?", "guidelines": "Vouchers are money."}
    with FakeLlm() as server:
        oracle = epical.llm("any", base_url=server.url, token="sk-1")
        result = epical.label(SOME, labels=labels, text="text", show_only="truth", oracle=oracle, **words)
    assert result.labels == TRUTH
    prompt = server.requests[0].body["messages"][0]["content"]
    assert [each for each in (labels["money"], *words.values()) if each not in prompt] == []


@pytest.mark.parametrize("concurrency", [None, 8])
def test_a_budget_caps_the_reference_and_not_the_votes_and_can_be_raised(tmp_path, caplog, concurrency):
    call = KEYWORDS | {"state": tmp_path, "target_error": 0.05, "concurrency": concurrency}
    call["oracle"] = [guess, asked := Asked()]
    result = epical.label(MANY[:700], **call, budget=50)
    assert (len(asked), result.report["oracles"]["guess"]["answers"] > 100) == (50, True)
    assert "unproven: the budget is spent" in result.summary
    assert {each["reason"] for each in result.records if each["source"] == "provisional"} == {"over_budget"}
    assert caplog.messages == [result.summary]
    assert epical.label(MANY[:700], **call, budget=700).report["target_verdict"] == "confirmed"


def test_known_rows_teach_the_model_what_a_small_budget_cannot():
    known = pandas.DataFrame(MANY[:600]).rename(columns={"truth": "label"}).assign(note="not in the rows")
    rows, right = MANY[600:1000], []
    for more in ({}, {"known": known}):
        result = epical.label(rows, **KEYWORDS, oracle=(asked := Asked()), budget=4, **more)
        right.append(sum(label == truth(row) for label, row in zip(result.labels, rows, strict=True)))
        assert len(asked) == 4
    assert right[0] < 0.9 * len(rows) < right[1]


def test_rows_that_are_known_and_trusted_are_not_asked_about():
    frame = pandas.DataFrame(SOME).drop(columns="id").assign(label=TRUTH[:30] + [None] * 10)
    asked = []
    call = KEYWORDS | {"known": frame[::-1], "trust_known": True}
    result = epical.label(frame[5:], **call, oracle=lambda row: asked.append(row["label"]) or truth(row))
    assert (result.labels, set(asked)) == (TRUTH[5:], {None})
    assert sum(each["answers"] for each in result.report["labels"].values()) == len(SOME)
