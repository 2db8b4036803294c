"""At ten times the events, is time linear, and do memory, state and restore time level off?

python -m benchmarks.levelling [--events 200000]

Each row is a new `epical serve` that works off a backlog of CLINC150, repeated, and is then restarted.
"""

import re
import time
from itertools import islice
from pathlib import Path

import typer
from kafka import KafkaAdminClient

from benchmarks.cluster import SIMULATED, Cluster, cluster, cpu_seconds, requests
from tests.support.servers import free_port

SOURCE = "requests"
SETUPS = {
    "Answers, fixed mellowness": (SIMULATED, "learner.mellowness = 0.001"),
    "Answers, with audits": (SIMULATED, "learner.target_error = 0.02"),
    "Never answers": ('{ kind = "human" }', "learner.target_error = 0.02"),
}


def peak_megabytes(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024 / 1e6


def measure(on: Cluster, oracle: str, rule: str, events: int) -> str:
    lines = rule, f'kafka.events_topic = "{SOURCE}"', f"web.port = {free_port()}"
    service = on.service(on.task(*lines, oracle=oracle)).start()
    while service.until(lambda: service.metric("events_total")) < events:
        time.sleep(1)  # each scrape costs the service time
    seconds, resident = cpu_seconds(service.process.pid), peak_megabytes(service.process.pid)
    answers, state = service.metric("answers_total"), service.metric("state_bytes") / 1e6
    service.stop()
    service.start()
    restore, restoring = service.metric("restore_duration_seconds"), peak_megabytes(service.process.pid)
    service.stop()
    return f"{answers:,.0f} | {seconds:.0f} | {resident:.0f} | {state:.1f} | {restore:.1f} | {restoring:.0f}"


def main(events: int = 200_000) -> None:
    print("| Oracle | Events | Answers | CPU (s) | Peak MB | State MB | Restore (s) | Peak MB in restore |")
    with cluster() as on:
        with KafkaAdminClient(bootstrap_servers=on.broker.address) as admin:
            admin.create_topics([SOURCE], wait_for_metadata=True)
        stream, sent = requests(), 0
        for count in (events, 10 * events):
            on.send(SOURCE, islice(stream, count - sent))
            sent = count
            for name, (oracle, rule) in SETUPS.items():
                print(f"| {name} | {count:,} | {measure(on, oracle, rule, count)} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
