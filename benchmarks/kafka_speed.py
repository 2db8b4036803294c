"""Kafka to Kafka on CLINC150, beside a loop that only copies and Quix Streams with river.

python -m benchmarks.kafka_speed [--events 500000] [--rounds 3] [--quix-python PATH] [--model linear]
"""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition

from benchmarks.cluster import KNOWING, Cluster, cluster, cpu_seconds, distinct_requests
from epical.task.file import load_task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topics import read_topic
from tests.support.commands import EPICAL, eventually

SOURCE = "requests"
PEERS = Path(__file__).with_name("peers")


class Run(NamedTuple):
    rate: float
    cpu_seconds: float
    """For each event."""
    questions: float = np.nan
    imputed_error: float = np.nan
    error: float = np.nan


def run(on: Cluster, peer: list[str | Path] | None, model: str, truths: dict[bytes, str]) -> Run:
    """It is timed from the first commit that is seen to the last."""
    lines = f'learner.model = "{model}"', f'kafka.events_topic = "{SOURCE}"', "monitoring.port = 0"
    task_file, events = on.task(*lines, oracle=KNOWING), len(truths)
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
    done, seconds, cpu = np.subtract(last, first)
    newest = dict(read_topic(Clients(task.kafka), task.topics.labels))
    assert newest.keys() == truths.keys()
    records = [orjson.loads(newest[key]) for key in truths]
    if "label" not in records[0]:
        return Run(done / seconds, cpu / done)
    sources = np.array([record["source"] for record in records])
    wrong = np.array([record["label"] for record in records]) != list(truths.values())
    questions = (sources == "queried").sum() if peer else len(on.broker.read(task.topics.queries))
    return Run(done / seconds, cpu / done, questions, wrong[sources != "queried"].mean(), wrong.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=500_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--model", default="auto")
    parser.add_argument(
        "--quix-python", help="one that has requirements-quix.txt; without it Quix is left out"
    )
    options = parser.parse_args()
    contenders: dict[str, list[str | Path] | None] = {
        "Copy loop": [sys.executable, "-P", PEERS / "copy_loop.py"],
        "Epical": None,
        "Copy loop with Epical's reader and writer": [sys.executable, "-P", PEERS / "copy_loop.py", "--bulk"],
    }
    if options.quix_python:
        contenders["Quix Streams with river"] = [options.quix_python, "-P", PEERS / "quix_river.py"]
    runs = defaultdict(list)
    with cluster() as on:
        with KafkaAdminClient(bootstrap_servers=on.broker.address) as admin:
            admin.create_topics([SOURCE], wait_for_metadata=True)
        with KafkaConsumer(bootstrap_servers=on.broker.address, group_id=SOURCE) as consumer:
            consumer.committed(TopicPartition(SOURCE, 0))  # waits for the group coordinator to come up
        on.send(SOURCE, islice(distinct_requests(), options.events))
        truths = {each["id"].encode(): each["truth"] for each in islice(distinct_requests(), options.events)}
        for _ in range(options.rounds):
            for name, peer in contenders.items():
                runs[name].append(run(on, peer, options.model, truths))
                print(name, runs[name][-1], file=sys.stderr)
    medians = {name: Run(*np.median(each, axis=0)) for name, each in runs.items()}
    head = (
        "Events a second",
        "Of the copy loop",
        "CPU an event (µs)",
        "Questions",
        "Error of imputed",
        "Of all",
    )
    print(f"| | {' | '.join(head)} |\n{'|---' * 7}|")
    for name, (rate, cpu, questions, imputed_error, error) in medians.items():
        speed = f"{rate:,.0f} | {rate / medians['Copy loop'].rate:.0%} | {cpu * 1e6:.0f}"
        quality = "| |" if np.isnan(error) else f"{questions:,.0f} | {imputed_error:.2%} | {error:.2%}"
        print(f"| {name} | {speed} | {quality} |")
    print(f"The load average was {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
