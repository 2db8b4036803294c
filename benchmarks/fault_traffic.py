"""The world around a fault run: events, an oracle, a reader and requests for passes. Then the audit."""

import random
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import orjson
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from benchmarks.cluster import Event
from epical.task.file import load_task
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients, require_delivered
from epical.transport.kafka.requests import HEADER
from epical.transport.kafka.topics import existing_topics, partitions_of
from tests.support.commands import epical, records_of
from tests.support.service import Service

TURN_SECONDS = 0.4
RESENT_SHARE = 0.01
ANSWERED_TWICE_SHARE = 0.1
UNDECIDED_GROUPS = ("credit_cards", "gift_vouchers")
UNDECIDED_QUERIES = 50
PASS_EVERY_SECONDS, PASS_SPAN_SECONDS = 4, 20
HELD_SHARE = 0.75

Records = list[tuple[bytes | None, bytes]]


class Traffic:
    """Like real clients, these send again whatever they cannot be sure has arrived."""

    def __init__(self, service: Service, events: Iterator[Event], rate: float):
        self.rate, self.most_events = rate, float("inf")
        self.wants_passes = False
        self.holds_answers = False
        """Most of them. When they come at once, a fit falls due."""
        self._held: Records = []
        self._pass_at = 0.0
        self.sent: dict[str, Event] = {}
        self.labelled: set[str] = set()
        self._topics, self._events = service.topics, events
        settings = load_task(service.task_file).kafka
        self._clients = Clients(settings.model_copy(update={"timeout_seconds": 6}))
        self._chance = random.Random(0)
        self._undecided = 0
        self._unsent: dict[str, Records] = defaultdict(list)
        self._offsets: dict[TopicPartition, int] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        return len(self.sent) >= self.most_events and not (self._unsent or self._held)

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        clients, topics = self._clients, self._topics
        while not self._stopping.wait(0.2):
            with suppress(TransportError), clients.guarded("go on"), closing(clients.consumer()) as consumer:
                found = existing_topics(clients, [topics.labels, topics.queries])
                watched = [each for topic in found.values() for each in partitions_of(topic)]
                consumer.assign(watched)
                for partition in watched:
                    consumer.seek(partition, self._offsets.get(partition, 0))
                producer = clients.producer()
                try:
                    while not self._stopping.wait(TURN_SECONDS):
                        self._turn(consumer, producer)
                finally:
                    clients.discard(producer)

    def _turn(self, consumer: KafkaConsumer, producer: KafkaProducer) -> None:
        while fetched := consumer.poll(timeout_ms=0, max_records=10_000):
            for partition, records in fetched.items():
                if partition.topic == self._topics.labels:
                    self.labelled.update(record.key.decode() for record in records)
                else:
                    self._answer([orjson.loads(record.value) for record in records if record.value])
                self._offsets[partition] = records[-1].offset + 1
        if self._held and not self.holds_answers:
            self._unsent[self._topics.answers] += self._held
            self._held = []
        for event in islice(
            self._events, int(min(self.rate * TURN_SECONDS, self.most_events - len(self.sent)))
        ):
            self._unsent[self._topics.events].append((event["id"].encode(), orjson.dumps(event)))
            self.sent[event["id"]] = event
            if self._chance.random() < RESENT_SHARE:
                self._unsent[self._topics.events] += [self._unsent[self._topics.events][-1], (None, b"{oops")]
        futures = [producer.send(to, value, key) for to, each in self._unsent.items() for key, value in each]
        if self.wants_passes and time.time() > self._pass_at:
            self._pass_at = time.time() + PASS_EVERY_SECONDS
            request = orjson.dumps({"since": time.time() - PASS_SPAN_SECONDS})
            futures.append(producer.send(self._topics.answers, request, headers=[(HEADER, b"relabel")]))
        self._clients.watched("send", lambda: require_delivered(producer, futures))
        self._unsent.clear()

    def _answer(self, queries: list[dict[str, Any]]) -> None:
        for query in queries:
            event = self.sent[query["event_id"]]
            self._undecided += event["group"] in UNDECIDED_GROUPS
            abstains = event["group"] in UNDECIDED_GROUPS and self._undecided <= UNDECIDED_QUERIES
            reply = orjson.dumps({"query_id": query["id"], "label": None if abstains else event["truth"]})
            times = 1 + (self._chance.random() < ANSWERED_TWICE_SHARE)
            is_held = self._chance.random() < HELD_SHARE
            (self._held if is_held else self._unsent[self._topics.answers]).extend([(None, reply)] * times)


def discrepancies(learner: Service, sent: dict[str, Event]) -> tuple[dict[str, int], dict[str, int]]:
    """What the topics hold, and how much of it is wrong in each way."""
    inputs = [value for _, value in learner.broker.read(learner.topics.events)]
    bad, metric = inputs.count(b"{oops"), learner.metric
    labels, rejected = learner.records("labels"), learner.records("rejected")
    queries = [query for query in learner.records("queries") if query]
    history = defaultdict(list)
    for record in labels:
        history[record["id"]].append(record)
    refused = {
        orjson.loads(each["original"])["query_id"] for each in rejected if each["reason"] != "bad_json"
    }
    replies = {each["query_id"]: each["label"] for each in learner.records("answers") if "query_id" in each}
    answers = {query_id: label for query_id, label in replies.items() if label and query_id not in refused}
    event_of = {query["id"]: query["event_id"] for query in queries}
    newest = {event_id: (each[-1]["source"], each[-1]["label"]) for event_id, each in history.items()}
    sources = Counter(record["source"] for record in labels)
    answered = {event_of.get(query_id): label for query_id, label in answers.items()}
    exported = records_of(epical("export", "--task", learner.task_file, "--format", "answers").stdout)
    logged, given = Counter((each["id"], each["label"]) for each in exported), Counter(answered.items())
    held = {
        "events": len(sent),
        "sent again": len(inputs) - bad - len(sent),
        "bad messages": bad,
        "label records": len(labels),
        "queries": len(queries),
        "answers": len(answers),
        "answers refused": len(refused),
        "second passes ended": int(metric("relabel_passes_total")),
        "events revisited": int(metric("relabel_events_total")),
    }
    wrong = {
        "events without a record": len(sent.keys() ^ history.keys()),
        "events with a revision missing or doubled": sum(
            [record["revision"] for record in each] != list(range(len(each))) for each in history.values()
        ),
        "queries doubled": len(queries) - len(event_of),
        "answers that are not their event's label": sum(
            newest.get(event_of.get(query_id)) != ("queried", label) for query_id, label in answers.items()
        ),
        "answers missing from the answer log": (given - logged).total(),
        "answers doubled or made up in the answer log": (logged - given).total(),
        "rejections missing or doubled": sum(each["reason"] == "bad_json" for each in rejected) - bad,
        "events miscounted": metric("events_total") - len(sent),
        "duplicates miscounted": metric("duplicates_total") - held["sent again"],
        "queries miscounted": metric("queries_total") - len(queries),
        "answers miscounted": metric("answers_total") - len(answers),
        "records miscounted": sum(abs(metric("labels_total", source=s) - n) for s, n in sources.items()),
    }
    return held, {kind: abs(int(amount)) for kind, amount in wrong.items()}


def steady(look: Callable[[], object], seconds: float) -> None:
    """Wait until what `look` sees has not changed for so long."""
    seen, since = look(), time.monotonic()
    while time.monotonic() - since < seconds:
        time.sleep(0.2)
        if (now := look()) != seen:
            seen, since = now, time.monotonic()
