"""The standard streams. Text from users must not steer the terminal."""

import json
import logging
import sys
from typing import BinaryIO


def printable(text: str) -> str:
    """Control characters become JSON escapes, so a line of JSON keeps its meaning."""
    return "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)


def write_output(data: bytes, file: BinaryIO | None = None) -> None:
    """Write now, by default to standard output. A signal can cut an unbuffered write short."""
    file, rest = file or sys.stdout.buffer, memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
    file.flush()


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
