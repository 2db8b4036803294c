"""Standard error: the log, and text from users that must not steer the terminal."""

import logging
import sys


def printable(text: str) -> str:
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in text)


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
