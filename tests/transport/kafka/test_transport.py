"""The transport on a real broker, with no core: each step of a commit fails in turn."""

import threading
import uuid
from contextlib import closing
from dataclasses import replace
from itertools import groupby

import orjson
import pytest
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
from kafka.errors import KafkaError, KafkaTimeoutError
from kafka.future import Future

from epical.engine.messages import Effects, Erasure, Records
from epical.errors import EpicalError, StateError, UsageError
from epical.features.build import build_reader
from epical.monitoring.vitals import Vitals
from epical.state.checksums import seal
from epical.task.file import load_task
from epical.transport.contract import TransportError
from epical.transport.kafka import cursor
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topics import read_state
from epical.transport.kafka.transport import KafkaTransport, state_writer
from epical.transport.kafka.tuning import TUNING
from tests.support.commands import eventually
from tests.support.kafka import EAGER_COMPACTION

pytestmark = pytest.mark.kafka


class Rig:
    def __init__(self, task_file, scaled):
        self.task, self.vitals = load_task(task_file), Vitals()
        self.topics = self.task.topics
        self.transport = KafkaTransport(self.task, build_reader(self.task.input), self.vitals, scaled=scaled)

    def restore(self):
        self.transport.close()
        self.table = self.transport.open().open(self.task)
        state = dict(self.table)
        self.transport.seek(state.get("position"))
        self.transport.adopt(self.task)
        return state

    def read(self, count):
        """Ids of events, reasons of rejections, and other inputs as they are."""
        seen = []

        def more():
            for each in self.transport.poll(100, 0.05):
                if hasattr(each, "events"):
                    seen.extend([event.id for event in each.events] + [bad.reason for bad in each.rejections])
                else:
                    seen.append(each)
            return len(seen) >= count

        eventually(more)
        return seen

    def commit(self, event_id, **records):
        effects = Effects(labels=Records([{"id": event_id}]))
        self.store(records | {"position": self.transport.position()}, effects)

    def store(self, records, effects=None):
        self.table.write(records)
        self.transport.commit(effects or Effects(), self.table.take_changes())


@pytest.fixture
def make_rig(make_task):
    made = []

    def make(task_file=None, scaled=False, **tables):
        made.append(Rig(task_file or make_task(**tables), scaled))
        made[-1].restore()
        return made[-1]

    yield make
    for rig in made:
        rig.transport.close()


def events(*ids):
    return [(None, orjson.dumps({"id": each})) for each in ids]


def keys(records):
    return [key.decode() for key, _ in records]


def fail(*_):
    raise KafkaError("injected")


def expire(send):
    def sending(producer, topic, *arguments):
        if topic.endswith(".labels"):
            return ExpiredFuture().failure(KafkaTimeoutError("batch expired"))
        return send(producer, topic, *arguments)

    return sending


class ExpiredFuture(Future):
    def get(self, timeout):
        raise self.exception


FAULTS = {
    "begin": ("begin_transaction", lambda _: fail),
    "send": ("send", lambda _: fail),
    "a batch expires": ("send", expire),
    "offsets": ("send_offsets_to_transaction", lambda _: fail),
    "commit": ("commit_transaction", lambda _: fail),
    "commit hangs": ("commit_transaction", lambda _: lambda _: threading.Event().wait(10)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_step_commits_nothing(fault, broker, make_rig, monkeypatch):
    rig = make_rig(kafka="timeout_seconds = 3")
    broker.send(rig.topics.events, events("a"))
    rig.read(1)
    rig.commit("a", model=b"1")
    broker.send(rig.topics.events, events("b"))
    rig.read(1)

    method, wrap = FAULTS[fault]
    with monkeypatch.context() as patch:
        patch.setattr(KafkaProducer, method, wrap(getattr(KafkaProducer, method)))
        with pytest.raises(TransportError, match=broker.address):
            rig.commit("b", model=b"2")

    assert rig.restore()["model"] == b"1"
    assert keys(broker.read(rig.topics.labels)) == ["a"]
    assert rig.read(1) == ["b"]


def test_a_commit_whose_reply_is_lost_is_found_by_the_restore(broker, make_rig, monkeypatch):
    rig = make_rig()
    broker.send(rig.topics.events, events("a"))
    rig.read(1)
    commit = KafkaProducer.commit_transaction
    with monkeypatch.context() as patch:
        patch.setattr(KafkaProducer, "commit_transaction", lambda producer: fail(commit(producer)))
        with pytest.raises(TransportError):
            rig.commit("a", model=b"1")

    assert rig.restore()["model"] == b"1"
    broker.send(rig.topics.events, events("b"))
    assert rig.read(1) == ["b"]
    with KafkaConsumer(bootstrap_servers=broker.address, group_id=f"epical.{rig.task.name}") as watcher:
        assert watcher.committed(TopicPartition(rig.topics.events, 0)) == 1


def test_records_sent_in_bulk_keep_their_order_and_their_usual_partition(broker, make_rig):
    rig = make_rig(kafka="partitions = 3")
    sent = [{"id": f"e{number % 100}", "n": number, "padding": "x" * 500} for number in range(3000)]
    rig.transport.commit(Effects(labels=Records(sent)), {})
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        futures = {f"e{n}": producer.send(rig.topics.events, b"{}", f"e{n}".encode()) for n in range(100)}
        usual = {key: future.get(60).partition for key, future in futures.items()}
    read = [orjson.loads(value) for _, value in broker.read(rig.topics.labels)]
    runs = [list(run) for _, run in groupby(read, lambda record: usual[record["id"]])]
    assert sorted(read, key=lambda record: usual[record["id"]]) == sorted(sent, key=lambda r: usual[r["id"]])
    assert len(runs) == 3


def test_a_topic_that_takes_only_small_batches_is_named(broker, make_task, make_rig, admin):
    task_file = make_task()
    options = {"configs": {"max.message.bytes": "1000"}}
    admin.create_topics({load_task(task_file).topics.labels: options}, wait_for_metadata=True)
    rig, ids = make_rig(task_file), [uuid.uuid4().hex for _ in range(100)]
    effects = Effects(labels=Records([{"id": each} for each in ids]))
    with pytest.raises(EpicalError, match=r"labels refuses large batches"):
        rig.transport.commit(effects, {})
    rig.restore()
    assert broker.read(rig.topics.labels) == []


def test_a_writer_that_was_replaced_commits_nothing(broker, make_rig):
    """Even though it still holds the lease."""
    paused = make_rig()
    paused.commit("before")
    with closing(state_writer(Clients(paused.task.kafka), paused.task)) as successor:
        successor.commit([(paused.topics.labels, b"new", b"{}")], {})
    with pytest.raises(TransportError):
        paused.commit("stale")
    assert keys(broker.read(paused.topics.labels)) == ["before", "new"]


def test_state_is_restored_after_compaction(broker, make_task, make_rig, admin):
    task_file = make_task()
    state_topic = load_task(task_file).topics.state
    admin.create_topics({state_topic: {"configs": EAGER_COMPACTION}}, wait_for_metadata=True)
    rig = make_rig(task_file)
    rig.commit("a", kept=b"1", dropped=b"1")
    rig.commit("b", kept=b"2", dropped=None)

    def compacted():
        rig.commit("more", filler=uuid.uuid4().bytes)  # Only a record that has changed is written.
        return (b"kept", seal("kept", b"1")) not in broker.read(rig.topics.state)

    eventually(compacted)
    state = rig.restore()
    assert (state["kept"], "dropped" in state) == (b"2", False)


def test_an_overwritten_value_leaves_an_idle_topic(broker, make_task, make_rig, admin, monkeypatch):
    monkeypatch.setattr("epical.transport.kafka.transport.TUNING", replace(TUNING, segment_roll_seconds=0.5))
    task_file = make_task()
    configs = {"cleanup.policy": "compact", "max.compaction.lag.ms": "2000"}
    admin.create_topics({load_task(task_file).topics.state: {"configs": configs}}, wait_for_metadata=True)
    rig = make_rig(task_file)
    rig.store({"case": b"erased"})
    rig.store({"case": b"kept"})
    erased = b"case", seal("case", b"erased")
    eventually(lambda: rig.transport.poll(1, 0) or erased not in broker.read(rig.topics.state))
    assert rig.restore() == {"case": b"kept"}


def test_a_learner_deletes_the_model_records_that_it_does_not_write_again(broker, make_rig):
    rig = make_rig(scaled=True)

    def left_after(*broadcasts):
        rig.transport.commit(Effects(broadcasts=list(broadcasts)), {})
        return set(read_state(Clients(rig.task.kafka), rig.topics.model, as_writer=True)) - {"position"}

    assert left_after(("part/0", b"a"), ("part/1", b"b"), ("part/2", b"c")) == {"part/0", "part/1", "part/2"}
    assert left_after(("part/2", None)) == {"part/0", "part/1"}
    rig.restore()
    assert left_after() == {"part/0", "part/1"}
    assert left_after(("part/0", b"d")) == {"part/0"}
    assert left_after(("part/1", b"e")) == left_after(("part/0", b"f")) == {"part/0", "part/1"}


def test_a_position_without_topic_ids_is_adopted(broker, make_rig):
    rig = make_rig()
    topic = rig.topics.events
    broker.send(topic, [(None, b"{}")] * 2)
    rig.store({"position": orjson.dumps({"offsets": {f"{topic}-0": 1}, "lost": 0})})
    rig.restore()
    assert rig.read(1) == [f"{topic}-0-1"]
    rig.commit("a")

    topic_id = broker.recreate(topic)
    broker.send(topic, [(None, b"{}")] * 3)
    with pytest.raises(TransportError):
        rig.read(1)
    rig.restore()
    assert rig.read(3) == [f"{topic}@{topic_id[:8]}-0-{offset}" for offset in range(3)]


def test_an_emptied_state_topic_is_no_fresh_start(make_rig, admin):
    rig = make_rig()
    rig.commit("a")
    admin.delete_topics([rig.topics.state])
    eventually(lambda: rig.topics.state not in admin.list_topics())
    with pytest.raises(StateError, match="the state was lost"):
        rig.restore()


def test_a_state_topic_that_retention_would_empty_is_refused(make_task, make_rig, admin):
    task_file = make_task()
    admin.create_topics([load_task(task_file).topics.state], wait_for_metadata=True)
    with pytest.raises(UsageError, match=r"cleanup\.policy=delete"):
        make_rig(task_file)


def test_a_private_topic_with_two_partitions_is_refused(make_task, make_rig, admin):
    task_file = make_task()
    options = {"num_partitions": 2, "configs": {"cleanup.policy": "compact"}}
    admin.create_topics({load_task(task_file).topics.state: options}, wait_for_metadata=True)
    with pytest.raises(UsageError, match="has 2 partitions"):
        make_rig(task_file)


@pytest.mark.parametrize("choice", ["stop", "skip"])
def test_events_deleted_before_they_were_read(choice, broker, make_rig, admin):
    rig = make_rig(kafka=f'on_lost_events = "{choice}"')
    broker.send(rig.topics.events, events("a"))
    rig.read(1)
    rig.commit("a")
    broker.send(rig.topics.events, events("b", "c", "d"))
    admin.delete_records({TopicPartition(rig.topics.events, 0): 3})
    if choice == "stop":
        with pytest.raises(EpicalError, match=r"offsets 1 to 2 .* were deleted .*on_lost_events"):
            rig.restore()
    else:
        rig.restore()
        assert (rig.read(1), rig.vitals.lost_records) == (["d"], 2)


def test_a_bad_answer_is_rejected_although_more_polls_come_before_the_commit(broker, make_rig):
    rig = make_rig()
    start = rig.transport.position()
    broker.send(rig.topics.answers, [(None, b"no answer")])
    eventually(lambda: rig.transport.poll(1, 0.05) or rig.transport.position() != start)
    rig.transport.poll(1, 0)
    rig.commit("a")
    rig.commit("b")
    assert keys(broker.read(rig.topics.rejected)) == [f"{rig.topics.answers}-0-0"]


def test_every_codec_is_read(broker, make_rig):
    rig, codecs = make_rig(), ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        with KafkaProducer(bootstrap_servers=broker.address, compression_type=codec) as producer:
            producer.send(rig.topics.events, orjson.dumps({"id": codec, "text": "again " * 500})).get(60)
    assert rig.read(4) == codecs


def test_tombstones_keep_their_place_among_the_events(broker, make_rig):
    rig = make_rig()
    broker.send(rig.topics.events, [*events("a"), (b"a", None), *events("a"), (b"\xff", None)])
    assert rig.read(4) == ["a", Erasure("a"), "a", "bad_id"]


def test_events_of_an_aborted_transaction_are_not_read(broker, make_rig):
    rig = make_rig()
    with KafkaProducer(bootstrap_servers=broker.address, transactional_id=rig.task.name) as producer:
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(rig.topics.events, b'{"id": "aborted"}').get(60)
        producer.abort_transaction()
    broker.send(rig.topics.events, events("kept"))
    assert rig.read(1) == ["kept"]


def test_a_new_partition_is_taken_up(broker, make_rig, admin, monkeypatch):
    monkeypatch.setattr("epical.transport.kafka.cursor.TUNING", replace(TUNING, metadata_seconds=0.1))
    rig = make_rig()
    admin.create_partitions({rig.topics.events: 2})
    eventually(lambda: len(admin.describe_topics([rig.topics.events])[0]["partitions"]) == 2)
    with KafkaProducer(bootstrap_servers=broker.address) as producer:
        producer.send(rig.topics.events, b"{}", partition=1).get(60)
    assert rig.read(1) == [f"{rig.topics.events}-1-0"]


def test_a_poll_ends_at_its_bytes_and_the_rest_come_later(make_rig, broker, monkeypatch):
    monkeypatch.setattr(cursor, "_MAX_POLL_BYTES", 100)
    rig, ids = make_rig(), [f"e{number}" for number in range(40)]
    broker.send(rig.topics.events, events(*ids))
    first = rig.read(1)
    assert len(first) < 15
    rig.commit("e0")
    rig.restore()
    assert sorted(first + rig.read(len(ids) - len(first))) == sorted(ids)
