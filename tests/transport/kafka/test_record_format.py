"""Reading and writing in bulk, against the client's own code for single records."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kafka import TopicPartition
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords

from service.transport.kafka.internals import _BulkRecords
from service.transport.kafka.record_format import Fetched, extend_batch, read_batch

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
