"""Reads a JSON Lines or CSV file, or standard input, as messages."""

from collections.abc import Collection, Generator, Iterator
from itertools import dropwhile, islice
from pathlib import Path

from service.errors import UsageError
from service.features.events import Message, Rejection
from service.features.parsing import too_large
from service.features.settings import InputSettings
from service.transport.csv_header import Header, header_by_names, header_by_shape
from service.transport.csv_rows import csv_messages
from service.transport.lines import Lines, as_bytes, open_lines, require_text

_LINES_TO_JUDGE_BY = 40
_CSV_SUFFIXES = (".csv", ".tsv")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_messages(
    path: Path | str, settings: InputSettings, hidden: Collection[str] = (), *, typed_cells: bool = True
) -> Generator[Message | Rejection, None, None]:
    """One item for each row, as soon as it has arrived. `-` is standard input.

    Rows are numbered from 1, not counting blank lines, a title or a header, so that an event without
    an id gets the same one however the file was saved. A file that cannot be read raises UsageError.
    Without `typed_cells`, every CSV cell stays text, as those of the id, text and hidden fields always do.
    """
    with open_lines(path, settings) as lines:
        named = [settings.id, *settings.text, *settings.ignore, *hidden]
        header = _csv_header(lines, Path(path).suffix.lower(), named, settings.text)
        if header is None:
            yield from _json_messages(lines, settings)
        else:
            yield from csv_messages(lines, header, settings, named if typed_cells else header.names)


def _csv_header(lines: Lines, suffix: str, named: Collection[str], text: Collection[str]) -> Header | None:
    """None for JSON Lines. It takes as few lines as will do, because a pipe may be slow."""
    seen: list[str] = []
    for line in islice(dropwhile(str.isspace, lines), _LINES_TO_JUDGE_BY):
        seen.append(line)
        is_in_doubt = suffix not in _CSV_SUFFIXES and seen[0].strip() != "["
        if _is_object(line) and (len(seen) == 1 or is_in_doubt):
            lines.give_back(seen)
            return None
        if header := header_by_names(seen, named, text):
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
    header, at = header_by_shape(seen, named, text)
    lines.give_back(seen[at + 1 :])
    return header


def _is_object(line: str) -> bool:
    return line.startswith("{") and line.rstrip().endswith("}")


def _json_messages(lines: Lines, settings: InputSettings) -> Iterator[Message | Rejection]:
    for number, line in enumerate(filter(str.strip, lines), 1):
        payload = as_bytes(line.removesuffix("\n"))
        if len(payload) > settings.max_bytes:
            yield too_large(settings).rejection(str(number), payload)
        else:
            yield Message(payload, str(number))
