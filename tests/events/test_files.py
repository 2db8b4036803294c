import bz2
import csv
import io
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epical.errors import UsageError
from epical.events.event import Message, Rejection
from epical.events.files import read_blocks, read_messages
from epical.events.lines import Lines
from epical.events.settings import InputSettings
from epical.transport.rows import FileRows

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)

EVENTS = [
    {"id": "007", "text": "Café; closed,\nagain", "amount": 1234.5, "plan": "pro", "truth": "1"},
    {"id": "008", "text": "42", "amount": -3, "truth": "0"},
]
CSV = 'id,text,amount,plan,truth\n007,"Café; closed,\nagain",1234.5,pro,1\n008,42,-3,,0\n'
SEMICOLONS = 'id;text;amount;plan;truth\n007;"Café; closed,\nagain";1234.5;pro;1\n008;42;-3;;0\n'
JSON_LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def rows(content, name="events", hidden=("truth",), **table):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        found = list(read_messages(folder / name, InputSettings(**table), hidden))
        assert [row.origin for row in found] == [str(number + 1) for number in range(len(found))]
        return [json.loads(row.payload) if isinstance(row, Message) else row for row in found]

    return rows


SAVINGS = {
    "clean": lambda text: text,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 big-endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "UTF-32": lambda text: text.encode("utf-32"),
    "blank lines": lambda text: "\n" * 50 + text.replace("\n", "\n\n \n", 1) + "\n\n",
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("content", [CSV, SEMICOLONS, JSON_LINES], ids=["commas", "semicolons", "JSON"])
def test_a_file_reads_the_same_however_it_was_saved(read, content, saving):
    assert read(SAVINGS[saving](content), text=["text"]) == EVENTS


@pytest.mark.parametrize(
    "content",
    [
        "Ticket export\n\n" + CSV,
        "Ticket export,,,,\nMade on,Monday,,,\n,,,,\n" + CSV,
        "[Confidential] export\n" + CSV,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(";", "\t").replace("Café\t", "Café;"),
        CSV.replace("id,text,amount,plan,truth", "ID, Text ,amount,plan,Truth"),
        CSV.replace("008", "id,text,amount,plan,truth\n,,,,\n008"),
        CSV.replace("truth\n", "truth,,\n").replace(",1\n", ",1,,\n"),
        "," + CSV.replace("\n007", "\n0,007").replace("\n008", "\n1,008"),
    ],
)
def test_a_spreadsheet_export_reads_as_the_clean_file(read, content):
    assert read(content, text=["text"]) == EVENTS


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c\n0.5,id,2\n1.5,fr,3\n",
        "Prices\n\na;b;c\n0,5;id;2\n1,5;fr;3\n",
        "Prices,,\na,b,c\n0.5,id,2\n1.5,fr,3\n",
        ",a,b,c\n0,0.5,id,2\n1,1.5,fr,3\n",
    ],
)
def test_the_header_is_found_when_the_task_names_no_column(read, content):
    first, second = ("0,5", "1,5") if ";" in content else (0.5, 1.5)
    assert read(content) == [{"a": first, "b": "id", "c": 2}, {"a": second, "b": "fr", "c": 3}]


def test_one_column_of_text(read):
    assert read('text\nhello; you\n"a, b"\n', text=["text"]) == [{"text": "hello; you"}, {"text": "a, b"}]


def column(cells, delimiter="\t"):
    return "".join(f"id{delimiter}truth{delimiter}{cell}\n" for cell in ["cell", *cells])


def test_a_cell_is_a_json_value_only_if_that_prints_as_it_was_written(read):
    values = {"1": 1, "-2.5": -2.5, "1.234": 1.234, "true": True, "[0.5, 1]": [0.5, 1]}
    texts = ["12.0", "12.50", "-0", "1e3", "0.00001", "0.10000000000000001", "9" * 16, "TRUE", "N/A", "[x]"]
    assert [event["cell"] for event in read(column([*values, *texts]))] == [*values.values(), *texts]


@pytest.mark.parametrize(
    ("cells", "delimiter", "is_ambiguous"),
    [
        (["1,234", "2,345"], "\t", True),
        (["0,5", "1.234"], "\t", True),
        (["1.234", "0,5"], "\t", True),
        (["1.234"], ";", True),
        (["1.234", "0.5", "1,234.5"], "\t", False),
        (["0,5", "1.234,5"], ";", False),
    ],
)
def test_an_ambiguous_number_is_named_once(read, caplog, cells, delimiter, is_ambiguous):
    read(column(cells, delimiter), decimal=",")
    read(column(cells, delimiter))
    assert caplog.text.count("in column 'cell' is ambiguous") == is_ambiguous


@pytest.mark.parametrize("cell", ["9,looks like a row,a\n" * 50, "x" * 500 + "\n9,so does this,a\nend"])
def test_a_quoted_cell_over_the_limit_is_one_rejection(read, cell):
    first, rejection, last = read(f'id,text,truth\n1,fine,a\n2,"{cell}",a\n3,fine,a\n', max_bytes=100)
    assert (first["id"], rejection.reason, len(rejection.original), last["id"]) == (
        "1",
        "too_large",
        101,
        "3",
    )


def test_stray_quotes_do_not_make_it_read_lines_over_and_over(read, monkeypatch):
    given_back, give_back = [], Lines.give_back
    monkeypatch.setattr(
        Lines, "give_back", lambda lines, some: given_back.extend(some) or give_back(lines, some)
    )
    assert len(read("id,text,truth\n" + 'a",b,"c\n' * 500 + "1,fine,a\n" * 9)) == 509
    assert len(given_back) < 5 * 500


def test_a_quote_that_stays_open_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr("epical.events.csv_rows.MAX_ROW_CHARACTERS", 100)
    with pytest.raises(UsageError, match="row 2 opens a quote"):
        read('id,truth\n1,a\n2,"b\n' + "3,c\n" * 100)


def test_a_line_that_grows_during_the_run_is_not_read_as_two(tmp_path):
    (file := tmp_path / "events").write_text('{"a": 1}\n{"a"')
    rows = read_messages(file, InputSettings())
    assert [next(rows).payload, next(rows).payload] == [b'{"a": 1}', b'{"a"']
    file.write_text('{"a": 1}\n{"a": 2}\n')
    assert list(rows) == []


@pytest.mark.parametrize(
    ("row", "reason", "cause"),
    [
        (b"2,one,too,many", "bad_row", "has 3 columns, and this row has 4"),
        (b"2,short", "bad_row", "this row has 2"),
        (b'2,"never closed,a', "bad_row", "never closed"),
        (b'2,"said "no"",a', "bad_row", "must be doubled"),
        (b"2,caf\xe9,a", "bad_encoding", "input.encoding"),
    ],
)
def test_a_broken_row_costs_that_row_alone(read, row, reason, cause):
    first, rejection, last = read(b"id,text,truth\n1,fine,a\n" + row + b"\n3,fine,a\n")
    assert (first["id"], rejection.reason, rejection.original, last["id"]) == ("1", reason, row, "3")
    assert cause in rejection.detail


@pytest.mark.parametrize(("start", "row"), [("id,truth\n", "{},a\n"), ("", '{{"id": "{}"}}\n')])
def test_a_huge_row_is_not_held_in_memory(read, start, row):
    _, rejection, last = read(start + "".join(map(row.format, ["1", "x" * 500_000, "3"])), max_bytes=100)
    assert (rejection.reason, len(rejection.original), last["id"]) == ("too_large", 101, "3")


def test_json_lines_under_the_wrong_name(read):
    assert read(JSON_LINES, "events.csv") == EVENTS


def test_a_declared_encoding(read):
    assert read(CSV.encode("cp1252"), text=["text"], encoding="cp1252") == EVENTS


@pytest.mark.parametrize("first", [b"not JSON", b"[1, 2]", b"{", b'{"a": "\xff"}', b"\x00\x01"])
def test_a_bad_first_line_does_not_hide_json_lines(tmp_path, first):
    (tmp_path / "events").write_bytes(first + b"\n{}\n")
    assert list(read_messages(tmp_path / "events", InputSettings())) == [(first, "1"), (b"{}", "2")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps(EVENTS[0], indent=2), "one object on each line"),
        (bz2.compress(CSV.encode()), "packed with gzip or zstd"),
        (CSV.encode("utf-16-le"), "set input.encoding"),
        (CSV.encode("utf-16")[:-1], "truncated"),
        (CSV.replace("text", "body"), "input.text names 'text', but the columns are 'id', 'body'"),
        (CSV.replace("plan", "année").encode("cp1252"), "the header is not UTF-8"),
        ("1,0.5,a\n2,0.25,b\n", "the first row must name the columns"),
    ],
)
def test_an_unreadable_file_is_named_with_its_cause(read, content, cause):
    with pytest.raises(UsageError, match="events: ") as refusal:
        read(content, text=["text"])
    assert cause in str(refusal.value)


def test_a_missing_file_and_an_empty_one(read, tmp_path):
    assert read("") == read("\n\n") == read("id,text\n") == []
    with pytest.raises(UsageError, match="absent: No such file"):
        next(read_messages(tmp_path / "absent", InputSettings()))


@pytest.mark.parametrize("sent", [b'{"id":"1","text":"a"}\n', b"id,text\r\n1,a\r\n"])
def test_a_row_from_a_slow_pipe_does_not_wait_for_the_next(monkeypatch, sent):
    reading, writing = os.pipe()
    with os.fdopen(reading) as source, ThreadPoolExecutor() as pool, os.fdopen(writing, "wb", 0) as sink:
        monkeypatch.setattr(sys, "stdin", source)
        sink.write(sent)
        first = pool.submit(next, read_messages("-", InputSettings(text=["text"])))
        assert first.result(timeout=30) == (b'{"id":"1","text":"a"}', "1")


@seeded
@given(st.lists(st.text('ab ,;"\t\n|{}é'), max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_a_csv_file(read, texts, delimiter):
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    events = read(content.getvalue(), text=["text"])
    assert [event.get("text", "") for event in events] == [text.strip() for text in texts]


@seeded
@given(st.lists(st.sampled_from([*(bytes([byte]) for byte in b',;"\n\r {[1.\xff\x00'), b"id", b"truth"])))
def test_any_bytes_give_rows_or_a_message(read, pieces):
    try:
        rows = read(b"".join([b"a", *pieces]), "events.csv", max_bytes=30)
    except UsageError:
        return
    assert all(isinstance(row, dict | Rejection) for row in rows)


@pytest.mark.parametrize("most", [7, 5000])
def test_a_file_in_blocks_gives_the_rows_that_a_pipe_gives(tmp_path, most):
    random, settings = Random(0), InputSettings(max_bytes=100)
    odd = [
        b"",
        " \N{NO-BREAK SPACE}".encode(),
        b"\xff",
        b"x" * 100,
        "é".encode() * 60,
        b"y" * 101,
        b"z" * 70_000,
    ]
    lines = [
        random.choice(odd) if 3000 < number < 3050 else b'{"n": %d}' % number for number in range(20_000)
    ]
    content = b"".join(line + random.choice([b"\n", b"\r\n"]) for line in lines).rstrip()
    (tmp_path / "events").write_bytes(content)
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit((tmp_path / "pipe").write_bytes, content)
        piped = list(read_messages(tmp_path / "pipe", settings))
    rows, taken = FileRows(read_blocks(tmp_path / "events", settings)), []
    while not rows.ended:
        taken += rows.take(most, 0)
    assert taken == piped
    assert {type(row) for row in taken} == {Message, Rejection}
