"""At ten times the events, is time linear, and do memory, state and restore time level off?

python -m benchmarks.levelling [--events 200000]

Each row is a new `epical serve` that works off a backlog of CLINC150, repeated, and is then restarted:
at once, and again when the broker has had time to compact its state.
"""

import re
import time
from itertools import islice
from pathlib import Path

import typer
from kafka import KafkaAdminClient

from benchmarks.cluster import SIMULATED, Cluster, cluster, cpu_seconds, requests
from epical.transport.kafka.topic_setup import COMPACTION
from tests.support.servers import free_port
from tests.support.service import Service

SOURCE = "requests"
COMPACTION_SECONDS = COMPACTION["min.compaction.lag.ms"] / 1000 + 15
SETUPS = {
    "Answers, fixed mellowness": (SIMULATED, "learner.mellowness = 0.001"),
    "Never answers": ('{ kind = "human" }', "learner.target_error = 0.02"),
}


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def work_off(on: Cluster, oracle: str, rule: str, events: int) -> tuple[Service, str]:
    lines = rule, 'learner.model = "linear"', f'kafka.events_topic = "{SOURCE}"', f"web.port = {free_port()}"
    service = on.service(on.task(*lines, oracle=oracle)).start()
    while service.until(lambda: service.metric("events_total")) < events:
        time.sleep(1)  # each scrape costs the service time
    seconds, resident = cpu_seconds(service.process.pid), peak_megabytes(service.process.pid)
    answers, state = service.metric("answers_total"), service.metric("state_bytes") / 1e6
    service.stop()
    return service, f"{events:,} | {answers:,.0f} | {seconds:.0f} | {resident:.0f} | {state:.1f}"


def restore(service: Service) -> str:
    service.start()
    seconds, resident = service.metric("restore_duration_seconds"), peak_megabytes(service.process.pid)
    service.stop()
    return f"{seconds:.1f} s, {resident:.0f} MB"


def main(events: int = 200_000) -> None:
    print("| Oracle | Events | Answers | CPU (s) | Peak MB | State MB | Restore at once | Once compacted |")
    with cluster() as on:
        with KafkaAdminClient(bootstrap_servers=on.broker.address) as admin:
            admin.create_topics([SOURCE], wait_for_metadata=True)
        stream, sent = requests(), 0
        for count in (events, 10 * events):
            on.send(SOURCE, islice(stream, count - sent))
            sent, rows = count, {}
            for name, (oracle, rule) in SETUPS.items():
                service, figures = work_off(on, oracle, rule, count)
                rows[service] = f"{name} | {figures} | {restore(service)}"
            time.sleep(COMPACTION_SECONDS)
            for service, row in rows.items():
                print(f"| {row} | {restore(service)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
