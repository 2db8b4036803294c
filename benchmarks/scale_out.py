"""One process against a learner with two scorers, on a real broker: queries, error and processor time.

python -m benchmarks.scale_out [--seeds 10] [--events 300000] [--rules default linear mellow]
"""

import argparse
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from statistics import mean

from benchmarks.cluster import Cluster, Event, cluster, cpu_seconds, requests
from benchmarks.data_sets import request_rows
from benchmarks.fault_traffic import steady
from epical.task.file import load_task
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topic_setup import prepare_topics
from tests.support.service import Service

RULES = {
    "default": ["learner.target_error = 0.02"],
    "linear": ["learner.target_error = 0.02", 'learner.model = "linear"'],
    "mellow": ["learner.mellowness = 0.001"],
}
LAYOUTS = {"One process": 0, "Two scorers": 2}


def start(on: Cluster, rule: str, scorers: int, seed: int) -> list[Service]:
    """The learner comes first."""
    task_file = on.task(*RULES[rule], "kafka.partitions = 2")
    task = load_task(task_file)
    prepare_topics(Clients(task.kafka), task.topics, task.topics if scorers else task.topics.of_one_process)
    roles = [["--role", "learner"], *[["--role", "scorer"]] * scorers] if scorers else [[]]
    services = [on.service(task_file).launch(*role, "--seed", str(seed)) for role in roles]
    for service in services:
        service.until(lambda service=service: service.health().get("status") == "ok")
    steady(lambda: [service.metric("restores_total") for service in services], 2 if scorers else 0)
    return services


def quality(on: Cluster, rule: str, scorers: int, seed: int) -> tuple[float, ...]:
    """Queries; error of imputed labels, and of all; the reported bound. Events come at full speed."""
    events: list[Event] = list(islice(requests(seed), len(request_rows())))
    learner, *_ = services = start(on, rule, scorers, seed)
    on.send(learner.topics.events, events)
    learner.reaches("events_total", len(events))
    queries, bound = learner.metric("queries_total"), learner.metric("error_bound_ratio", window="all")
    newest = {record["id"]: record for record in learner.records("labels")}
    for service in services:
        service.kill()
    marks = [(newest[event["id"]], event["truth"]) for event in events]
    imputed = mean(record["label"] != truth for record, truth in marks if record["source"] == "imputed")
    return queries, imputed, mean(record["label"] != truth for record, truth in marks), bound


def cost(on: Cluster, rule: str, scorers: int, events: int) -> tuple[float, float, float]:
    """On a backlog, after one pass: CPU seconds an event of the learner and the scorers; share asked."""
    learner, *others = services = start(on, rule, scorers, 0)
    stream, warm = requests(), len(request_rows())
    on.send(learner.topics.events, islice(stream, warm))
    learner.reaches("events_total", warm)

    def spent() -> tuple[float, float, float]:
        scoring = sum(cpu_seconds(each.process.pid) for each in others)
        return cpu_seconds(learner.process.pid), scoring, learner.metric("queries_total")

    for service in services:
        service.stop()
    on.send(learner.topics.events, islice(stream, events))
    for service in services:
        service.launch(*service.process.args[4:])
    learner.reaches("events_total", warm + events // 10)
    first, before = learner.metric("events_total"), spent()
    while learner.metric("events_total") < warm + events:
        assert learner.process.poll() is None, learner.log
        time.sleep(0.4)
    after = spent()
    for service in services:
        service.kill()
    learning, scoring, asked = ((b - a) / (warm + events - first) for a, b in zip(before, after, strict=True))
    return learning, scoring, asked


def spread(values: Sequence[float], form: str) -> str:
    return f"{mean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--events", type=int, default=300_000, help="for processor time")
    parser.add_argument("--rules", nargs="+", choices=RULES, default=list(RULES))
    options = parser.parse_args()
    with cluster() as on:
        print("| Rule | | Queries | Error of imputed | Error of all | Bound |\n|---|---|---|---|---|---|")
        for rule in options.rules:
            runs = defaultdict(list)
            for seed in range(options.seeds):
                for name, scorers in LAYOUTS.items():
                    runs[name].append(quality(on, rule, scorers, seed))
                    print(rule, name, runs[name][-1], file=sys.stderr)
            for name, each in runs.items():
                queries, *errors = zip(*each, strict=True)
                figures = [spread(queries, ",.0f"), *(spread(error, ".2%") for error in errors)]
                print(f"| `{rule}` | {name} | {' | '.join(figures)} |", flush=True)
        print("\n| Rule | | Asked | Scorers (µs) | Learner (µs) | Learner's limit (events a second) |")
        print("|---|---|---|---|---|---|")
        for rule in options.rules:
            for name, scorers in LAYOUTS.items():
                learning, scoring, asked = cost(on, rule, scorers, options.events)
                figures = f"{asked:.2%} | {scoring * 1e6:.0f} | {learning * 1e6:.0f} | {1 / learning:,.0f}"
                print(f"| `{rule}` | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
