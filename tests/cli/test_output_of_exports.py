"""`--output` on tables with odd headers, and on what workbooks and Parquet files hold besides their cells."""

import csv
import io
import json
import zipfile
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from epical.events.not_data import NotData
from epical.features.reader import EventReader
from epical.runtime.warm_start import read_warm_start
from epical.task.file import load_task
from epical.transport.output.file import TableOutput
from tests.support.files import Folder
from tests.support.formats import (
    ADDED_COLUMNS,
    QUALTRICS,
    SURVEYMONKEY,
    TEXTS,
    as_strict,
    loaded,
    saved_rows,
    workbook,
)

TASK = 'name = "t"\nlabels = ["money", "other"]\n[[oracles]]\nkind = "human"\n'


@pytest.fixture
def written(tmp_path):
    def write(content, suffix, target=None):
        """Row n gets the label `label n`."""
        source, output = tmp_path / f"in.{suffix}", tmp_path / f"out.{target or suffix}"
        source.write_bytes(content)
        (task := tmp_path / "task.toml").write_text(TASK)
        labels = ({"label": f"label {number}", "source": "queried"} for number in range(1, 20))
        TableOutput(output, source, load_task(task), []).write(labels)
        return output.read_bytes()

    return write


def cells(content, suffix):
    if suffix == "csv":
        return list(csv.reader(io.StringIO(content.decode("utf-8-sig"), newline="")))
    rows = openpyxl.load_workbook(io.BytesIO(content)).active.values
    return [["" if value is None else str(value) for value in row] for row in rows]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("rows", "height"),
    [
        (SURVEYMONKEY, 2),
        (QUALTRICS, 3),
        ([[n + 1, text] for n, text in enumerate(TEXTS)], 0),
        ([["text", "Tag", "Tag"], [TEXTS[0], "a", "b"]], 1),
        ([["text", "n"], ["", "kg"], [TEXTS[0], 3], [TEXTS[1], 4], ["Total", 7]], 1),
    ],
)
def test_each_label_stands_beside_its_row(written, rows, height, suffix):
    back, width = cells(written(saved_rows(rows, suffix), suffix), suffix), len(rows[0])
    assert [row[:width] for row in back] == [list(map(str, row)) for row in rows]
    labels = [f"label {number + 1}" for number in range(len(rows) - height)]
    assert [row[width] for row in back] == ["epical_label", "", ""][:height] + labels


def test_another_format_gets_one_header_with_distinct_names(written):
    rows = [["text", "Tag", "Tag"], [TEXTS[0], "a", "b"]]
    assert cells(written(saved_rows(rows, "csv"), "csv", "xlsx"), "xlsx")[0][:3] == ["text", "Tag", "Tag_2"]
    first = json.loads(written(saved_rows(SURVEYMONKEY, "csv"), "csv", "json"))[0]
    assert (first["Why? - Other"], first["epical_label"]) == (TEXTS[0], "label 1")
    back = loaded(written(b'one, two\n\n"three\nfour\n', "txt", "csv"), "csv")
    assert [(row["column_1"], row["epical_label"]) for row in back[:2]] == [
        ("one, two", "label 1"),
        ('"three', "label 2"),
    ]


def test_unquoted_tabs_are_copied_as_they_were(written):
    lines = ["n\ttext", '1\t"open', '2\ta 5" nail', '3\t"Great" she said']
    back = written("\n".join(lines).encode(), "tsv").decode().splitlines()
    assert back[1:] == [f"{line}\tlabel {n}\tqueried\t\t" for n, line in enumerate(lines[1:], 1)]


def sheet_with(prepare):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([["text", "n"], [TEXTS[0], 1], [TEXTS[1], 2]]):
            sheet.write_row(number, 0, row)
        prepare(sheet)
    return content.getvalue()


@pytest.mark.parametrize(("note", "last", "between"), [(None, "F", []), ("J2", "F", []), ("D2", "H", [3, 4])])
def test_a_table_grows_over_our_columns(written, note, last, between):
    def prepare(sheet):
        sheet.add_table("A1:B3", {"columns": [{"header": "text"}, {"header": "n"}]})
        if note:
            sheet.write_string(note, "a note")

    sheet = openpyxl.load_workbook(io.BytesIO(written(sheet_with(prepare), "xlsx"))).active
    (table,) = sheet.tables.values()
    names = ["text", "n", *(f"column_{place}" for place in between), *ADDED_COLUMNS]
    assert table.ref == table.autoFilter.ref == f"A1:{last}3"
    assert [(column.id, column.name) for column in table.tableColumns] == list(enumerate(names, 1))
    assert [cell.value for cell in sheet[1]][: len(names)] == names
    assert sheet.cell(3, names.index("epical_label") + 1).value == "label 2"
    assert not note or sheet[note].value == "a note"


def test_a_filter_grows_over_our_columns(written):
    copy = io.BytesIO(written(sheet_with(lambda sheet: sheet.autofilter("A1:B3")), "xlsx"))
    assert openpyxl.load_workbook(copy).active.auto_filter.ref == "A1:F3"
    assert b"Sheet1!$A$1:$F$3" in zipfile.ZipFile(copy).read("xl/workbook.xml")


def test_our_columns_are_not_among_the_hidden_ones(written):
    content = sheet_with(lambda sheet: sheet.set_column("B:XFD", None, None, {"hidden": True}))
    runs = openpyxl.load_workbook(io.BytesIO(written(content, "xlsx"))).active.column_dimensions.values()
    assert [(run.min, run.max, run.hidden) for run in runs] == [(2, 2, True), (3, 6, False), (7, 16384, True)]


def test_a_strict_workbook_stays_strict(written):
    copy = written(as_strict(workbook(["text"], [TEXTS[0]])), "xlsx")
    sheet = zipfile.ZipFile(io.BytesIO(copy)).read("xl/worksheets/sheet1.xml")
    assert b"purl.oclc.org" in sheet
    assert b'<c r="B2" t="inlineStr"><is><t xml:space="preserve">label 1<' in sheet


def test_far_dates_of_parquet_come_back(written):
    table = pa.table({"at": [datetime.max], "day": pa.array([2_932_897], pa.date32())})
    pq.write_table(table, content := io.BytesIO(), use_deprecated_int96_timestamps=True, store_schema=False)
    assert pq.read_table(io.BytesIO(written(content.getvalue(), "parquet"))).select(["at", "day"]) == table
    for suffix in ("csv", "xlsx"):
        back = cells(written(content.getvalue(), "parquet", suffix), suffix)
        assert back[1][:2] == ["9999-12-31T23:59:59.999999", "10000-01-01"]


WITH_A_TOTAL = "text,n,truth\n,kg,\na b,1,money\nc d,2,other\nTotal,3,\n"


def test_a_run_rejects_units_and_totals_and_known_labels_pass_them_over(tmp_path):
    folder, output = Folder(tmp_path), tmp_path / "out.csv"
    folder.label(WITH_A_TOTAL, output=output)
    back = loaded(output.read_bytes(), "csv")
    assert [row["epical_source"] for row in back] == ["rejected", "queried", "queried", "rejected"]
    assert [(each["origin"], each["reason"]) for each in folder.rejections()] == [
        ("1", "not_data"),
        ("4", "not_data"),
    ]
    task = load_task(folder.task)
    known = read_warm_start(output, "epical_label", task, EventReader(task.input, task.hidden_fields))
    assert known.labels.labels == ["money", "other"]


def test_a_state_that_took_the_totals_for_an_event_still_knows_its_file(tmp_path, monkeypatch):
    folder = Folder(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(NotData, "cause", lambda *_: None)
        folder.label(WITH_A_TOTAL)
    folder.label(WITH_A_TOTAL + "e f,4,money\n")
    assert folder.export()["5"]["label"] == "money"
