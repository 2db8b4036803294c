"""The lines of a file or a pipe, each as soon as it is whole, and none longer than a bound."""

import io
import re
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from charset_normalizer.utils import identify_sig_or_bom

from service.errors import UsageError
from service.events.settings import InputSettings

STANDARD_INPUT = "-"

_BLOCK_CHARACTERS = 2**16
_BINARY = re.compile("[\x00-\x08]")


class Lines:
    """An iterator that takes lines back. A line is cut one character past `longest`, so a cut shows."""

    def __init__(self, text: TextIO, longest: int):
        self._text = text
        self._longest = longest
        self._given_back: deque[str] = deque()

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        if self._given_back:
            return self._given_back.popleft()
        line = rest = self._text.readline(self._longest + 1)
        if not line:
            raise StopIteration
        while rest and rest[-1] != "\n":
            rest = self._text.readline(2**16)
        return line

    def blocks(self) -> Iterator[list[bytes]]:
        """The remaining lines, without their ends, many at a time. Only a block's last line is ever cut.

        A pipe gives one at a time, since waiting for a whole block would hold back lines that have come.
        """
        ahead = _BLOCK_CHARACTERS if self._text.seekable() else 0
        for line in self:
            if ahead and line.endswith("\n") and not self._given_back:
                line += self._text.read(ahead) + next(self, "")
            yield as_bytes(line.removesuffix("\n")).split(b"\n")

    def give_back(self, lines: Sequence[str]) -> None:
        self._given_back.extendleft(reversed(lines))


@contextmanager
def open_lines(path: Path | str, settings: InputSettings) -> Iterator[Lines]:
    """Whatever goes wrong with the file, then or while it is read, is a UsageError that names it."""
    is_pipe = str(path) == STANDARD_INPUT
    try:
        with open(sys.stdin.fileno() if is_pipe else path, "rb", closefd=not is_pipe) as source:
            marked, mark = identify_sig_or_bom(source.peek(4))
            source.read(len(mark))
            encoding = marked or settings.encoding
            if encoding in ("utf_16", "utf_32"):
                encoding += "_le" if mark.startswith(b"\xff") else "_be"
            yield Lines(io.TextIOWrapper(source, encoding, "surrogateescape"), settings.max_bytes)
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
