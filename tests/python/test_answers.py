"""No answer is lost to a slip or an exception."""

import re
import tempfile
from pathlib import Path

import pytest

import epical
from tests.python.test_label import KEYWORDS, Asked, truth
from tests.support.files import requests

FEW = [row | {"id": number} for number, row in enumerate(requests(range(6)))]
TRUTH = list(map(truth, FEW))


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def named_folder(error):
    return Path(re.search("state='(.*)'", error.__notes__[-1])[1])


def test_after_a_slip_the_person_is_told_why_and_asked_again(capsys):
    seen = []

    def person(row):
        seen.append(row["id"])
        return "mony" if len(seen) in (3, 4) else truth(row)

    assert epical.label(FEW, **KEYWORDS, oracle=person).labels == TRUTH
    assert seen[2] == seen[3] == seen[4]
    assert "'mony', which is not one of the labels: money, other. Asking again." in capsys.readouterr().err


@pytest.mark.parametrize(
    "form", ["It is plain.\nLabel: {}", "**{}**", '```json\n{{"label": "{}"}}\n```\nSo {{it}} is.']
)
def test_a_language_models_reply_may_be_returned_as_it_is(form):
    assert epical.label(FEW, **KEYWORDS, oracle=lambda row: form.format(truth(row))).labels == TRUTH


def test_i_dont_know_in_words_is_an_abstention():
    (record,) = epical.label(FEW[:1], **KEYWORDS, oracle=lambda _: "Label: I don't know").records
    assert record["source"] == "abstained"


def test_a_row_with_unreadable_replies_gets_no_label_until_a_later_call(tmp_path):
    def model(row):
        return "not money" if row == FEW[2] else truth(row)

    with pytest.warns(UserWarning, match="1 of the rows got no label; row 3: the oracle's replies"):
        result = epical.label(FEW, **KEYWORDS, oracle=model, state=tmp_path)
    assert result.labels == [*TRUTH[:2], None, *TRUTH[3:]]
    assert epical.label(FEW, **KEYWORDS, oracle=(asked := Asked()), state=tmp_path).labels == TRUTH
    assert asked == [FEW[2]["id"]]


@pytest.mark.parametrize(
    "failure", [OSError("the model is down"), KeyboardInterrupt(), SystemExit(3), StopIteration()]
)
def test_without_state_an_exception_names_a_private_folder_with_the_answers(temporary, caplog, failure):
    with pytest.raises(type(failure)) as raised:
        epical.label(FEW, **KEYWORDS, oracle=(first := Asked(4, failure)))
    folder = named_folder(raised.value)
    assert raised.value is failure
    assert (list(temporary.iterdir()), folder.stat().st_mode & 0o077) == ([folder], 0)
    assert str(folder) in caplog.text
    assert epical.label(FEW, **KEYWORDS, oracle=(rest := Asked()), state=folder).labels == TRUTH
    assert sorted(first + rest) == sorted(row["id"] for row in FEW)


def test_a_function_that_stops_giving_labels_ends_the_run_and_keeps_its_answers(temporary):
    calls = []
    with pytest.raises(epical.UsageError, match="3 rows in a row got no label") as raised:
        epical.label(
            FEW, **KEYWORDS, oracle=lambda row: calls.append(row) or ("?" if calls[2:] else truth(row))
        )
    assert len(calls) == 2 + 3 * 3
    result = epical.label(FEW, **KEYWORDS, oracle=(rest := Asked()), state=named_folder(raised.value))
    assert (result.labels, len(rest)) == (TRUTH, 4)


def test_no_folder_is_left_by_a_run_that_finishes_or_has_no_answer(temporary):
    epical.label(FEW, **KEYWORDS, oracle=truth)
    with pytest.raises(OSError, match="down") as raised:
        epical.label(FEW, **KEYWORDS, oracle=Asked(0, OSError("down")))
    with pytest.raises(epical.UsageError):
        epical.label(FEW, **KEYWORDS | {"text": "txet"}, oracle=truth)
    assert (list(temporary.iterdir()), hasattr(raised.value, "__notes__")) == ([], False)


def test_an_answer_reaches_its_row_though_the_resumed_run_asks_about_others(tmp_path):
    rows, given = [row | {"id": number} for number, row in enumerate(requests(range(1200)))], {}

    def person(row):
        if len(given) == 110:
            raise KeyboardInterrupt
        given[row["id"]] = truth(row)
        return truth(row)

    with pytest.raises(KeyboardInterrupt):
        epical.label(rows, **KEYWORDS, oracle=person, state=tmp_path)
    again = KEYWORDS | {"oracle": (asked := Asked()), "state": tmp_path, "target_error": 0.3}
    result = epical.label(rows, **again)
    assert {at: result.labels[at] for at in given if result.records[at]["source"] == "queried"} == given
    assert given.keys().isdisjoint(asked)
    asked.clear()
    assert (epical.label(rows, **again).records, asked) == (result.records, [])


def test_time_outs_that_leave_only_guesses_are_an_error(tmp_path):
    task = tmp_path / "task.toml"
    task.write_text(
        'name = "t"\nlabels = ["money", "other"]\n[web]\nport = 0\n'
        '[[oracles]]\nkind = "human"\ntimeout_seconds = 0.05\n'
    )
    with pytest.raises(epical.TimedOutError, match="has only guesses for 6 rows") as raised:
        epical.label(FEW, task=task, state=tmp_path / "state")
    assert {record["source"] for record in raised.value.result.records} == {"provisional"}
