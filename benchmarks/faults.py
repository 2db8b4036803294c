"""Breaks running tasks again and again on a real cluster, and checks that nothing was lost or doubled.

python -m benchmarks.faults [--faults 200] [--faults-per-task 25] [--brokers 3]

The first release begins each task, and the first faults hit its upgrade. Every other task has scorers.
SIGINT or SIGTERM, sent to this process alone, skips the remaining faults and goes on to the check.
"""

import os
import random
import shutil
import signal
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from itertools import count, cycle
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any, NamedTuple

import orjson
import typer

from benchmarks.cluster import Cluster, Event, cluster, distinct_requests
from benchmarks.fault_traffic import Traffic, discrepancies, steady
from epical.cli.signals import stopping_on_signal
from epical.state.checksums import MANIFEST_KEY
from epical.task.file import load_task
from epical.transport.contract import TransportError
from epical.transport.kafka.clients import Clients
from epical.transport.kafka.topics import existing_topics, read_topic
from tests.support.commands import eventually
from tests.support.kafka import EAGER_COMPACTION, Broker
from tests.support.releases import check_out_first_release
from tests.support.service import Service

PARTITIONS = 4
SETTINGS = f"kafka.partitions = {PARTITIONS}", "kafka.lease_seconds = 3", "kafka.timeout_seconds = 6"
SLOW_PASSES = {"EPICAL_LIMITS__RELABEL_RATE": "100"}
"""So that one is nearly always under way. The first release would refuse this key in the task file."""
INTERNAL_TOPICS = "__transaction_state", "__consumer_offsets"
PROBE_EVENTS = 16
"""Enough to fall on every partition."""
OLD_EVENTS, OLD_RATE = 1000, 400
FIT_WAIT_SECONDS = 0.5, 2
PATIENCE_SECONDS = 300

SIGNALS = {"kill -9": signal.SIGKILL, "SIGSTOP": signal.SIGSTOP, "SIGTERM": signal.SIGTERM}
COMPACTION = "compaction, then kill -9 a learner"
MIGRATION_FAULTS = "kill -9 a broker", "SIGSTOP a learner", "kill -9 a learner"
WORK = "a fit", "a second pass", "a migration"


class Outcome(NamedTuple):
    seconds: float | None
    """Until work resumed, unless the next fault came first."""
    during: list[str]


class FaultRun:
    """One task, served by a learner with a standby, and by scorers if wanted."""

    def __init__(self, on: Cluster, task_file: Path, scorers: int, events: Iterator[Event], rate: float):
        self._on, self._task_file, self._rate = on, task_file, rate
        task = load_task(task_file)
        self._topics, self._clients = task.topics, Clients(task.kafka)
        self._learners = [on.service(task_file) for _ in range(2)]
        self._scorers = [on.service(task_file) for _ in range(scorers)]
        self._chance = random.Random(task.name)
        self._create_topics()
        self.traffic = Traffic(self._learners[0], events, rate)
        on.running.callback(self.traffic.close)

    def faults(self) -> list[str]:
        """The learner has the fits and the passes, so it is hit twice as often."""
        roles = "learner", "learner", "broker", *(["scorer"] if self._scorers else [])
        return [*(f"{name} a {role}" for name in SIGNALS for role in roles), COMPACTION]

    def start(self) -> None:
        for service in self._learners + self._scorers:
            self._launch(service)
        self._await_health(self._learners + self._scorers)
        self.traffic.wants_passes = True

    def upgrade_from(self, first_release: Path) -> None:
        """Let that release label for a while, and stop it when this one's learners stand by."""
        roles = [["--role", "learner"], ["--role", "scorer"]] if self._scorers else [[]]
        old = [self._on.service(self._task_file, first_release).launch(*role) for role in roles]
        self._await_health(old)
        self.traffic.rate = OLD_RATE
        old[0].reaches("events_total", OLD_EVENTS)
        self.traffic.rate = self._rate
        for learner in self._learners:
            self._launch(learner)
        self._await_health(self._learners)
        for service in reversed(old):
            service.stop()
        for scorer in self._scorers:
            self._launch(scorer)

    def suffer_in_migration(self, names: list[str]) -> Iterator[tuple[str, Outcome]]:
        """Each hits around the first commit of the learner that has just read the old state."""
        resumed = Counter[Service]()

        def newly_resumed() -> Service | None:
            return next((each for each in self._learners if each.log.count("Resuming") > resumed[each]), None)

        for number, name in enumerate(names, 1):
            broker = self._leader_of(self._topics.state)
            learner = eventually(newly_resumed, PATIENCE_SECONDS)
            resumed[learner] = learner.log.count("Resuming")
            time.sleep(self._chance.uniform(0, 0.1))
            victim, sent = broker if name.endswith("broker") else learner, _signal_in(name)
            victim.process.send_signal(sent)
            is_unfinished = self._stored_format() == 1
            is_last = number == len(names) or not is_unfinished
            seconds = self._recover(victim, sent, waits=is_last)
            yield name, Outcome(seconds, ["a migration"] if is_unfinished else [])
            if is_last:
                break
        self.traffic.wants_passes = True

    def suffer(self, name: str) -> Outcome:
        if name == COMPACTION:
            before = self._manifests()[:1]
            eventually(lambda: self._manifests()[:1] != before, PATIENCE_SECONDS)
        victim, sent = self._victim(name.rpartition(" ")[2]), _signal_in(name)
        during = self._await_moment()
        victim.process.send_signal(sent)
        return Outcome(self._recover(victim, sent), during)

    def finish(self, least_events: int = 0) -> tuple[dict[str, int], dict[str, int]]:
        traffic = self.traffic
        self._await_replicas()
        traffic.wants_passes = traffic.holds_answers = False
        traffic.most_events, traffic.rate = max(least_events, len(traffic.sent) + 100), 5000
        eventually(lambda: traffic.idle, 600)
        for learner in self._learners:
            learner.stop()
        learner.start(*self._role_of(learner))  # the last passes may now run at full speed

        def progress() -> tuple[float, ...]:
            counters = "events_total", "queries_total", "answers_total", "relabel_events_total"
            return len(traffic.labelled), *learner.metrics(*counters)

        # What looks lost may only be late, so a discrepancy stands once nothing has moved for a long time.
        for quiet_seconds in (2, 5, 15, 60):
            steady(progress, quiet_seconds)
            held, wrong = discrepancies(learner, traffic.sent)
            if not any(wrong.values()):
                break
        return held, wrong

    def keep_logs(self) -> Path:
        kept = Path(mkdtemp(prefix="epical-faults-"))
        for log in self._on.folder.glob("serve-*.log"):
            shutil.copy(log, kept)
        for number, broker in enumerate(self._on.brokers):
            shutil.copy(broker.folder / "broker.log", kept / f"broker-{number}.log")
        return kept

    def delete_topics(self) -> None:
        """Or each restart of a broker would take longer than the last."""
        with self._clients.admin() as admin:
            admin.delete_topics(list(existing_topics(self._clients, self._topics)), raise_errors=False)

    def _victim(self, role: str) -> Service | Broker:
        if role == "broker":
            return self._leader_of(self._chance.choice([self._topics.state, *INTERNAL_TOPICS]))
        return self._active() if role == "learner" else self._chance.choice(self._scorers)

    def _await_moment(self) -> list[str]:
        """A random one, or sooner if a fit begins, since fits are short. Return what is under way then."""
        learner, deadline = self._active(), time.monotonic() + self._chance.uniform(*FIT_WAIT_SECONDS)
        self.traffic.holds_answers = False
        while True:
            in_pass, in_fit = learner.metrics("relabel_running", "model_fitting")
            if in_fit or time.monotonic() > deadline:
                self.traffic.holds_answers = True
                return ["a fit"] * bool(in_fit) + ["a second pass"] * bool(in_pass)
            time.sleep(0.05)

    def _recover(self, victim: Service | Broker, sent: signal.Signals, *, waits: bool = True) -> float | None:
        """A service restarts at once. A frozen one, or a broker, returns when work has resumed."""
        is_frozen, is_service = sent == signal.SIGSTOP, isinstance(victim, Service)
        started, is_only_broker = time.monotonic(), [victim] == self._on.brokers
        if not is_frozen:
            victim.process.wait()
        if is_service and not is_frozen:
            self._launch(victim)
        elif is_only_broker:
            self._bring_back(victim, is_frozen)
        if waits:
            self._await_resumption([each for each in self._learners if not (is_frozen and each is victim)])
        seconds = time.monotonic() - started
        if not is_only_broker and (is_frozen or not is_service):
            self._bring_back(victim, is_frozen)
        if not waits:
            return None
        self._await_health(self._learners + self._scorers)
        return seconds

    def _bring_back(self, victim: Service | Broker, is_frozen: bool) -> None:
        if is_frozen:
            victim.process.send_signal(signal.SIGCONT)
            time.sleep(0.5)  # a service has yet to find that it was replaced
        else:
            victim.launch()

    def _await_resumption(self, learners: list[Service]) -> None:
        """Until events sent from now on have visible labels, and a learner has counted as many."""
        traffic = self.traffic
        wanted = len(traffic.sent) + PROBE_EVENTS
        eventually(lambda: len(traffic.sent) >= wanted, PATIENCE_SECONDS)
        probes = set(list(traffic.sent)[wanted - PROBE_EVENTS : wanted])
        eventually(lambda: probes <= traffic.labelled, PATIENCE_SECONDS)
        eventually(lambda: any(each.metric("events_total") >= wanted for each in learners), PATIENCE_SECONDS)

    def _active(self) -> Service:
        return eventually(
            lambda: next((each for each in self._learners if each.metric("active_learner")), None),
            PATIENCE_SECONDS,
        )

    def _launch(self, service: Service) -> None:
        service.launch(*self._role_of(service), **SLOW_PASSES)

    def _role_of(self, service: Service) -> list[str]:
        return ["--role", "scorer" if service in self._scorers else "learner"] if self._scorers else []

    def _await_health(self, services: list[Service]) -> None:
        for service in services:
            service.until(lambda service=service: service.health().get("status") in ("ok", "standby"))
            assert "Traceback" not in service.log, service.log

    def _leader_of(self, topic: str) -> Broker:
        """Once the last victim has caught up, as two brokers down would stop the cluster."""
        leader = self._await_replicas()[topic]["partitions"][0]["leader_id"]
        return next(each for each in self._on.brokers if each.properties["node.id"] == leader)

    def _await_replicas(self) -> dict[str, Any]:
        def in_sync() -> dict[str, Any] | None:
            with suppress(TransportError):
                found = existing_topics(self._clients, [*self._topics, *INTERNAL_TOPICS])
                sizes = {len(each["isr_nodes"]) for topic in found.values() for each in topic["partitions"]}
                if sizes == {len(self._on.brokers)}:
                    return found
            time.sleep(0.5)
            return None

        return eventually(in_sync, PATIENCE_SECONDS)

    def _manifests(self) -> list[bytes]:
        """The committed ones that compaction has left, or none if Kafka cannot be read just now."""
        with suppress(TransportError), closing(read_topic(self._clients, self._topics.state)) as records:
            return [value for key, value in records if key == MANIFEST_KEY.encode() and value]
        return []

    def _stored_format(self) -> int:
        sealed = eventually(self._manifests, PATIENCE_SECONDS)[-1]
        return orjson.loads(sealed[8:])["format"]

    def _create_topics(self) -> None:
        """The labels are not compacted, so that every revision can be checked."""
        topics = self._topics
        private = topics.compacted if self._scorers else [topics.state]
        options = {name: {"configs": EAGER_COMPACTION} for name in private}
        options |= {name: {"num_partitions": PARTITIONS} for name in (topics.events, topics.labels)}
        options |= {name: {} for name in (topics.queries, topics.answers)}
        with self._clients.admin() as admin:
            admin.create_topics(options, wait_for_metadata=True)


def _signal_in(fault: str) -> signal.Signals:
    return next(number for name, number in SIGNALS.items() if name in fault)


def suffer_all(run: FaultRun, number: int, first_release: Path) -> Iterator[tuple[str, Outcome]]:
    """Without end. `number` counts the tasks."""
    run.upgrade_from(first_release)
    yield from run.suffer_in_migration(["kill -9 a learner", MIGRATION_FAULTS[number % 3]])
    for name in cycle(random.Random(number).sample(run.faults(), len(run.faults()))):
        yield name, run.suffer(name)


def report(outcomes: dict[str, list[Outcome]]) -> None:
    print(f"| Fault | Times | {' | '.join(f'In {each}' for each in WORK)} | Median (s) | Longest (s) |")
    print("|---" * 7 + "|")
    everything = [outcome for each in outcomes.values() for outcome in each]
    for name, own in [*sorted(outcomes.items()), ("All", everything)]:
        hits = " | ".join(str(sum(work in each.during for each in own)) for work in WORK)
        seconds = [each.seconds for each in own if each.seconds is not None] or [float("nan")]
        print(f"| {name} | {len(own)} | {hits} | {median(seconds):.1f} | {max(seconds):.1f} |")


def main(faults: int = 200, faults_per_task: int = 25, brokers: int = 3, rate: float = 50) -> None:
    outcomes: dict[str, list[Outcome]] = defaultdict(list)
    held, wrong, started, done = Counter[str](), Counter[str](), time.monotonic(), 0

    def say(words: str) -> None:
        print(f"{(time.monotonic() - started) / 60:4.1f} min: {words}", file=sys.stderr)

    def stop() -> None:
        nonlocal faults
        faults = 0

    with cluster(brokers) as on, stopping_on_signal(stop):
        first_release = check_out_first_release(on.folder)
        for number in count():
            scorers, last = 2 * (number % 2), done + faults_per_task
            say(f"task {number + 1}, with {scorers} scorers")
            with ExitStack() as running:
                task_file = on.task(*SETTINGS, oracle='{ kind = "topic" }')
                own = Cluster(on.brokers, on.folder, running)
                run = FaultRun(own, task_file, scorers, distinct_requests(number), rate)
                try:
                    for name, outcome in suffer_all(run, number, first_release):
                        outcomes[name].append(outcome)
                        took = f", {outcome.seconds:.1f} s" if outcome.seconds else ""
                        say(f"fault {(done := done + 1)}: {', in '.join([name, *outcome.during])}{took}")
                        if outcome.seconds and done >= min(last, faults):
                            break
                    own_held, own_wrong = run.finish()
                except Exception:
                    say(f"it cannot go on; the logs are in {run.keep_logs()}")
                    raise
            say(f"{own_held['events']:,} events checked, and wrong: {dict(+Counter(own_wrong)) or 'nothing'}")
            if any(own_wrong.values()):
                say(f"the logs are in {run.keep_logs()}")
            held.update(own_held)
            wrong.update(own_wrong)
            if done >= faults:
                break
            run.delete_topics()
    report(outcomes)
    print("", *(f"{kind}: {amount:,}" for kind, amount in [*held.items(), *wrong.items()]), sep="\n")
    seconds = time.monotonic() - started
    print(f"It took {seconds / 60:.0f} minutes, and {sum(os.times()[:4]) / seconds:.2f} of a core.")
    sys.exit(any(wrong.values()))


if __name__ == "__main__":
    typer.run(main)
