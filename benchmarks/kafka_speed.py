"""Kafka to Kafka on CLINC150, beside a loop that only copies and Quix Streams with river.

python -m benchmarks.kafka_speed [--events 500000] [--rounds 3] [--quix-python PATH]
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from benchmarks.cluster import Cluster, cluster, cpu_seconds, requests
from service.task.file import load_task
from tests.support.commands import EPICAL, eventually

RULE = "learner.mellowness = 0.001"
SOURCE = "requests"
PEERS = Path(__file__).with_name("peers")


def speed(on: Cluster, peer: list[str | Path] | None, events: int) -> tuple[float, float]:
    """Events a second, and processor seconds an event, from the first commit that is seen to the last."""
    task_file = on.task(RULE, f'kafka.events_topic = "{SOURCE}"', "monitoring.port = 0")
    task, address = load_task(task_file), on.broker.address
    group, partition = f"epical.{task.name}", TopicPartition(SOURCE, 0)
    command = (
        [*peer, address, SOURCE, task.topics.labels, group] if peer else [EPICAL, "serve", "-t", task_file]
    )
    with KafkaAdminClient(bootstrap_servers=address) as admin:
        admin.create_topics([task.topics.labels], wait_for_metadata=True)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:

            def reaches(offset: int) -> tuple[int, float, float] | None:
                assert process.poll() is None, command
                mark = admin.list_group_offsets(group)[group].get(partition)
                if mark and mark.offset >= offset:
                    return mark.offset, time.monotonic(), cpu_seconds(process.pid)
                return None

            try:
                first, last = eventually(lambda: reaches(1)), eventually(lambda: reaches(events), 600)
            finally:
                process.kill()
    assert len(on.broker.read(task.topics.labels)) >= events
    done, seconds, cpu = np.subtract(last, first)
    return done / seconds, cpu / done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--quix-python", help="one that has requirements-quix.txt; without it Quix is left out"
    )
    options = parser.parse_args()
    contenders: dict[str, list[str | Path] | None] = {
        "Copy loop": [sys.executable, "-P", PEERS / "copy_loop.py"],
        "Epical": None,
        "Copy loop with Epical's bulk writer": [sys.executable, "-P", PEERS / "copy_loop.py", "--bulk"],
    }
    if options.quix_python:
        contenders["Quix Streams with river"] = [options.quix_python, "-P", PEERS / "quix_river.py"]
    runs = defaultdict(list)
    with cluster() as on:
        with KafkaAdminClient(bootstrap_servers=on.broker.address) as admin:
            admin.create_topics([SOURCE], wait_for_metadata=True)
        with KafkaConsumer(bootstrap_servers=on.broker.address, group_id=SOURCE) as consumer:
            consumer.committed(TopicPartition(SOURCE, 0))  # waits for the group coordinator to come up
        on.send(SOURCE, islice(requests(), options.events))
        for _ in range(options.rounds):
            for name, peer in contenders.items():
                runs[name].append(speed(on, peer, options.events))
                print(name, runs[name][-1], file=sys.stderr)
    rates = {name: median(rate for rate, _ in each) for name, each in runs.items()}
    costs = {name: median(cost for _, cost in each) for name, each in runs.items()}
    print("| | Events a second | Of the copy loop | CPU an event (µs) | By CPU |\n|---|---|---|---|---|")
    for name in contenders:
        by_clock, by_cpu = rates[name] / rates["Copy loop"], costs["Copy loop"] / costs[name]
        print(f"| {name} | {rates[name]:,.0f} | {by_clock:.0%} | {costs[name] * 1e6:.0f} | {by_cpu:.0%} |")


if __name__ == "__main__":
    main()
