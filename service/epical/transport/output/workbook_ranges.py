"""Widens a sheet's table and filter over the added columns, so that sorting keeps rows with their labels."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.dom.minidom import Document, Element, parseString

from openpyxl.utils.cell import get_column_letter, range_boundaries

from epical.events.workbook import SheetTable

_LAST_COLUMN = re.compile(r"(?<=:)(\$?)[A-Z]+(?=\$?\d*$)")
_ONE_CELL = re.compile(r"[A-Z]+\d+")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class ListedTable(NamedTuple):
    """What Excel makes with "Format as Table"."""

    part: str
    document: Document
    left: int
    top: int
    right: int
    bottom: int

    @property
    def root(self) -> Element:
        assert self.document.documentElement
        return self.document.documentElement

    @property
    def has_header(self) -> bool:
        return self.root.getAttribute("headerRowCount") != "0"

    def names(self) -> list[str]:
        return [column.getAttribute("name") for column in _elements(self.document, "tableColumn")]

    def with_columns(self, names: Sequence[str]) -> bytes:
        for element in (
            self.root,
            *_elements(self.document, "autoFilter"),
            *_elements(self.document, "sortState"),
        ):
            element.setAttribute("ref", widened(element.getAttribute("ref"), self.right + len(names)))
        (parent,), columns = _elements(self.document, "tableColumns"), _elements(self.document, "tableColumn")
        for number, name in enumerate(names, max(int(each.getAttribute("id")) for each in columns) + 1):
            parent.appendChild(column := self.document.createElement(columns[0].tagName))
            column.setAttribute("id", str(number))
            column.setAttribute("name", escaped(name).replace("\n", "_x000a_"))
        parent.setAttribute("count", str(len(columns) + len(names)))
        return self.document.toxml("utf-8")


def listed_tables(sheet: SheetTable) -> Iterator[ListedTable]:
    folder, name = posixpath.split(sheet.part)
    if (links := f"{folder}/_rels/{name}.rels") not in sheet.archive.namelist():
        return
    for link in _elements(parseString(sheet.archive.read(links)), "Relationship"):
        if link.getAttribute("Type").endswith("/table"):
            part = posixpath.normpath(posixpath.join(folder, link.getAttribute("Target"))).lstrip("/")
            document = parseString(sheet.archive.read(part))
            yield ListedTable(
                part, document, *range_boundaries(_elements(document, "table")[0].getAttribute("ref"))
            )


def with_widened_filter(workbook: bytes, title: str, last_column: int) -> bytes:
    """The workbook's own part holds each filter's range a second time, under a hidden name."""
    document = parseString(workbook)
    titles = [sheet.getAttribute("name") for sheet in _elements(document, "sheet")]
    for name in _elements(document, "definedName"):
        is_ours = name.getAttribute("localSheetId") == str(titles.index(title))
        if is_ours and name.getAttribute("name") == "_xlnm._FilterDatabase" and (text := name.firstChild):
            name.replaceChild(document.createTextNode(widened(text.nodeValue or "", last_column)), text)
            return document.toxml("utf-8")
    return workbook


def widened(reference: str, last_column: int) -> str:
    """
    >>> widened("A3:C9", 7), widened("'May'!$A$1:$C$9", 7), widened("A1", 5), widened("A1:Z9", 7)
    ('A3:G9', "'May'!$A$1:$G$9", 'A1:E1', 'A1:Z9')
    """
    reference = f"{reference}:{reference}" if _ONE_CELL.fullmatch(reference) else reference
    letters = get_column_letter(last_column)
    return _LAST_COLUMN.sub(
        lambda found: max(found[0], found[1] + letters, key=lambda each: (len(each), each)), reference
    )


def escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _elements(document: Document, name: str) -> list[Element]:
    return list(document.getElementsByTagNameNS("*", name))
