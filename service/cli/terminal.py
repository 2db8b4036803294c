"""The standard streams. Text from users must not steer the terminal."""

import json
import logging
import sys


def printable(text: str) -> str:
    """Control characters become JSON escapes, so a line of JSON keeps its meaning."""
    return "".join(each if each.isprintable() or each == "\n" else json.dumps(each)[1:-1] for each in text)


def write_output(data: bytes) -> None:
    """Write to standard output now. A signal can cut a write to an unbuffered stream short."""
    rest = memoryview(data)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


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
    for package in ("service", "oracle_adapters"):
        logging.getLogger(package).setLevel(logging.INFO)
    # The client logs every failed attempt to connect. The runtime reports the outcome once.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)
