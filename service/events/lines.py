"""The lines of a file or a pipe, each as soon as it is whole, and none longer than a bound."""

import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from oracle_adapters.text import text_stream
from service.errors import UsageError
from service.events.settings import InputSettings

STANDARD_INPUT = "-"
MAX_ROW_CHARACTERS = 2**26
"""How far a row is followed to find its end."""

_BLOCK_CHARACTERS = 2**16
_BINARY = re.compile("[\x00-\x08]")


class Lines:
    """An iterator that takes lines back. Only a last line that has no end comes without a newline."""

    def __init__(self, text: TextIO):
        self.longest = MAX_ROW_CHARACTERS
        """A line is cut one character past this, so a cut shows."""
        self._text = text
        self._given_back: deque[str] = deque()
        self._ended = False

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        if self._given_back:
            return self._given_back.popleft()
        line = rest = "" if self._ended else self._text.readline(self.longest + 1)
        while len(rest) > self.longest and rest[-1] != "\n":
            rest = self._text.readline(self.longest + 1)
        # If the file grows from here on, the rest of its last line must not be taken for another.
        self._ended = not rest.endswith("\n")
        if not line:
            raise StopIteration
        return line if self._ended or line is rest else line + "\n"

    def blocks(self) -> Iterator[list[bytes]]:
        """The remaining lines, many at a time, split at their ends. A block's last item is what had none.

        A pipe gives one at a time, since waiting for a whole block would hold back lines that have come.
        """
        ahead = _BLOCK_CHARACTERS if self._text.seekable() else 0
        for line in self:
            if ahead and not self._ended and not self._given_back:
                line += self._text.read(ahead) + next(self, "")
            yield as_bytes(line).split(b"\n")

    def give_back(self, lines: Sequence[str]) -> None:
        self._given_back.extendleft(reversed(lines))


@contextmanager
def open_lines(path: Path | str, settings: InputSettings) -> Iterator[Lines]:
    """Whatever goes wrong with the file, then or while it is read, is a UsageError that names it."""
    is_pipe = str(path) == STANDARD_INPUT
    try:
        with open(sys.stdin.fileno() if is_pipe else path, "rb", closefd=not is_pipe) as source:
            yield Lines(text_stream(source, settings.encoding, "surrogateescape"))
    except (OSError, UnicodeError, UsageError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise UsageError(f"{'standard input' if is_pipe else path}: {cause}") from None


def as_bytes(text: str) -> bytes:
    """UTF-8, with any bytes that could not be decoded as they were."""
    return text.encode(errors="surrogateescape")


def from_bytes(line: bytes) -> str:
    return line.decode(errors="surrogateescape")


def require_text(line: str) -> None:
    if _BINARY.search(line):
        raise UsageError(
            "this is not JSON Lines or CSV text. Unpack an archive and export a workbook as CSV; "
            "for UTF-16 with no byte order mark, set input.encoding"
        )
