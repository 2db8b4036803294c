"""Tables as survey tools, trackers and people write them. Most cases are read from CSV and xlsx alike."""

import csv
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from epical.errors import UsageError
from epical.events.event import Message
from epical.events.files import read_messages
from epical.events.settings import InputSettings
from tests.support.formats import QUALTRICS, SURVEYMONKEY, TEXTS, saved_rows


@pytest.fixture
def read_file(tmp_path):
    def rows(content, name, hidden=(), **table):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        found = list(read_messages(tmp_path / name, InputSettings(**table), hidden))
        assert [row.origin for row in found] == [str(number + 1) for number in range(len(found))]
        return [json.loads(row.payload) if isinstance(row, Message) else row.reason for row in found]

    return rows


@pytest.fixture(params=["csv", "xlsx"])
def read(request, read_file):
    return lambda rows, **table: read_file(saved_rows(rows, request.param), f"a.{request.param}", **table)


@pytest.mark.parametrize("title", [[], [["Survey of May"], []]])
@pytest.mark.parametrize("task", [{}, {"text": ["Why? - Other"], "hidden": ["label"]}, {"header_rows": 2}])
def test_surveymonkeys_second_row_completes_the_names(read, title, task):
    events = read(title + SURVEYMONKEY, **task)
    assert [event["Why? - Other"] for event in events] == TEXTS
    assert events[1] == {
        "Respondent ID": 901,
        "Why? - Slow": "Slow",
        "Why? - Other": TEXTS[1],
        "More?": "no",
        "label": "other",
    }


@pytest.mark.parametrize("corner", ["", "Number"])
def test_a_survey_of_open_questions_alone(read, corner):
    rows = [["Respondent ID", "Why?"], [corner, "Open-Ended Response"], *enumerate(TEXTS)]
    assert [event["Why?"] for event in read(rows, id="Respondent ID", text=["Why?"])] == TEXTS


@pytest.mark.parametrize("height", [2, 3])
@pytest.mark.parametrize("task", [{}, {"id": "ResponseId", "text": ["Q1"]}])
def test_qualtrics_columns_have_the_names_of_the_first_row(read, height, task):
    events = read(QUALTRICS[:height] + QUALTRICS[3:], **task)
    assert [event["Q1"] for event in events] == TEXTS
    assert events[0] == {"StartDate": "2025-03-01 09:00:00", "ResponseId": "R_0", "Q1": TEXTS[0]}


def test_qualtrics_with_a_question_of_many_lines_or_from_a_pipe(read, tmp_path):
    rows = [
        ["why", "age"],
        ["Tell us\n" * 60, "Age"],
        ['{"ImportId":"QID1"}', '{"ImportId":"QID2"}'],
        ["a", 7],
    ]
    assert read(rows) == [{"why": "a", "age": 7}]
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, saved_rows(QUALTRICS, "csv"))
        assert len(list(read_messages(pipe, InputSettings(id="ResponseId", text=["Q1"])))) == len(TEXTS)


def test_a_data_frame_with_two_levels_of_columns(read):
    rows = [
        ["", "ticket", "ticket", "label"],
        ["", "text", "n", ""],
        [0, TEXTS[0], 3, "a"],
        [1, TEXTS[1], 4, "b"],
    ]
    assert read(rows)[0] == {"ticket - text": TEXTS[0], "ticket - n": 3, "label": "a"}


@pytest.mark.parametrize("task", [{}, {"text": ["text"]}])
def test_groups_above_the_header_tell_its_repeated_names_apart(read, task):
    rows = [
        ["", "May", "", "June", ""],
        ["text", "in", "out", "in", "out"],
        *([t, 1, 2, 3, 4] for t in TEXTS),
    ]
    assert read(rows, **task)[0] == {
        "text": TEXTS[0],
        "May - in": 1,
        "May - out": 2,
        "June - in": 3,
        "June - out": 4,
    }


@pytest.mark.parametrize("name", ["text", "Why", 0])
@pytest.mark.parametrize("index", [range(6), "uvwxyz"])
def test_a_data_frame_with_one_column_and_its_index(read, name, index):
    rows = [["", name], *zip(index, TEXTS, strict=True)]
    assert read(rows) == read(rows, text=[str(name)]) == [{str(name): text} for text in TEXTS]


def test_a_title_in_the_second_of_two_columns(read):
    assert read([["", "May"], ["n", "text"], *enumerate(TEXTS)])[0] == {"n": 0, "text": TEXTS[0]}


def test_columns_of_one_name_become_a_list_but_the_id_does_not(read):
    rows = [
        ["id", "Summary", "Tag", "Tag", "id"],
        [1, TEXTS[0], "web", "vip", 8],
        [2, TEXTS[1], "", "app", 9],
    ]
    assert read(rows) == [
        {"id": "1", "Summary": TEXTS[0], "Tag": ["web", "vip"], "id_2": 8},
        {"id": "2", "Summary": TEXTS[1], "Tag": ["app"], "id_2": 9},
    ]


def test_a_header_with_an_unnamed_column_does_not_lose_to_the_first_row(read):
    rows = [["n", "text", "", "label"], *([n, text, "seen", "a"] for n, text in enumerate(TEXTS))]
    assert [event["text"] for event in read(rows)] == TEXTS


@pytest.mark.parametrize(
    "row",
    [
        lambda n, text: [n + 1, text],
        lambda n, text: [f"T-{n}", text],
        lambda n, text: [["ham", "spam"][n % 2], text],
        lambda n, text: [f"{n + 1} Mar 2025", text, n / 4],
    ],
)
@pytest.mark.parametrize("task", [{}, {"text": ["column_2"]}, {"header_rows": 0}])
def test_a_table_with_no_header_keeps_its_first_row(read, row, task):
    assert [event["column_2"] for event in read([row(*each) for each in enumerate(TEXTS)], **task)] == TEXTS


@pytest.mark.parametrize("texts", [TEXTS, ['"Great" she said', "hello", "a, b", "[sic] and, so, on", 'a "b']])
def test_a_text_file_has_an_event_on_each_line(read_file, texts):
    events = [{"column_1": text} for text in texts]
    assert read_file("\n\n".join(texts), "a.txt") == events
    assert read_file("\n".join(texts), "a", text=["column_1"]) == events
    assert len(read_file("\n".join(["text", *TEXTS]), "a.txt")) == len(TEXTS)


@pytest.mark.parametrize(
    ("rows", "counts"),
    [
        ([[text] for text in TEXTS], {0: 6, 1: 5}),
        ([["", 16.5, 17.25], [71, 0, 3], [70, 1, 5]], {0: 3, 1: 2}),
        ([["Made on", "Monday", ""], ["city", 0.5, "n"], ["Lima", 1, 2], ["Oslo", 3, 4]], {1: 2}),
        (
            [["V1", "V2", "V3"], ["Number", "Age", "Why"], *([n, 30, t] for n, t in enumerate(TEXTS))],
            {1: 7, 2: 6},
        ),
    ],
)
def test_a_row_that_may_be_either_is_refused_until_the_task_says(read, rows, counts):
    with pytest.raises(UsageError, match=r"cannot tell.*input\.header_rows.*EPICAL_INPUT__HEADER_ROWS"):
        read(rows)
    assert {height: len(read(rows, header_rows=height)) for height in counts} == counts


def test_a_task_for_a_table_with_no_header_also_reads_one_that_spells_the_names_out(read):
    rows = [["column_1", "label"], [TEXTS[0], "money"]]
    assert read(rows, header_rows=0, text=["column_1"]) == [{"column_1": TEXTS[0], "label": "money"}]


def test_two_header_rows_that_the_task_asks_for_do_not_take_an_event(read):
    rows = [["Ticket", "", ""], ["n", "text", "m"], *([n, text, 9] for n, text in enumerate(TEXTS))]
    assert [event["Ticket - text"] for event in read(rows, header_rows=2)] == TEXTS


CLEAN = {
    "a question": [["What would you like us to do better?"], *([text] for text in TEXTS)],
    "a form": [["Time", "Tell us what went wrong today"], *([f"9:0{n}", t] for n, t in enumerate(TEXTS))],
    "a long name": [["Customer Feedback Text"], *([text] for text in TEXTS)],
    "years": [["country", 2019, 2020], ["France", 1500, 1700], ["Peru", 1900, 2000]],
    "pixels": [[0, 1, 2], [0, 255, 3], [7, 1, 2]],
    "bins": [["city", 10, 20, 30], ["Lima", 10, 5, 7], ["Oslo", 8, 20, 9]],
    "months": [["item", "2025-01", "2025-02"], ["tea", 5, 7], ["rice", 8, 9]],
    "ticked boxes": [["Slow", "Dear"], ["Slow", ""], ["", "Dear"], ["Slow", ""]],
    "a first row with gaps": [
        ["id", "text", "n"],
        ["", TEXTS[0], ""],
        *([n, t, n] for n, t in enumerate(TEXTS)),
    ],
    "unknown numbers": [["text", "a", "b"], ["x", "unknown", "unknown"], *([t, 1, 2] for t in TEXTS)],
    "missing numbers": [["a", "b"], ["n/a", "-"], *([n, n] for n in range(6))],
    "units as values": [["item", "unit", "n"], ["g", "kg", ""], ["rice", "kg", 3], ["tea", "g", 4]],
    "the word total": [["word", "n"], ["a", 5], ["the", 7], ["total", 3], ["sum", 4]],
    "a total as a text": [["text", "label"], ["a", "x"], ["b", "y"], ["Total", "x"]],
    "a row that is a sum by chance": [["a", "b"], [1, 1], [2, 2], [3, 3]],
    "a name that is a value": [
        ["message", "spam"],
        *([t, ["ham", "spam"][n % 2]] for n, t in enumerate(TEXTS)),
    ],
    "two such names": [["name", "male", "smoker"], ["Ann", "female", "smoker"], ["Bo", "male", "never"]],
    "dates to come": [["text", "a", "b"], ["x", "TBD", "open"], *([t, "2 May 2025", 3] for t in TEXTS)],
    "words for numbers": [["a", "b", "team"], ["few", "many", "x"], *([n, 2 * n, "x"] for n in range(6))],
    "a firm called Total": [["firm", "sales", "staff"], ["Eni", 7, 3], ["BP", 8, 4], ["Total", 9, ""]],
    "a word with no label": [["word", "label"], ["cat", "x"], ["dog", "y"], ["sum", ""]],
    "a rating with no text": [["text", "stars"], [TEXTS[0], 2], [TEXTS[1], 3], ["", 5]],
    "the second flag": [["text", "vip"], *([t, int(n == 2)] for n, t in enumerate(TEXTS)), ["", 1]],
    "a deleted post": [["text", "score"], ["[deleted]", "[hidden]"], *([t, 4] for t in TEXTS)],
    "dashes as a text": [["text", "note"], [TEXTS[0], "a"], ["---", ""], [TEXTS[1], "b"]],
    "dashes first": [["text"], ["---"], [TEXTS[0]]],
    "responses": [["n", "a", "b"], [1, "Response", "Response"], [2, "Request", "Request"]],
    "a header alone": [["id", "text"]],
}


@pytest.mark.parametrize("name", CLEAN)
def test_an_ordinary_table_has_one_header_row_and_loses_no_other(read, name):
    header, *rows = CLEAN[name]
    events = [{key: str(value) for key, value in event.items()} for event in read(CLEAN[name])]
    assert events == [{str(a): str(b) for a, b in zip(header, row, strict=True) if b != ""} for row in rows]


@pytest.mark.parametrize(
    "total",
    [["Total", "", 9.75, 6], ["", "Grand total:", "$9.75", ""], ["", "", 9.75, 6], ["TOTAL", "", "", ""]],
)
@pytest.mark.parametrize("units", [["", "", "$", "-"], ["", "", "(EUR)", "items"]])
def test_units_and_totals_are_rejections_with_their_row_numbers(read, units, total):
    rows = [["id", "text", "price", "n"], units, *([f"t{n}", TEXTS[n], 3.25, n + 1] for n in range(3)), total]
    first, *events, last = read(rows, text=["text"])
    assert (first, [event["id"] for event in events], last) == ("not_data", ["t0", "t1", "t2"], "not_data")


@pytest.mark.parametrize(("price", "total"), [("1.25", "125"), ("$1,000.50", "$100,050.00")])
def test_a_total_that_fills_every_column_is_known_by_its_sum(read, price, total):
    rows = [["item", "price"], *([f"item {n}", price] for n in range(100)), ["tea", "n/a"]]
    assert read([*rows, ["Total", total]])[-1] == "not_data"
    assert read([*rows, ["Total", price]])[-1]["item"] == "Total"


@pytest.mark.parametrize("start", ["id\ttext\tn\n", ""])
@pytest.mark.parametrize("place", range(3))
def test_tab_separated_cells_keep_their_quotation_marks(read_file, start, place):
    texts = [
        '"I never close it',
        "plain",
        'and I do"',
        '"Great" she said',
        'a 5" nail',
        '"Whole"',
        '"open again',
    ]
    texts = texts[place:] + texts[:place]
    content = start + "".join(f"t{n}\t{text}\t7\n" for n, text in enumerate(texts))
    assert [event["text" if start else "column_2"] for event in read_file(content, "a.tsv")] == texts


def test_a_tab_separated_file_that_quotes_some_cells_and_not_others(read_file):
    content = 'id\ttext\n1\ta 5" nail\n2\t"two\nlines"\n3\t"a\ttab"\n4\t"say ""hi"""\n'
    texts = [event["text"] for event in read_file(content, "a.tsv")]
    assert texts == ['a 5" nail', "two\nlines", "a\ttab", 'say "hi"']


def test_a_markdown_table(read_file):
    assert read_file("| text | n |\n|---|---:|\n| hello | 1 |\n", "a.md") == [{"text": "hello", "n": 1}]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("TY  - JOUR\nTI  - Cats, dogs\nER  - \n", "RIS"),
        ("Provider: A library\n\nTY  - JOUR\nER  - \n", "RIS"),
        ("% Encoding: UTF-8\n\n@article{a1,\n  title = {Cats},\n}\n", "BibTeX"),
        ("PMID- 1\nTI  - Cats\n", "PubMed"),
        ('<?xml version="1.0"?>\n<rows/>', "XML"),
        ("<rows>\n  <row>a</row>\n</rows>", "XML"),
        ("<!DOCTYPE html>\n<html><body>a, b</body></html>", "web page"),
        ("<table><tr><td>a</td></tr></table>", "web page"),
        (b"%PDF-1.7\n%\xe2\xe3\n1 0 obj\n", "PDF"),
        ("{\\rtf1\\ansi Cats}\n", "RTF"),
        ("-- A dump\nCREATE TABLE a (b, c);\n", "SQL"),
        ("- id: 1\n  text: a\n", "YAML"),
    ],
)
def test_a_file_that_is_no_table_is_refused_by_its_name(read_file, content, name):
    with pytest.raises(UsageError, match=f"{name}.*not a table"):
        read_file(content, "a.csv")


def test_a_table_may_hold_other_formats_in_its_cells(read_file):
    content = io.StringIO()
    csv.writer(content).writerows([["entry"], ["<html>a</html>"], ["Cite:\n@article{a,\n}"], ["TY  - JOUR"]])
    assert len(read_file(content.getvalue(), "a.csv")) == 3


def test_the_hosts_limit_on_csv_cells_is_neither_changed_nor_obeyed(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1," + "x" * 500 + "\n")
    program = """
import csv, sys
csv.field_size_limit(100)
from epical.events.files import InputSettings, read_messages
for row in read_messages(sys.argv[1], InputSettings()):
    print(len(row.payload) > 500, csv.field_size_limit())
"""
    assert (
        subprocess.check_output([sys.executable, "-c", program, tmp_path / "a.csv"], text=True)
        == "True 100\n"
    )
