"""Says what moved when a release of kafka-python changes the internals that internals.py relies on."""

import logging
import re
from importlib import import_module
from inspect import getsource

import pytest

from tests.support.manual import ROOT

MEND = "kafka-python has moved {}; mend service/epical/transport/kafka/internals.py"


@pytest.mark.parametrize(
    ("module", "owner", "attributes"),
    [
        ("admin.client", "KafkaAdminClient", ["_manager"]),
        ("net.manager", "KafkaConnectionManager", ["cluster"]),
        ("cluster", "ClusterMetadata", ["brokers"]),
        ("producer.kafka", "KafkaProducer", ["_accumulator"]),
        ("producer.record_accumulator", "RecordAccumulator", ["_tp_lock", "_batches"]),
        ("producer.producer_batch", "ProducerBatch", ["_record_futures", "produce_future", "records"]),
        ("producer.future", "FutureProduceResult", ["topic_partition", "wait", "is_done"]),
        ("record.memory_records", "MemoryRecordsBuilder", ["_builder", "_next_offset", "is_full"]),
        ("record.default_records", "DefaultRecordBatchBuilder", ["_buffer", "_batch_size"]),
        ("record.default_records", "DefaultRecordBatchBuilder", ["_num_records", "_last_offset"]),
        ("record.default_records", "DefaultRecordBatch", ["_buffer", "_pos", "_maybe_uncompress"]),
        ("consumer.group", "KafkaConsumer", ["_fetcher"]),
        ("consumer.fetcher", "Fetcher", ["PartitionRecords"]),
    ],
)
def test_attributes_are_where_they_were(module, owner, attributes):
    kind = getattr(import_module(f"kafka.{module}"), owner, None)
    assert kind, MEND.format(owner)
    for name in attributes:
        assert hasattr(kind, name) or f"self.{name} = " in getsource(kind), MEND.format(f"{owner}.{name}")


@pytest.mark.parametrize("client", ["KafkaAdminClient", "KafkaConsumer", "KafkaProducer"])
def test_a_client_takes_a_factory_for_its_network(client):
    factory = getattr(import_module("kafka"), client).DEFAULT_CONFIG.get("kafka_client")
    assert hasattr(factory, "close"), MEND.format(f'{client}.DEFAULT_CONFIG["kafka_client"]')


def test_connections_are_logged_where_they_were():
    log = getattr(import_module("kafka.net.manager"), "log", None)
    assert log is logging.getLogger("kafka.net.manager"), MEND.format("the logger of connections")


def test_no_other_file_reaches_into_the_client():
    public = r"kafka(\.admin|\.errors|\.coordinator\.assignors\.range)? "
    reaching = re.compile(
        rf"(admin|consumer|producer)\._|DEFAULT_CONFIG|getLogger\(.kafka\.|from (?!{public})kafka\b"
    )
    files = [path.name for path in (ROOT / "service").rglob("*.py") if reaching.search(path.read_text())]
    assert files == ["internals.py"]
