"""A file that has one text on each line. Its commas and quotation marks mean nothing."""

from collections.abc import Iterator, Sequence
from typing import Any

from epical.events.csv_rows import NOT_UTF_8
from epical.events.event import Rejection
from epical.events.lines import ExactLines, Lines, as_bytes
from epical.events.parsing import too_large
from epical.events.settings import InputSettings
from epical.events.table import OnUnfinished, Row
from epical.events.values import as_message


class TextLines:
    def __init__(self, lines: Lines, name: str, settings: InputSettings):
        self._lines, self._name, self._settings = lines, name, settings
        self.columns = [name]

    def blocks(self, on_unfinished: OnUnfinished) -> Iterator[Sequence[Row]]:
        for number, line in enumerate(filter(str.strip, self._lines), 1):
            if not line.endswith("\n"):
                on_unfinished(str(number))
            yield (self._row(line.strip(), str(number)),)

    def originals(self) -> Iterator[dict[str, Any]]:
        assert isinstance(self._lines, ExactLines)
        for line in filter(str.strip, self._lines):
            self._lines.take_written()  # or they would pile up
            yield {self._name: line.removesuffix("\n")}

    def _row(self, text: str, origin: str) -> Row:
        if len(text) > self._settings.max_bytes:
            return too_large(self._settings).rejection(origin, as_bytes(text[: self._settings.max_bytes + 1]))
        row = as_message({self._name: text}, origin)
        return (
            Rejection(origin, "bad_encoding", NOT_UTF_8, as_bytes(text))
            if isinstance(row, Rejection)
            else row
        )
