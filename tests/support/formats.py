"""One table in each format, written and read by other libraries than Epical's own where there is one."""

import csv
import gzip
import io
import json
import zipfile
from itertools import islice

import openpyxl
import polars
import xlsxwriter
import zstandard

from epical.demo.tickets import tickets
from tests.support.files import table

ADDED_COLUMNS = ["epical_label", "epical_source", "epical_confidence", "epical_reason"]
SUFFIXES = ["csv", "xlsx", "parquet", "jsonl.gz", "json", "csv.zst"]

TEXTS = [
    "my card was charged twice this week",
    "where is the parcel that I ordered",
    "the app stops as soon as it starts",
    "please send the invoice once more",
    "I cannot log in since Monday",
    "the new plan is much too dear",
]
SURVEYMONKEY = [
    ["Respondent ID", "Why?", "", "", "More?", "label"],
    ["", "Slow", "Dear", "Other", "Response", ""],
    *([900 + n, "Slow" * (n % 2), "", text, "no", ["money", "other"][n % 2]] for n, text in enumerate(TEXTS)),
]
QUALTRICS = [
    ["StartDate", "ResponseId", "Q1"],
    ["Start Date", "Response ID", "What went wrong?\nTell us, please"],
    ['{"ImportId":"startDate","timeZone":"Z"}', '{"ImportId":"_recordId"}', '{"ImportId":"QID1_TEXT"}'],
    *([f"2025-03-0{n + 1} 09:00:00", f"R_{n}", text] for n, text in enumerate(TEXTS)),
]


def tickets_in_two(count):
    """Flat rows that every format can hold, for the labels money and other."""
    return [
        {
            "id": ticket["id"],
            "text": f"{ticket['subject']}. {ticket['body']}",
            "words": len(ticket["body"].split()),
            "truth": "money" if ticket["truth"] in ("billing", "account") else "other",
        }
        for ticket in islice(tickets(), count)
    ]


def workbook(*rows, more_sheets=()):
    content = io.BytesIO()
    with xlsxwriter.Workbook(
        content, {"strings_to_formulas": False, "default_date_format": "yyyy-mm-dd"}
    ) as book:
        for sheet_rows in (rows, *more_sheets):
            sheet = book.add_worksheet()
            for number, row in enumerate(sheet_rows):
                sheet.write_row(number, 0, row)
    return content.getvalue()


def with_replaced(content, replacements):
    """A workbook as another program would write it."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for old, new in replacements.items():
        assert any(old in part for part in parts.values()), old
        parts = {name: part.replace(old, new) for name, part in parts.items()}
    with zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return changed.getvalue()


def as_strict(content):
    usual, strict = b"http://schemas.openxmlformats.org/", b"http://purl.oclc.org/ooxml/"
    kinds = [(b"spreadsheetml", b"main"), (b"officeDocument", b"relationships"), (b"drawingml", b"main")]
    namespaces = {usual + b"/2006/".join(kind): strict + b"/".join(kind) for kind in kinds}
    return with_replaced(content, namespaces | {b"<workbook ": b'<workbook conformance="strict" '})


def saved_rows(rows, suffix):
    """From lists of cells, so with any header or none."""
    if suffix == "xlsx":
        return workbook(*rows)
    csv.writer(content := io.StringIO()).writerows(rows)
    return content.getvalue().encode()


def saved(rows, suffix):
    match suffix.split("."):
        case [inner, "gz"]:
            return gzip.compress(saved(rows, inner))
        case [inner, "zst"]:
            return zstandard.compress(saved(rows, inner))
        case ["csv"]:
            return table(rows).encode()
        case ["xlsx"]:
            return workbook(list(rows[0]), *(list(row.values()) for row in rows))
        case ["parquet"]:
            polars.DataFrame(rows).write_parquet(content := io.BytesIO())
            return content.getvalue()
        case ["json"]:
            return json.dumps(rows, indent=2).encode()
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def loaded(content, suffix):
    match suffix.split("."):
        case [inner, "gz"]:
            return loaded(gzip.decompress(content), inner)
        case [inner, "zst"]:
            return loaded(zstandard.open(io.BytesIO(content)).read(), inner)
        case ["csv"]:
            return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))
        case ["xlsx"]:
            header, *rows = openpyxl.load_workbook(io.BytesIO(content), data_only=True).active.values
            return [dict(zip(header, row, strict=True)) for row in rows]
        case ["parquet"]:
            return polars.read_parquet(content).to_dicts()
        case ["json"]:
            return json.loads(content)
    return [json.loads(line) for line in content.splitlines()]
