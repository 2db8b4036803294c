"""Breaks a running task again and again on a real broker, then checks that nothing was lost or doubled.

python -m benchmarks.faults [--scorers 2] [--events 200000] [--faults 50]

Ctrl-C skips the remaining faults and goes on to the check.
"""

import argparse
import random
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from kafka import KafkaAdminClient

from benchmarks.cluster import Cluster, Event, cluster, requests
from benchmarks.fault_traffic import Traffic, discrepancies, steady
from service.cli.signals import stopping_on_signal
from service.task.file import load_task
from service.transport.kafka.clients import Clients
from service.transport.kafka.topics import read_topic
from tests.support.commands import eventually
from tests.support.kafka import EAGER_COMPACTION
from tests.support.service import Service

PARTITIONS = 4
PROBE_EVENTS = 40
"""Enough to fall on every partition."""


class FaultRun:
    """A learner with a standby, and scorers if wanted. Each fault returns the seconds until work resumed."""

    def __init__(self, on: Cluster, task_file: Path, scorers: int, events: Iterator[Event], rate: float):
        self._broker, self._task = on.broker, load_task(task_file)
        self._create_topics()
        self._learners = [on.service(task_file) for _ in range(2)]
        self._scorers = [on.service(task_file) for _ in range(scorers)]
        self._chance = random.Random(0)
        for service in self._learners + self._scorers:
            self._launch(service)
        self._await_health()
        self.traffic = Traffic(self._learners[0], events, rate)
        on.running.callback(self.traffic.close)

    def faults(self) -> dict[str, Callable[[], float]]:
        roles = {"learner": self._active}
        if self._scorers:
            roles["scorer"] = lambda: self._chance.choice(self._scorers)
        signals = {"kill -9": signal.SIGKILL, "SIGSTOP": signal.SIGSTOP, "SIGTERM": signal.SIGTERM}
        return {
            f"{name} a {role}": partial(self._signal, pick, number)
            for name, number in signals.items()
            for role, pick in roles.items()
        } | {
            "restart the broker": partial(self._restart_broker, self._broker.stop),
            "kill -9 the broker": partial(self._restart_broker, self._broker.kill),
            "compaction, then kill -9 a learner": self._compact,
        }

    def suffer(self, name: str) -> float:
        time.sleep(self._chance.random())
        try:
            seconds = self.faults()[name]()
            self._await_health()
        except AssertionError as error:
            error.add_note("\n".join([name, *(each.log[-2000:] for each in self._learners + self._scorers)]))
            raise
        return seconds

    def finish(self, least_events: int) -> tuple[dict[str, int], dict[str, int]]:
        traffic, learner = self.traffic, self._active()
        traffic.most_events, traffic.rate = max(least_events, len(traffic.sent) + 100), 5000
        eventually(lambda: traffic.idle, 600)

        def progress() -> tuple[float, ...]:
            return len(traffic.labelled), *map(
                learner.metric, ("events_total", "queries_total", "answers_total")
            )

        # What looks lost may only be late, so a discrepancy stands once nothing has moved for a long time.
        for quiet_seconds in (2, 5, 15, 60):
            steady(progress, quiet_seconds)
            held, wrong = discrepancies(learner, traffic.sent)
            if not any(wrong.values()):
                break
        return held, wrong

    def _signal(self, pick: Callable[[], Service], number: signal.Signals) -> float:
        """Its return is a rebalance of its own."""
        victim = pick()
        victim.process.send_signal(number)
        seconds = self._resumption(victim)
        if number == signal.SIGSTOP:
            victim.process.send_signal(signal.SIGCONT)
            time.sleep(1)
        else:
            victim.process.wait()
            self._launch(victim)
        return seconds

    def _restart_broker(self, end: Callable[[], None]) -> float:
        """Timed from when the broker takes transactions again."""
        end()
        self._broker.start()
        return self._resumption(None)

    def _compact(self) -> float:
        def oldest_manifest() -> bytes | None:
            with closing(read_topic(Clients(self._task.kafka), self._task.topics.state)) as records:
                return next((value for key, value in records if key == b"transport/manifest"), None)

        before = oldest_manifest()
        eventually(lambda: oldest_manifest() != before)
        return self._signal(self._active, signal.SIGKILL)

    def _resumption(self, victim: Service | None) -> float:
        """Until events sent from now on have visible labels, and another learner has counted as many."""
        started, traffic = time.monotonic(), self.traffic
        wanted = len(traffic.sent) + PROBE_EVENTS
        eventually(lambda: len(traffic.sent) >= wanted)
        probes = set(list(traffic.sent)[wanted - PROBE_EVENTS : wanted])
        others = [learner for learner in self._learners if learner is not victim]
        eventually(lambda: probes <= traffic.labelled, 120)
        eventually(lambda: any(learner.metric("events_total") >= wanted for learner in others), 120)
        return time.monotonic() - started

    def _active(self) -> Service:
        return eventually(
            lambda: next((each for each in self._learners if each.metric("active_learner")), None)
        )

    def _launch(self, service: Service) -> None:
        role = "scorer" if service in self._scorers else "learner"
        service.launch(*(["--role", role] if self._scorers else []))

    def _await_health(self) -> None:
        for service in self._learners + self._scorers:
            service.until(lambda service=service: service.health().get("status") in ("ok", "standby"))
            assert "Traceback" not in service.log, service.log

    def _create_topics(self) -> None:
        """The labels are not compacted, so that every revision can be checked."""
        topics = self._task.topics
        options = {
            name: {"configs": EAGER_COMPACTION} for name in (topics.state, topics.model, topics.scorers)
        }
        with KafkaAdminClient(bootstrap_servers=self._broker.address) as admin:
            admin.create_topics(
                options | {topics.labels: {"num_partitions": PARTITIONS}}, wait_for_metadata=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scorers", type=int, default=2, help="0 for one process and its standby")
    parser.add_argument("--events", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--rate", type=float, default=400)
    parser.add_argument("--model", default="linear")
    options = parser.parse_args()
    times = defaultdict(list)
    with cluster() as on:
        lines = f"kafka.partitions = {PARTITIONS}", f'learner.model = "{options.model}"'
        task_file = on.task(*lines, oracle='{ kind = "topic" }')
        run = FaultRun(on, task_file, options.scorers, requests(), options.rate)
        ahead = list(islice(cycle(run.faults()), options.faults))
        with stopping_on_signal(ahead.clear):
            while ahead:
                name = ahead.pop(0)
                times[name].append(run.suffer(name))
                print(f"{name}: {times[name][-1]:.1f} s, {len(run.traffic.sent):,} events", file=sys.stderr)
        held, wrong = run.finish(options.events)
    print("| Fault | Times | Median (s) | Longest (s) |\n|---|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {len(seconds)} | {median(seconds):.1f} | {max(seconds):.1f} |")
    print("", *(f"{kind}: {amount:,}" for kind, amount in (held | wrong).items()), sep="\n")
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    main()
