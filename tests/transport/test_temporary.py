"""What is deleted from a temporary database is gone from its file."""

from contextlib import closing, suppress
from pathlib import Path

import pytest

from epical.engine.queries.cold_cases import ColdCase
from epical.transport.cold_tables import ColdTables
from epical.transport.state_copy import StateCopy

pytestmark = pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="the file has no name")

NUMBERS, ERASED = range(1, 10_000), range(7, 10_000, 97)


def record(number):
    return b"<secret %d>" % number + b"." * (300 + number % 7 * 100)


def temporary_files():
    content = b""
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            if "etilqs" in descriptor.readlink().name:
                content += descriptor.read_bytes()
    return content


def traces(*patterns):
    content = temporary_files()
    return [number for number in ERASED if any(pattern % number in content for pattern in patterns)]


def test_a_cold_row_leaves_no_trace():
    with closing(ColdTables()) as tables:
        table = tables.table(ColdCase)
        table.put(ColdCase(number, f"<id {number}>", 0, 0, record(number)) for number in NUMBERS)
        assert traces(b"<secret %d>")
        for number in ERASED:
            table.remove("event_id", f"<id {number}>")
        assert traces(b"<secret %d>", b"<id %d>") == []
        assert list(table.numbers()) == [number for number in NUMBERS if number not in ERASED]


def test_a_deleted_state_record_leaves_no_trace():
    with closing(StateCopy()) as copy:
        copy.write((f"case/{number}", record(number)) for number in NUMBERS)
        assert traces(b"<secret %d>")
        for number in ERASED:
            copy.write([(f"case/{number}", None)])
        assert traces(b"<secret %d>") == []
        assert len(copy) == len(NUMBERS) - len(ERASED)
