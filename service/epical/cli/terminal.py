"""The standard streams. Text from users must not steer the terminal."""

import io
import json
import logging
import os
import sys
from typing import Any, BinaryIO


def printable(text: str) -> str:
    """Control characters become JSON escapes, so a line of JSON keeps its meaning."""
    return "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)


def write_output(data: bytes, file: BinaryIO | None = None) -> None:
    """Write now, by default to standard output. A signal can cut an unbuffered write short."""
    file, rest = file or sys.stdout.buffer, memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.flush()


def guard_standard_streams() -> None:
    """A stream that was closed gets a stand-in, or the next file to be opened would take its number."""
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.FileIO(_null_device(os.O_WRONLY), "r"))  # Reading it fails.
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Closed(_null_device(), "w")))
    if sys.stderr is None:
        sys.stderr = io.TextIOWrapper(_Messages(_null_device(), "w"), errors="backslashreplace")
    elif not sys.stderr.isatty():
        messages = io.BufferedWriter(_Messages(sys.stderr.fileno(), "w", closefd=False))
        sys.stderr = io.TextIOWrapper(messages, sys.stderr.encoding, "backslashreplace", line_buffering=True)


def is_output_closed() -> bool:
    return isinstance(getattr(sys.stdout.buffer, "raw", None), _Closed)


class _Closed(io.FileIO):
    has_failed = False

    def write(self, data: Any) -> int:
        """It fails once, since Python tries again on the way out."""
        if data and not self.has_failed:
            self.has_failed = True
            raise OSError("standard output is closed")
        return len(data)


class _Messages(io.FileIO):
    """That nobody reads the messages is no reason to stop the work."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def _null_device(mode: int = os.O_RDWR) -> int:
    """It gets the lowest number that is free."""
    descriptor = os.open(os.devnull, mode)
    os.set_inheritable(descriptor, True)
    return descriptor


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress display replaces sys.stderr, to print above itself.
        print(printable(self.format(record)), file=sys.stderr)


def start_logging() -> None:
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        datefmt="%Y-%m-%dT%H:%M:%S%z",
        handlers=[_StandardError()],
    )
    for package in ("epical", "oracle_adapters"):
        logging.getLogger(package).setLevel(logging.INFO)
    # The client logs every failed attempt to connect. The runtime reports the outcome once.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
