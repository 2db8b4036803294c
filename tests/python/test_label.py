"""The `epical` package."""

import json
import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import epical
from tests.support.files import TASK, Folder, requests, table
from tests.support.formats import tickets_in_two

ROWS = tickets_in_two(300)
FEW = requests(range(6))
KEYWORDS = {"labels": ["money", "other"], "text": ["text"], "ignore": ["truth"]}


def truth(row):
    return row["truth"]


class Asked(list):
    """An oracle that keeps the ids that it has answered about, and fails after some."""

    def __init__(self, patience=None, failure=None):
        self.patience, self.failure = patience, failure

    def __call__(self, row):
        if len(self) == self.patience:
            raise self.failure
        self.append(row["id"])
        return row["truth"]


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path, TASK + '[learner]\nmodel = "linear"\ntarget_error = 0.1\n')


def test_it_gives_the_labels_and_the_report_that_the_command_gives(folder):
    folder.label(table(ROWS), report_file=folder.path / "report.json", seed=3)
    by_id = folder.export()
    result = epical.label(ROWS, task=folder.task, seed=3)
    assert [each | {"event": None} for each in result.records] == [
        by_id[row["id"]] | {"event": None} for row in ROWS
    ]
    assert result.report == json.loads((folder.path / "report.json").read_text())
    assert epical.label(ROWS, task=folder.task, oracle=truth, seed=3).labels == result.labels
    assert result.report["imputed"] > 50
    assert result.predict([{"text": row["text"]} for row in ROWS[:20]]) == [row["truth"] for row in ROWS[:20]]


@pytest.mark.parametrize("kind", [pandas.DataFrame, polars.DataFrame, pyarrow.Table.from_pylist, iter])
def test_every_kind_of_rows_reaches_the_function_as_the_same_dicts(kind):
    rows = [
        {"text": "a", "truth": "money", "n": 0.5, "day": date(2025, 1, 2), "tags": ["x"]},
        {"text": None, "truth": "other", "n": None, "day": None, "tags": []},
    ]
    seen = []
    result = epical.label(kind(rows), **KEYWORDS, oracle=lambda row: seen.append(row) or row["truth"])
    assert [(each["id"], each["label"]) for each in result.records] == [("1", "money"), ("2", "other")]
    assert sorted(seen, key=truth) == [rows[0] | {"day": "2025-01-02"}, rows[1]]


def test_the_gaps_and_arrays_of_pandas_are_read():
    columns = {"n": pandas.array([None], "Int64"), "at": pandas.to_datetime([None]), 0: [np.float32([0.5])]}
    columns |= {"band": pandas.cut([1], [0, 2]), "month": pandas.PeriodIndex(["2025-01"], freq="M")}
    columns["sum"] = [Decimal("12345678901234567.89")]
    seen = []
    epical.label(pandas.DataFrame(columns), labels=["a", "b"], oracle=seen.append)
    assert seen[0] == {
        "n": None,
        "at": None,
        "0": [0.5],
        "band": "(0, 2]",
        "month": "2025-01",
        "sum": "12345678901234567.89",
    }


@pytest.mark.parametrize(("reply", "label"), [(np.int64(1), "1"), (False, "0"), (None, None), (np.nan, None)])
def test_a_reply_may_be_spelled_as_a_frame_holds_it(reply, label):
    assert epical.label([{"a": "b"}], labels=["0", "1"], oracle=lambda _: reply).labels == [label]


@pytest.mark.parametrize("failure", [OSError("the model is down"), KeyboardInterrupt()])
def test_an_exception_reaches_the_caller_and_loses_no_answer(folder, failure):
    whole = epical.label(ROWS, task=folder.task, oracle=(at_once := Asked()))
    asked = []
    for _ in range(2):
        with pytest.raises(type(failure)) as raised:
            epical.label(ROWS, task=folder.task, oracle=(oracle := Asked(25, failure)), state=folder.state)
        assert raised.value is failure
        asked += oracle
    for _ in range(2):
        resumed = epical.label(ROWS, task=folder.task, oracle=(oracle := Asked()), state=folder.state)
        asked += oracle
    assert (asked, resumed.records) == (at_once, whole.records)


def test_a_state_takes_other_rows_only_when_told(folder):
    others = requests(range(7, 10))
    epical.label(FEW, **KEYWORDS, oracle=truth, state=folder.state)
    with pytest.raises(epical.UsageError, match="add new_input=True"):
        epical.label(others, **KEYWORDS, oracle=truth, state=folder.state)
    result = epical.label(others, **KEYWORDS, oracle=truth, state=folder.state, new_input=True)
    assert result.labels == [row["truth"] for row in others]


def test_a_rejected_row_keeps_its_place():
    rows = [FEW[0], {"text": object()}, {"text": "x" * 200_000}, FEW[1]]
    with pytest.warns(UserWarning, match="2 of the rows got no label; row 2: a value has no form in JSON"):
        result = epical.label(rows, **KEYWORDS, oracle=truth)
    assert result.labels == ["money", None, None, "other"]
    assert [label is None for label in result.predict(rows)] == [False, True, True, False]
    with pytest.raises(epical.UsageError, match="Did you mean 'Text'"):
        result.predict([{"Text": "a0"}])


def test_a_replaced_row_is_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="1 of the rows got no label; row 1: row 2 has the same id"):
        result = epical.label([row | {"id": 7} for row in FEW[:2]], **KEYWORDS, oracle=truth)
    assert result.labels == [None, "other"]


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"rows": ["some text"]}, "row 1 is a str"),
        ({"rows": polars.LazyFrame(FEW)}, "this is a LazyFrame"),
        ({"rows": [row | {"id": 1} for row in requests(range(20))]}, "set id= to another field"),
        ({"rows": pandas.DataFrame([["a", "b"]], columns=["text", "text"])}, "'text' 2 times"),
        ({"text": "txet"}, "Did you mean 'text'?"),
        ({"labels": ["money"]}, "labels: there must be from 2 to"),
        ({"target_error": 2}, "target_error: Input should be less than 0.5"),
        ({"show_only": "text"}, "is in `text`, which the learner reads"),
        ({"oracle": None}, "give labels= and oracle="),
        ({"oracle": lambda _: "mony"}, "returned 'mony', which is not one of the labels: money, other"),
        ({"task": "task.toml"}, "with task=, set labels and text and ignore in the task file"),
    ],
)
def test_a_wrong_call_names_its_cause(changed, cause):
    with pytest.raises(epical.UsageError) as refusal:
        epical.label(**{"rows": FEW, "oracle": truth} | KEYWORDS | changed)
    assert cause in str(refusal.value)


def test_progress_shows_in_a_terminal_and_not_in_a_log(capsys, monkeypatch):
    epical.label(FEW, **KEYWORDS, oracle=truth)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    epical.label(FEW, **KEYWORDS, oracle=truth)
    assert "\r6 of 6 rows labelled, 6 answers" in capsys.readouterr().err


def test_importing_it_loads_no_library():
    code = "import sys, epical; print(sys.modules.keys() & {'numpy', 'pydantic', 'narwhals', 'tqdm'})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_matrix_products_use_one_thread_while_it_runs():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    seen = set()
    with threadpool_limits(2, "blas"):
        epical.label(FEW, oracle=lambda row: seen.update(threads()) or row["truth"], **KEYWORDS)
        assert 2 in threads()
    assert seen == {1}
