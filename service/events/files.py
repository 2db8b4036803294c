"""Reads a JSON Lines or CSV file, or standard input, as messages."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from itertools import count, dropwhile, islice
from pathlib import Path

from service.errors import UsageError
from service.events.columns import Columns
from service.events.csv_header import Header, header_by_names, header_by_shape
from service.events.csv_rows import CsvTable
from service.events.event import Message, Rejection
from service.events.lines import Lines, as_bytes, from_bytes, open_lines, require_text
from service.events.parsing import too_large
from service.events.settings import InputSettings

_LINES_TO_JUDGE_BY = 40
_CSV_SUFFIXES = (".csv", ".tsv")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

Row = Message | Rejection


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
    on_unfinished: Callable[[str], None] = lambda _: None,
) -> Generator[Sequence[Row], None, None]:
    """The same rows, as many at a time as are cheap to read together.

    `on_unfinished` is told the number of a last row that has no line end, before that row is given.
    """
    with open_lines(path, settings) as lines:
        named = [name for name in (settings.id, *settings.text, *settings.ignore, *hidden) if name]
        header = _csv_header(lines, Path(path).suffix.lower(), named, settings)
        if header is None:
            yield from _json_blocks(lines, settings, on_unfinished)
        else:
            table = CsvTable(lines, header, settings, named if typed_cells else header.names)
            yield from zip(table.rows(on_unfinished))


def _csv_header(lines: Lines, suffix: str, named: Collection[str], settings: InputSettings) -> Header | None:
    """None for JSON Lines. It takes as few lines as will do, because a pipe may be slow."""
    seen: list[str] = []
    beginnings: list[str] = []
    for line in islice(dropwhile(str.isspace, lines), _LINES_TO_JUDGE_BY):
        seen.append(line)
        beginnings.append(line[: settings.max_bytes + 1])
        is_in_doubt = suffix not in _CSV_SUFFIXES and seen[0].strip() != "["
        if _is_object(line) and (len(seen) == 1 or is_in_doubt):
            lines.give_back(seen)
            return None
        if header := header_by_names(beginnings, named, settings.text):
            return header
    if not seen:
        return None

    first = seen[0].strip()
    require_text(first)
    if suffix not in _CSV_SUFFIXES and (first == "{" or first.startswith("[")):
        raise UsageError(
            "this is one JSON document, and JSON Lines has one object on each line. "
            f"Convert it with: jq -c '{'.' if first == '{' else '.[]'}'"
        )
    if suffix in _JSON_SUFFIXES or first.startswith("{"):
        lines.give_back(seen)
        return None
    header, at = header_by_shape(beginnings, named, settings.text)
    lines.give_back(seen[at + 1 :])
    return header


def _is_object(line: str) -> bool:
    return line.startswith("{") and line.rstrip().endswith("}")


def _json_blocks(
    lines: Lines, settings: InputSettings, on_unfinished: Callable[[str], None]
) -> Iterator[Sequence[Row]]:
    lines.longest = settings.max_bytes
    numbers = map(str, count(1))
    for block in lines.blocks():
        payloads = [line for line in block if line[:1] == b"{" or from_bytes(line).strip()]
        messages = Columns(Message, payloads, list(islice(numbers, len(payloads))))
        if from_bytes(block[-1]).strip():
            on_unfinished(messages[-1].origin)
        if max(map(len, payloads), default=0) <= settings.max_bytes:
            yield messages
        else:
            yield [_within_limit(message, settings) for message in messages]


def _within_limit(message: Message, settings: InputSettings) -> Row:
    if len(message.payload) <= settings.max_bytes:
        return message
    beginning = from_bytes(message.payload)[: settings.max_bytes + 1]
    return too_large(settings).rejection(message.origin, as_bytes(beginning))
