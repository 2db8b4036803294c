"""The time from sending an event to its first visible label, at a steady rate on Kafka.

python -m benchmarks.latency [--rate 1000]
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import typer
from kafka import KafkaConsumer, TopicPartition

from benchmarks.cluster import Cluster, cluster, cpu_seconds, requests

COLD_SECONDS, WARM_SECONDS = 10, 60


def latencies(on: Cluster, rate: int) -> tuple[list[float], float]:
    """From `send` until a read_committed consumer has each first record. Then the service's CPU seconds."""
    service = on.service(on.task("learner.mellowness = 0.001")).start()
    events, seen = islice(requests(), count := rate * (COLD_SECONDS + WARM_SECONDS)), {}
    options = {"isolation_level": "read_committed", "metrics_enabled": False}
    with (
        KafkaConsumer(bootstrap_servers=on.broker.address, **options) as consumer,
        ThreadPoolExecutor() as pool,
    ):
        consumer.assign([partition := TopicPartition(service.topics.labels, 0)])
        consumer.seek(partition, 0)
        idle_seconds = cpu_seconds(service.process.pid)
        sending = pool.submit(on.send, service.topics.events, events, rate)
        while len(seen) < count:
            assert service.process.poll() is None, service.log
            assert not (sending.done() and sending.exception()), sending.exception()
            for record in consumer.poll(timeout_ms=100, max_records=10_000).get(partition, ()):
                seen.setdefault(record.key.decode(), time.monotonic())
    waits = [seen[event_id] - at for event_id, at in sending.result().items()]
    return waits, cpu_seconds(service.process.pid) - idle_seconds


def main(rate: int = 1000) -> None:
    with cluster() as on:
        waits, busy_seconds = latencies(on, rate)
    cold, warm = np.split(np.array(waits) * 1000, [rate * COLD_SECONDS])
    print("| Events of | Median (ms) | 99th percentile (ms) | Longest (ms) |\n|---|---|---|---|")
    for span, part in {f"The first {COLD_SECONDS} s": cold, f"The next {WARM_SECONDS} s": warm}.items():
        print("| {} | {:,.0f} | {:,.0f} | {:,.0f} |".format(span, *np.percentile(part, [50, 99, 100])))
    cores = busy_seconds / (COLD_SECONDS + WARM_SECONDS)
    print(f"The service used {cores:.2f} of a core. The load average was {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    typer.run(main)
