"""Reading and writing in bulk, against the client's own code for single records."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import IsolationLevel, TopicPartition
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords

from epical.transport.kafka.internals import _BulkRecords
from epical.transport.kafka.record_format import Fetched, extend_batch, read_batch

NOW = 1_800_000_000_000
BYTES = st.none() | st.binary(max_size=5) | st.sampled_from([63, 64, 8191, 8192]).map(bytes)
HEADERS = st.lists(st.tuples(st.text(max_size=4), BYTES), max_size=2)


def builder(codec=0, max_bytes=2**20):
    return DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, max_bytes)


@given(
    st.lists(st.tuples(st.integers(1, 70), st.integers(0, 2 * NOW), BYTES, BYTES, HEADERS), max_size=6),
    st.integers(0, 4),
    st.booleans(),
    st.integers(0, 100),
)
def test_records_and_positions_are_those_that_the_client_reads(records, codec, has_broker_time, start):
    """Offsets have gaps, as after compaction, and reading begins inside the batch."""
    batch, offset = builder(codec), 0
    for gap, *record in records:
        batch.append(offset := offset + gap, *record)
    packed = batch.build()
    packed[22] |= DefaultRecordBatch.TIMESTAMP_TYPE_MASK * has_broker_time

    def read(kind):
        part = kind(min(start, offset), TopicPartition("t", 3), MemoryRecords(packed), check_crcs=False)
        while taken := part.take(1):
            *fields, headers = (getattr(taken[0], name) for name in Fetched._fields)
            yield fields, list(headers), part.next_fetch_offset
        yield part.next_fetch_offset

    assert list(read(_BulkRecords)) == list(read(_BulkRecords.__base__))


@given(st.lists(st.tuples(st.just("t"), BYTES, BYTES), max_size=80), st.integers(70, 100_000))
def test_a_batch_gets_the_bytes_that_the_client_writes(records, max_bytes):
    theirs = builder(max_bytes=max_bytes)
    theirs.append(0, NOW, None, b"first", [])
    own = bytearray(theirs._buffer)
    left_over = next(
        (each for each in records if not theirs.append(theirs._num_records, NOW, *each[1:], [])), None
    )
    assert extend_batch(own, 1, iter(records), max_bytes) == (theirs._num_records, left_over)
    assert own == theirs._buffer


def test_a_batch_with_bytes_to_spare_is_refused():
    extend_batch(body := bytearray(), 0, iter([("t", b"k", b"v")] * 2), 100)
    with pytest.raises(ValueError, match="offset 7 is malformed"):
        read_batch(bytes(body), 1, 0, 7, NOW, has_own_times=True)


def test_the_position_stops_before_a_batch_that_cannot_be_read():
    """The client returns the records before it first, and their position is committed."""
    good, bad = builder(), builder()
    for batch in (good, bad):
        batch.append(0, NOW, None, b"value", [])
    packed = bad.build()
    packed[7] = 1  # its offset
    packed[22] |= DefaultRecordBatch.CODEC_GZIP
    part = _BulkRecords(0, TopicPartition("t", 0), MemoryRecords(good.build() + packed), check_crcs=False)
    assert ([record.offset for record in part.take(9)], part.next_fetch_offset) == ([0], 1)
    with pytest.raises(OSError, match="gzip"):
        part.take(9)


def test_aborted_records_and_markers_are_passed_over():
    abort, commit = b"\0\0\0\0", b"\0\0\0\1"
    log = b""
    for offset, key in enumerate([b"lost", abort, b"kept", commit]):
        batch = DefaultRecordBatchBuilder(2, 0, True, 7, 0, 0, 2**20)
        batch.append(0, NOW, key, b"", [])
        packed = batch.build()
        packed[7] = offset
        packed[22] |= DefaultRecordBatch.CONTROL_MASK * (key in (abort, commit))
        log += packed
    part = _BulkRecords(
        0,
        TopicPartition("t", 0),
        MemoryRecords(log),
        check_crcs=False,
        isolation_level=IsolationLevel.READ_COMMITTED,
        aborted_transactions=[SimpleNamespace(producer_id=7, first_offset=0)],
    )
    assert ([record.key for record in part.take(9)], part.next_fetch_offset) == ([b"kept"], 4)
