"""One table in each format, written and read by other libraries than Epical's own where there is one."""

import csv
import gzip
import io
import json
from itertools import islice

import openpyxl
import polars
import xlsxwriter
import zstandard

from epical.demo.tickets import tickets
from tests.support.files import table

SUFFIXES = ["csv", "xlsx", "parquet", "jsonl.gz", "json", "csv.zst"]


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
