"""Workbooks, Parquet, archives and JSON arrays."""

import gzip
import io
import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from decimal import Decimal

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from epical.errors import UsageError
from epical.events import json_rows
from epical.events.event import Message
from epical.events.files import read_messages
from epical.events.settings import InputSettings
from tests.support.formats import SUFFIXES, as_strict, saved, with_replaced, workbook

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)

EVENTS = [
    {"id": "007", "text": "Café; closed,\nagain", "amount": 1234.5, "count": 3},
    {"id": "008", "text": "=42", "amount": 0.25, "count": -1},
]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The file has no suffix, since its content must tell."""
    path = tmp_path_factory.mktemp("formats") / "events"

    def rows(content, **table):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        found = list(read_messages(path, InputSettings(**table)))
        assert [row.origin for row in found] == [str(number + 1) for number in range(len(found))]
        return [json.loads(row.payload) if isinstance(row, Message) else row for row in found]

    return rows


def parquet(columns, **options):
    pq.write_table(pa.table(columns), content := io.BytesIO(), **options)
    return content.getvalue()


def zipped(parts):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


@pytest.mark.parametrize("suffix", [*SUFFIXES, "parquet.gz", "json.zst"])
def test_every_format_gives_the_same_events_from_a_file_and_a_pipe(read, tmp_path, suffix):
    assert read(saved(EVENTS, suffix), text=["text"]) == EVENTS
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        pool.submit(pipe.write_bytes, saved(EVENTS, suffix))
        assert [
            json.loads(row.payload) for row in read_messages(pipe, InputSettings(text=["text"]))
        ] == EVENTS


@pytest.mark.parametrize("pack", [gzip.compress, zstandard.compress])
def test_archives_that_were_joined_are_read_to_the_end(read, pack):
    assert read(pack(b'{"a": 1}\n') + pack(b'{"a": 2}\n')) == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl.gz", "csv.zst", "json"])
def test_a_file_that_is_cut_short_is_refused(read, suffix):
    with pytest.raises(UsageError, match=r"events: .*(cut short|cannot read this)"):
        read(saved(EVENTS, suffix)[:-9])


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        zstandard.compress,
        lambda rows: zipped({"xl/sharedStrings.xml": rows}),
        lambda rows: parquet({"text": [rows]}, compression="zstd", write_statistics=False),
        lambda rows: parquet({"text": [rows[:10_000]] * 1000}),
    ],
    ids=["gzip", "zstd", "xlsx", "Parquet", "Parquet's dictionary"],
)
def test_an_archive_that_unpacks_past_the_limit_gives_not_one_row(tmp_path, pack):
    (tmp_path / "events").write_bytes(pack(b"{}\n" * 3_000_000))
    with pytest.raises(UsageError, match=r"over 200 times its size.*input\.max_unpack_ratio"):
        next(read_messages(tmp_path / "events", InputSettings()))


def test_the_limit_can_be_raised(tmp_path):
    (tmp_path / "events").write_bytes(gzip.compress(b"{}\n" * 3_000_000))
    assert next(read_messages(tmp_path / "events", InputSettings(max_unpack_ratio=2000))).payload == b"{}"


def test_an_array_keeps_long_ids_and_is_mended_as_json_lines_are(read):
    rows = read('[{"id": 1790123456789012345, "a": NaN}, 7, {"b": "' + "x" * 99 + '"},\n]', max_bytes=50)
    assert (rows[0]["id"], rows[1], rows[2].reason) == (1790123456789012345, 7, "too_large")
    assert read(json.dumps(EVENTS).encode("utf-16")) == EVENTS
    assert read("[]") == read(" [\n]\n") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"a": 1}, {"a": one}]', "row 2: Expecting value at 'one}]'"),
        ('[{"a": 1} {"a": 2}]', "row 1: no comma"),
        ('[{"a": 1}][{"a": 2}]', "row 2: there is more after its closing bracket"),
        ('[{"a": ' + "[" * 200_000, "row 1: it is nested too deeply"),
        ('["a", "b"]', "must be an array of objects"),
        ('// tickets\n[\n {\n  "a": 1\n }\n]', "an array of objects and nothing else"),
        (zipped({"tickets.csv": "a,b"}), "no xlsx workbook"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Save it as plain xlsx"),
        (workbook(), "the workbook is empty"),
        (workbook(["id", "body"], [1, "a"]), "input.text names 'text', but the columns are 'id', 'body'"),
        (parquet({"body": ["a"]}), "input.text names 'text', but the columns are 'body'"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_with_its_cause(read, content, cause):
    with pytest.raises(UsageError, match="events: ") as refusal:
        read(content, text=["text"])
    assert cause in str(refusal.value)


@seeded
@given(
    st.lists(
        st.integers() | st.floats(0, 1) | st.dictionaries(st.text('a],"\n '), st.text('{},"\n\\é')),
        max_size=4,
    ),
    st.sampled_from([None, 0, 2]),
    st.integers(1, 9),
)
def test_an_array_reads_the_same_wherever_its_chunks_end(read, items, indent, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_CHUNK_CHARACTERS", chunk)
        assert read(json.dumps([{}, *items], indent=indent)) == [{}, *items]


def test_a_sheet_reads_as_its_csv_export_does(read):
    header = [None, "ID", "Text", "zip", "price", "day", "paid"]
    content = workbook(
        ["Ticket export"],
        [],
        header,
        [0, 7, " two\r\nlines ", "90210", 1.234, datetime(2025, 1, 2), True, None, "a note beside it"],
        [],
        header,
        [1, "007", 42, None, "1.234", datetime(2025, 1, 2, 3, 4), False],
    )
    assert read(content, text=["text"], decimal=",") == [
        {"id": "7", "text": "two\nlines", "zip": 90210, "price": 1.234, "day": "2025-01-02", "paid": True},
        {"id": "007", "text": "42", "price": "1.234", "day": "2025-01-02T03:04:00", "paid": False},
    ]


def test_the_first_sheet_with_cells_is_read_unless_another_is_named(read, caplog):
    content = workbook(more_sheets=[[["a"], ["x"]], [["b"], ["y"]]])
    assert read(content) == [{"a": "x"}]
    assert "Reading the sheet 'Sheet2'. For 'Sheet3', set input.sheet" in caplog.text
    assert read(content, sheet="sheet3") == [{"b": "y"}]
    with pytest.raises(UsageError, match="the sheets are 'Sheet1', 'Sheet2', 'Sheet3'"):
        read(content, sheet="May")


@pytest.mark.parametrize("text", [[], ["text"]])
def test_a_cover_sheet_is_passed_over(read, text):
    content = workbook(["Exported on Monday"], ["Confidential"], more_sheets=[[["text", "n"], ["a", 1]]])
    assert read(content, text=text) == [{"text": "a", "n": 1}]


def test_a_sheet_that_understates_its_size_loses_no_row(read):
    archive = zipfile.ZipFile(io.BytesIO(saved(EVENTS, "xlsx")))
    parts = {name: archive.read(name).replace(b'ref="A1:D3"', b'ref="A1"') for name in archive.namelist()}
    assert b'<dimension ref="A1"/>' in parts["xl/worksheets/sheet1.xml"]
    assert read(zipped(parts), text=["text"]) == EVENTS


def test_parquets_types_become_json(read):
    moment = pa.array([1_735_787_040_000_000_001], pa.timestamp("ns", "UTC"))
    columns = {
        "id": pa.array([Decimal(1790123456789012345)], pa.decimal128(38, 0)),
        "ticket": pa.StructArray.from_arrays([pa.array(["hello"]), moment], ["body", "at"]),
        "share": pa.array([0.1], pa.float32()),
        "tags": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
        "plan": pa.array(["pro"]).dictionary_encode(),
        "day": [date(2025, 1, 2)],
        "bytes": [b"\xff"],
        "gap": pa.nulls(1),
    }
    assert read(parquet(columns), text=["ticket.body"]) == [
        {
            "id": 1790123456789012345,
            "ticket": {"body": "hello", "at": "2025-01-02T03:04:00+00:00"},
            "share": 0.1,
            "tags": {"a": 1},
            "plan": "pro",
            "day": "2025-01-02",
            "bytes": "/w==",
        }
    ]


def test_sparks_times_keep_their_century(read):
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2025, 1, 2, 3, 4, 5, 6)]
    content = parquet({"at": moments}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content) == [{"at": moment.isoformat()} for moment in moments]


def test_a_date_outside_pythons_years_costs_no_row(read):
    days = pa.array([20_090, 2_932_897], pa.date32())
    columns = {
        "day": days,
        "at": pa.array([0, 253_402_300_800_000], pa.timestamp("ms", "UTC")),
        "nested": pa.StructArray.from_arrays([pa.ListArray.from_arrays([0, 1, 2], days)], ["days"]),
    }
    assert read(parquet(columns)) == [
        {"day": "2025-01-02", "at": "1970-01-01T00:00:00+00:00", "nested": {"days": ["2025-01-02"]}},
        {"day": "10000-01-01", "at": "10000-01-01T00:00:00+00:00", "nested": {"days": ["10000-01-01"]}},
    ]


def test_strict_open_xml_reads_as_any_workbook(read):
    content = as_strict(workbook(["text", "day"], ["hello", 7]))
    content = with_replaced(content, {b'<c r="B2"><v>7</v>': b'<c r="B2" t="d"><v>2025-01-02</v>'})
    assert read(content) == [{"text": "hello", "day": "2025-01-02"}]


def test_a_workbooks_escapes_are_undone_once_and_in_pairs(read):
    content = with_replaced(workbook(["text"], ["SMILE"], ["_x0041_"]), {b"SMILE": b"hi _xD83D__xDE00_"})
    assert read(content) == [{"text": "hi 😀"}, {"text": "_x0041_"}]


def test_a_data_frames_index_is_left_out(read):
    assert read(pandas.DataFrame({"a": [1, 2, 3]}, index=[5, 9, 4]).to_parquet())[0] == {"a": 1}
