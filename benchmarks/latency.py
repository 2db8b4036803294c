"""The time from sending an event to its first visible label on Kafka, during fits and between them.

python -m benchmarks.latency [--rate 1000] [--seconds 120] [--known 0 --known 5000]

A task that begins with 5,000 known labels has fits of the largest size.
"""

import gc
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Annotated

import numpy as np
import orjson
import typer
from kafka import KafkaConsumer, TopicPartition

from benchmarks.cluster import KNOWING, Cluster, Event, cluster, cpu_seconds, distinct_requests
from tests.support.commands import write_program
from tests.support.service import Service

COLD_SECONDS = 10

# Scraping the metrics often enough to see each fit would itself delay the events.
NOTE_FITS = """
import os, sys, time
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
from epical.runtime.session import Session

def commit(session, *inputs, commit=Session.commit):
    was_fitting, started = session.status.fitting, time.monotonic()
    effects = commit(session, *inputs)
    if session.status.fitting != was_fitting:
        print("fit at", time.monotonic() if was_fitting else started, file=sys.stderr)
    return effects

Session.commit = commit
"""
"""A fit lasts from the commit that asks for it to the end of the one that stores it."""


def start(on: Cluster, known: list[Event]) -> Service:
    task_file = on.task(oracle=KNOWING)
    service = on.service(task_file, write_program(on.folder / "epical", NOTE_FITS))
    if not known:
        return service.start()
    path = task_file.with_suffix(".jsonl")
    path.write_bytes(
        b"\n".join(orjson.dumps({"text": each["text"], "label": each["truth"]}) for each in known)
    )
    return service.start("--known", path)


def sent_and_seen(on: Cluster, service: Service, events: list[Event], rate: int) -> np.ndarray:
    """The times of each event's `send`, and of its first record reaching a read_committed consumer."""
    seen: dict[str, float] = {}
    options = {"isolation_level": "read_committed", "metrics_enabled": False}
    with (
        KafkaConsumer(bootstrap_servers=on.broker.address, **options) as consumer,
        ThreadPoolExecutor() as pool,
    ):
        consumer.assign([partition := TopicPartition(service.topics.labels, 0)])
        consumer.seek(partition, 0)
        sending = pool.submit(on.send, service.topics.events, events, rate)
        while len(seen) < len(events):
            assert service.process.poll() is None, service.log
            assert not (sending.done() and sending.exception()), sending.exception()
            for record in consumer.poll(timeout_ms=100, max_records=10_000).get(partition, ()):
                seen.setdefault(record.key.decode(), time.monotonic())
    return np.array([(at, seen[event_id]) for event_id, at in sending.result().items()]).T


def measure(on: Cluster, known: int, rate: int, seconds: int) -> None:
    stream = distinct_requests()
    service = start(on, list(islice(stream, known)))
    events, idle_seconds = (
        list(islice(stream, rate * (COLD_SECONDS + seconds))),
        cpu_seconds(service.process.pid),
    )
    sent, seen = sent_and_seen(on, service, events, rate)
    cores = (cpu_seconds(service.process.pid) - idle_seconds) / (COLD_SECONDS + seconds)
    questions, newest = (
        service.metric("queries_total"),
        {each["id"]: each for each in service.records("labels")},
    )
    service.stop()

    edges = np.array(re.findall(r"fit at (\S+)", service.log), float)
    before_sent, before_seen = np.searchsorted(edges, [sent, seen])
    meets_fit, is_cold = (before_sent % 2 == 1) | (before_seen > before_sent), sent < sent[0] + COLD_SECONDS
    spans = {
        f"Of the first {COLD_SECONDS} s": is_cold,
        "Later, usual": ~is_cold & ~meets_fit,
        "Later, during a fit": ~is_cold & meets_fit,
    }
    print(f"\nWith {known:,} known labels:\n")
    print("| Events | Count | Median (ms) | 99th percentile (ms) | Longest (ms) |\n|---|---|---|---|---|")
    for span, chosen in spans.items():
        delays = np.percentile(1000 * (seen - sent)[chosen], [50, 99, 100]) if chosen.any() else [np.nan] * 3
        print("| {} | {:,} | {:,.0f} | {:,.0f} | {:,.0f} |".format(span, chosen.sum(), *delays))
    fits = [
        end - at for at, end in zip(edges[::2], edges[1::2], strict=False) if end > sent[0] + COLD_SECONDS
    ]
    error = np.mean([newest[each["id"]]["label"] != each["truth"] for each in events])
    print(f"The {len(fits)} later fits took {sum(fits):.1f} s, and the longest {max(fits, default=0):.1f} s.")
    print(f"It put {questions:,.0f} questions, and {error:.2%} of all labels are wrong.")
    print(f"The service used {cores:.2f} of a core. The load average was {os.getloadavg()[0]:.1f}.")


def main(
    rate: int = 1000, seconds: int = 120, known: Annotated[list[int] | None, typer.Option()] = None
) -> None:
    gc.disable()  # this process's own pauses would count as delay
    with cluster() as on:
        for count in known or (0, 5000):
            measure(on, count, rate, seconds)


if __name__ == "__main__":
    typer.run(main)
