"""The bytes of a file or a pipe, unpacked if they are gzip or zstd, within a limit."""

import io
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from epical.errors import UsageError
from epical.events.settings import InputSettings

STANDARD_INPUT = "-"
ALWAYS_UNPACKED_BYTES = 2**23
"""An archive may unpack to this much, however small it is."""

_CODECS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),  # pzstd starts with a frame to skip
}


def is_pipe(path: Path) -> bool:
    return str(path) == STANDARD_INPUT or path.is_fifo() or path.is_char_device()


def can_reread(path: Path) -> bool:
    return str(path) != STANDARD_INPUT and (path.is_file() or path.is_dir())


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Whatever goes wrong while the file is read becomes a UsageError that names it."""
    try:
        yield
    except (OSError, UnicodeError, UsageError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        raise UsageError(f"{'standard input' if str(path) == STANDARD_INPUT else path}: {cause}") from None


@contextmanager
def open_bytes(path: Path | str, settings: InputSettings) -> Iterator[io.BufferedReader]:
    is_given = str(path) == STANDARD_INPUT
    with open(sys.stdin.fileno() if is_given else path, "rb", closefd=not is_given) as source:
        codec = next((name for name, magic in _CODECS.items() if magic.match(source.peek(4))), None)
        # The first read goes past what is always allowed, so most refusals come before any row is used.
        yield (
            io.BufferedReader(_Unpacked(source, codec, settings), 2 * ALWAYS_UNPACKED_BYTES)
            if codec
            else source
        )


@contextmanager
def seekable(source: IO[bytes]) -> Iterator[IO[bytes]]:
    """For formats that keep their index at the end."""
    if source.seekable():
        yield source
        return
    with TemporaryFile() as copy:
        shutil.copyfileobj(source, copy)
        yield copy


def check_unpacked_size(unpacked_bytes: int, packed_bytes: int, settings: InputSettings) -> None:
    if unpacked_bytes > max(ALWAYS_UNPACKED_BYTES, settings.max_unpack_ratio * packed_bytes):
        raise UsageError(
            f"it unpacks to over {settings.max_unpack_ratio:,} times its size. "
            "If you trust it, raise input.max_unpack_ratio"
        )


class _Counted(io.RawIOBase):
    def __init__(self, source: io.BufferedReader):
        self._source, self.count = source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._source.readinto(buffer)
        self.count += size
        return size


class _Unpacked(io.RawIOBase):
    def __init__(self, source: io.BufferedReader, codec: str, settings: InputSettings):
        import pyarrow

        self._packed, self._codec, self._settings, self._count = _Counted(source), codec, settings, 0
        self._stream = pyarrow.CompressedInputStream(self._packed, codec)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._stream.readinto(buffer)
        except OSError as error:
            raise UsageError(f"this {self._codec} archive is damaged or cut short: {error}") from None
        self._count += size
        check_unpacked_size(self._count, self._packed.count, self._settings)
        return size
