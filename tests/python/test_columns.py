"""Columns that hold results, and columns whose names are not text."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas
import pytest

import epical
from tests.support.formats import tickets_in_two

TRUTH = {row["text"]: row["truth"] for row in tickets_in_two(12)}
LABELS = list(TRUTH.values())


class Person(list):
    def __call__(self, row):
        self.append(row)
        return TRUTH[row["text"]]


def label(frame, state, **keywords):
    """The result, and the rows that were asked about."""
    given = {"labels": ["money", "other"], "text": ["text"], "oracle": (person := Person())} | keywords
    return epical.label(frame, state=state, **given), person


@pytest.fixture
def frame():
    return pandas.DataFrame({"text": list(TRUTH), "amount": range(len(TRUTH))})


@pytest.mark.parametrize("before", [{}, {"id": range(100, 100 + len(TRUTH))}, {"label": None}])
def test_results_written_into_the_frame_cause_no_question(frame, tmp_path, before):
    frame = frame.assign(**before)
    first, _ = label(frame, tmp_path)
    frame["label"] = first.labels
    second, asked = label(frame, tmp_path)
    assert (second.records, asked) == (first.records, [])
    frame.insert(0, "is_money", frame["label"] == "money")
    frame["sure"], frame["id"] = ([each[key] for each in first.records] for key in ("confidence", "id"))
    frame["id"] = before.get("id", frame["id"])
    for keywords in ({}, {"ignore": ["label"]}, {"new_input": True}):
        later, asked = label(frame, tmp_path, **keywords)
        assert (later.labels, asked) == (LABELS, [])


def test_only_new_rows_are_asked_about_and_the_function_sees_every_column(frame, tmp_path):
    frame.loc[:7, "guess"] = label(frame[:8], tmp_path)[0].labels
    result, asked = label(frame, tmp_path)
    assert result.labels == LABELS
    assert sorted(asked, key=lambda row: row["amount"]) == frame[8:].assign(guess=None).to_dict("records")


@pytest.mark.parametrize(
    ("labels", "column", "is_learned"),
    [
        (["money", "other"], "topic", False),
        (["0", "1"], "label", False),
        (["0", "1"], "is_new", True),
        (["yes", "no"], "is_new", True),
    ],
)
def test_a_column_of_labels_is_not_learned_from_unless_it_may_be_a_flag(caplog, labels, column, is_learned):
    rows = [{"id": n, "text": f"row {n}", column: labels[n % 2]} for n in range(16)]
    result = epical.label(rows, labels=labels, text="text", oracle=lambda row: row[column])
    predicted = result.predict([{"text": "row", column: each} for each in labels])
    assert (predicted == labels) == is_learned
    assert (f"does not learn from the column {column!r}" in caplog.text) != is_learned


@pytest.mark.parametrize("columns", [("income", "n"), ("n", "debt", "income")])
def test_features_on_the_scale_of_the_labels_are_learned_from(columns):
    labels = ["low", "high"]
    cells = [{"income": labels[n % 2], "debt": labels[n // 2 % 2], "n": n} for n in range(24)]
    rows = [{name: each[name] for name in columns} for each in cells]
    result = epical.label(rows, labels=labels, oracle=lambda row: row["income"])
    assert result.predict([rows[5] | {"income": each} for each in labels]) == labels


def test_rows_keep_the_labels_in_a_tasks_known_field(frame, tmp_path):
    (task := tmp_path / "task.toml").write_text(
        'name = "t"\nlabels = ["money", "other"]\n[[oracles]]\nkind = "human"\nknown_field = "label"\n'
    )
    result = epical.label(frame.assign(label=[None, *LABELS[1:]]), task=task, oracle=(person := Person()))
    assert (result.labels, len(person)) == (LABELS, 1)
    assert {record["oracle"] for record in result.records[1:]} == {"warm_start"}


def test_a_refused_call_leaves_the_state_as_it_was(frame, tmp_path):
    label(frame, tmp_path)
    frame["note"] = "see above"
    with pytest.raises(epical.UsageError):
        label(frame, tmp_path, text=["text", "note"])
    assert label(frame, tmp_path)[1] == []


def test_the_columns_are_found_in_a_state_that_does_not_list_them(frame, tmp_path):
    frame["label"] = label(frame, tmp_path)[0].labels
    with closing(sqlite3.connect(tmp_path / "journal.sqlite")) as journal:
        journal.execute("DROP TABLE column_sets")
    frame["sure"] = 1.0
    result, asked = label(frame, tmp_path)
    assert (result.labels, asked) == (LABELS, [])


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        (pandas.MultiIndex.from_tuples([("mail", "body"), ("sum", "")]), ["mail.body", "sum"]),
        (pandas.MultiIndex.from_tuples([("a", "Unnamed: 0_level_1"), ("b", 2025)]), ["a", "b.2025"]),
        (np.arange(2), ["0", "1"]),
        (pandas.to_datetime(["2025-01-02", "2025-01-03"]), ["2025-01-02T00:00:00", "2025-01-03T00:00:00"]),
    ],
)
def test_any_column_name_becomes_text(frame, columns, names):
    frame.columns, seen = columns, set()

    def person(row):
        seen.add(tuple(row))
        return TRUTH[row[names[0]]]

    for text in (columns[0], names[0]):
        result, _ = label(frame, None, text=[text], oracle=person)
        assert (result.labels, result.predict(frame), seen) == (LABELS, LABELS, {tuple(names)})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({1: "a", "1": "b"}, "the columns 1 and '1' are both read as '1'"),
        ({len: "a"}, "function len> is no text"),
    ],
)
def test_a_column_name_that_cannot_be_told_is_refused(row, cause):
    with pytest.raises(epical.UsageError, match=cause):
        label([row], None)


def test_rows_that_differ_only_in_what_is_shown_are_each_asked_about():
    rows = [{"text": "", "link": f"https://example.org/{name}"} for name in ("money", "other")]
    result, _ = label(rows, None, show_only="link", oracle=lambda row: row["link"].rpartition("/")[2])
    assert result.labels == ["money", "other"]
    assert len(set(result.predict(rows))) == 1


@pytest.mark.parametrize("ids", [{}, {"id": range(len(TRUTH))}])
@pytest.mark.parametrize("told", ["new_input", "edited"])
def test_an_edit_of_a_frame_with_results_asks_only_about_the_edited_row(frame, tmp_path, ids, told):
    frame = frame.assign(**ids)
    frame["label"], frame["sure"] = label(frame, tmp_path)[0].labels, 0.9
    frame.loc[3, "amount"] = 99
    result, asked = label(frame, tmp_path, **{told: True})
    assert result.labels == LABELS
    assert {row["amount"] for row in asked} <= {99}
