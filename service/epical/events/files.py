"""Tells a file's format from its content, and reads it as messages."""

import io
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from epical.errors import UsageError
from epical.events.csv_header import CsvHeader, FirstLines, header_by_names, header_by_shape
from epical.events.csv_rows import CsvTable
from epical.events.header import ROWS_TO_JUDGE_BY, HeaderSearch
from epical.events.images.folder import FolderTable
from epical.events.json_rows import ARRAY_START, JsonArray, JsonLines
from epical.events.lines import ExactLines, Lines
from epical.events.other_formats import refuse_other_formats, require_text
from epical.events.settings import InputSettings
from epical.events.table import FileTable, OnUnfinished, Row
from epical.events.text_lines import TextLines
from epical.events.unpacking import STANDARD_INPUT, is_pipe, naming, open_bytes, seekable
from oracle_adapters.text import text_stream

PACKED_SUFFIXES = (".gz", ".zst")

_CSV_SUFFIXES = (".csv", ".tsv")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_NOT_EVENTS = ('{"ImportId"', "{\\rtf")  # a header row of Qualtrics, and an RTF document
_PARQUET, _ZIP, _OLD_OFFICE = b"PAR1\x15", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_HEAD_BYTES, _SIGNATURE_CHARACTERS = 2**20, 1000


def read_messages(
    path: Path | str, settings: InputSettings, hidden: Collection[str] = (), *, typed_cells: bool = True
) -> Generator[Row, None, None]:
    """One item for each row, as soon as it has arrived. `-` is standard input.

    Rows are numbered from 1, not counting blank lines, a title or a header, so that an event without
    an id gets the same one however the file was saved. A file that cannot be read raises UsageError.
    Without `typed_cells`, every CSV cell stays text, as those of the id, text and hidden fields always do.
    """
    for block in read_blocks(path, settings, hidden, typed_cells=typed_cells):
        yield from block


def read_blocks(
    path: Path | str,
    settings: InputSettings,
    hidden: Collection[str] = (),
    *,
    typed_cells: bool = True,
    on_unfinished: OnUnfinished = lambda _: None,
) -> Generator[Sequence[Row], None, None]:
    """The same rows, as many at a time as are cheap to read together."""
    with naming(path), open_table(Path(path), settings, hidden, typed_cells=typed_cells) as table:
        yield from table.blocks(on_unfinished)


@contextmanager
def open_table(
    path: Path,
    settings: InputSettings,
    hidden: Collection[str],
    *,
    typed_cells: bool = True,
    exact: bool = False,
) -> Iterator[FileTable]:
    """`exact` is for reading the rows as they were written. The larger libraries load only when needed."""
    names = settings.id, *settings.text, *settings.images, *settings.ignore, *settings.show_only, *hidden
    named = [name for name in names if name]
    if str(path) != STANDARD_INPUT and path.is_dir():
        yield FolderTable(path, settings, [*named, *settings.learned])
        return
    with open_bytes(path, settings) as source:
        head = source.peek()[:_HEAD_BYTES]
        if head.startswith(_PARQUET):
            from epical.events.parquet import ParquetTable

            with seekable(source) as whole:
                yield ParquetTable(whole, named, settings)
        elif head.startswith(_ZIP):
            from epical.events.workbook import SheetTable

            with seekable(source) as whole:
                yield SheetTable(whole, named, settings, typed_cells=typed_cells)
        elif head.startswith(_OLD_OFFICE):
            raise UsageError("this is an xls workbook, or one with a password. Save it as plain xlsx")
        else:
            text = text_stream(source, settings.encoding, "surrogateescape")
            if _is_array(head, settings):
                yield JsonArray(text, settings)
                return
            lines = ExactLines(text, head) if exact else Lines(text, reads_ahead=not is_pipe(path))
            first_lines = FirstLines(lines, settings.max_bytes, is_slow=is_pipe(path))
            found = _csv_header(first_lines, format_suffix(path), HeaderSearch(named, settings))
            if found is None:
                first_lines.give_back()
                yield JsonLines(lines, settings)
            elif found.delimiter:
                yield CsvTable(lines, found, settings, named if typed_cells else found.header.names)
            else:
                yield TextLines(lines, found.header.names[0], settings)


def format_suffix(path: Path) -> str:
    """
    >>> format_suffix(Path("May.CSV.gz")), format_suffix(Path("v1.2.xlsx"))
    ('.csv', '.xlsx')
    """
    return Path(path.stem if path.suffix.lower() in PACKED_SUFFIXES else path).suffix.lower()


def _is_array(head: bytes, settings: InputSettings) -> bool:
    beginning = text_stream(io.BufferedReader(io.BytesIO(head)), settings.encoding, "ignore").read()
    return bool(ARRAY_START.match(beginning))


def _csv_header(lines: FirstLines, suffix: str, search: HeaderSearch) -> CsvHeader | None:
    """None for JSON Lines. It takes as few lines as will do, because a pipe may be slow."""
    seen = lines.seen
    for at, _ in enumerate(islice(lines.read(), ROWS_TO_JUDGE_BY)):
        is_in_doubt = suffix not in _CSV_SUFFIXES and seen[0].strip() != "["
        if _is_object(lines.whole(at)) and (at == 0 or is_in_doubt):
            return None
        if found := header_by_names(lines, at, search):
            return found
    if not seen:
        return None

    first = seen[0].strip()
    if search.height is None:
        refuse_other_formats("".join(line[:_SIGNATURE_CHARACTERS] for line in seen))
    require_text(first)
    is_json = first == "{" or (first.startswith("[") and suffix != ".txt") or "[" in map(str.strip, seen)
    if is_json and suffix not in _CSV_SUFFIXES:
        raise UsageError("JSON must be an array of objects and nothing else, or have one object on each line")
    if suffix in _JSON_SUFFIXES or first.startswith("{"):
        return None
    return header_by_shape(lines, search, suffix)


def _is_object(line: str) -> bool:
    return line.startswith("{") and line.rstrip().endswith("}") and not line.startswith(_NOT_EVENTS)
