from hypothesis import given, strategies
from kafka.partitioner import murmur2

from epical.transport.kafka.partitioner import partition_numbers


@given(strategies.lists(strategies.binary(max_size=50)), strategies.integers(1, 2**31 - 1))
def test_keys_go_where_the_client_would_send_them(keys, partitions):
    assert partition_numbers(keys, partitions) == [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
