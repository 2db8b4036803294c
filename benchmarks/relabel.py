"""The second pass, on files and on a real broker.

python -m benchmarks.relabel backlog|subjects|delay|kills|coverage
"""

import os
import subprocess
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import orjson
import typer
from kafka import KafkaConsumer, TopicPartition

from benchmarks.cluster import Cluster, Event, cluster, requests
from epical.engine.messages import GroupDecision, Input, RelabelRequest, Reversal
from epical.engine.status import Status
from epical.features.build import build_reader
from epical.runtime.runtime import Runtime
from epical.runtime.stored import open_stored
from epical.task.file import load_task
from epical.task.schema import Task
from epical.transport.file_transport import FileTransport
from epical.transport.kafka.requests import send_request
from epical.transport.rows import open_rows
from oracle_adapters import Answer, Oracle, OracleContext, OracleSettings, Query, Reply
from tests.support import core
from tests.support.commands import EPICAL
from tests.support.relabel import Mender
from tests.support.topics import serving

app = typer.Typer(add_completion=False)
Labels = dict[str, dict[str, Any]]

KNOWING = '{ kind = "simulated", region = "group" }'
UNDECIDED = '{ kind = "simulated", region = "group", unknown = ["credit_cards"], beta = 0.0 }'


class Team(Oracle):
    """Answers the most useful query first, at a steady rate, once it `has_begun`."""

    has_begun = False

    def __init__(self, truth: dict[str, str], per_second: float):
        self._truth, self._per_second, self._at = truth, per_second, time.monotonic()
        self._open: dict[str, tuple[float, str]] = {}

    def submit(self, queries: Sequence[Query]) -> None:
        self._open |= {query.id: (query.priority, query.event_id) for query in queries}

    def withdraw(self, query_ids: Sequence[str]) -> None:
        for query_id in query_ids:
            self._open.pop(query_id, None)

    def reorder(self, priorities: Any) -> None:
        self._open |= {key: (new, self._open[key][1]) for key, new in priorities.items() if key in self._open}

    def poll(self) -> list[Reply]:
        count, self._at = int(min(1, time.monotonic() - self._at) * self._per_second), time.monotonic()
        best = sorted(self._open, key=self._open.__getitem__, reverse=True)[: count * self.has_begun]
        return [Answer(query_id, self._truth[self._open.pop(query_id)[1]]) for query_id in best]


class TeamSettings(OracleSettings):
    team: Any

    def build(self, context: OracleContext) -> Oracle:
        team: Oracle = self.team
        return team


class Site:
    """One task, in a state folder or on Kafka."""

    def __init__(self, on: Cluster, is_kafka: bool, *lines: str, rate: int | None = None):
        self._rate = rate
        self._on, self._is_kafka, self.name = on, is_kafka, "Kafka" if is_kafka else "File"
        self._path = on.task(*lines, oracle="ORACLE")
        self._text, self._sent = self._path.read_text(), 0
        self._file, self._folder = self._path.with_suffix(".jsonl"), self._path.with_suffix("")

    def task(self, oracle: str = KNOWING) -> Task:
        self._path.write_text(self._text.replace("ORACLE", oracle))
        return load_task(self._path)

    def run(
        self,
        task: Task,
        events: Sequence[Event] = (),
        inputs: Sequence[Input] = (),
        watch: Callable[[Status], None] = lambda _: None,
    ) -> tuple[Labels, Status]:
        """Until nothing is left to do."""
        self._sent += len(events)
        status = (self._serve if self._is_kafka else self._label)(task, events, inputs, watch)
        with open_stored(task, None if self._is_kafka else self._folder) as stored:
            return {each["id"]: each for each in map(orjson.loads, stored.newest_labels())}, status

    def _label(self, task: Task, events: Sequence[Event], inputs: Sequence[Input], watch: Any) -> Any:
        with self._file.open("ab") as file:
            file.writelines(orjson.dumps(event) + b"\n" for event in events)
        reader, rows = build_reader(task.input, task.hidden_fields), open_rows(self._file, task)
        transport = FileTransport(rows, reader, (), self._folder, task_name=task.name, in_order=True)
        runtime = Runtime(task, reader, transport)
        runtime.first_inputs = list(inputs)
        return runtime.run(watch)

    def _serve(self, task: Task, events: Sequence[Event], inputs: Sequence[Input], watch: Any) -> Any:
        with serving(task) as (runtime, vitals):
            runtime.submit(inputs)
            self._on.send(task.topics.events, events, self._rate)
            while not (status := vitals.status) or status.events < self._sent or _is_busy(status):
                time.sleep(0.1)
                if status:
                    watch(status)
            time.sleep(0.2)  # readers see a commit a little later
            return status


def _is_busy(status: Status) -> bool:
    passes = status.relabelling
    return bool(status.open_queries or status.fitting or passes.running or passes.queued)


def _megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@app.command()
def backlog(events: int = 200_000, model: str = "auto", answers_per_second: int = 100) -> None:
    """A file waits for its oracle, so there a tiny budget makes the backlog, and is then lifted."""
    sent = list(islice(requests(), events))
    truth = {event["id"]: event["truth"] for event in sent}
    print("| On | Fell out | Provisional | Error | Bound | Answers | MB by quarter of the pass |")
    with cluster() as on:
        for is_kafka in (False, True):
            site, memory = Site(on, is_kafka, f'learner.model = "{model}"'), list[float]()
            team, rest = Team(truth, answers_per_second), sent
            task = site.task().model_copy(update={"oracles": [TeamSettings(kind="team", team=team)]})
            if not is_kafka:
                budget, rest = task.budget.model_copy(update={"share": 1e-6}), []
                site.run(task.model_copy(update={"budget": budget}), sent)

            def watch(status: Status, memory: list[float] = memory, team: Team = team) -> None:
                team.has_begun = status.events >= events
                memory += [_megabytes()] * bool(status.relabelling.running)

            labels, status = site.run(task, rest, watch=watch)
            imputed = [each for each in labels.values() if each["source"] == "imputed"]
            error = np.mean([each["label"] != truth[each["id"]] for each in imputed])
            left = sum(each["source"] == "provisional" for each in labels.values())
            quarters = ", ".join(f"{part.max(initial=0):.0f}" for part in np.array_split(np.array(memory), 4))
            print(
                f"| {site.name} | {status.evictions.get('provisional', 0):,} | {left / events:.2%} "
                f"| {error:.2%} | {status.error.bound:.1%} | {status.answers:,} | {quarters} |",
                flush=True,
            )


@app.command()
def subjects(model: str = "auto", seeds: int = 1, first_seed: int = 0, kafka: bool = True) -> None:
    """The share of the subject's events whose current label is imputed and wrong, before and after."""
    print("| On | Seed | After | Events before it | Events after it | As first published | Answers |")
    with cluster() as on:
        for seed, is_kafka in (
            (seed, each) for seed in range(first_seed, first_seed + seeds) for each in {False, kafka}
        ):
            events = list(islice(requests(seed), 16_000))
            for scenario in (_decisions, _drift):
                site = Site(on, is_kafka, f'learner.model = "{model}"', rate=200)
                for row in scenario(site, events):
                    print(f"| {site.name} | {seed} | {row} |", flush=True)


def _wrong(labels: Labels, events: Iterable[Event], group: str, truth: str | None) -> str:
    """With no truth, any imputed label is wrong."""
    own = [labels[event["id"]] for event in events if event["group"] == group]
    wrong = sum(each["source"] == "imputed" and each["label"] != truth for each in own)
    return f"{wrong / len(own):.1%} of {len(own):,}"


def _decisions(site: Site, events: list[Event]) -> Iterator[str]:
    first, second, third, cards = events[:6000], events[6000:10_000], events[10_000:12_000], "credit_cards"
    old, _ = site.run(site.task(UNDECIDED), first)
    shelved = tuple(key for key, each in old.items() if each["source"] == "abstained")
    site.run(site.task(), (), [GroupDecision("cards", shelved, "money", "Cards are money.", "lead")])
    labels, status = site.run(site.task(), second)
    shares = [
        _wrong(each, some, cards, "money") for each, some in ((labels, first), (labels, second), (old, first))
    ]
    yield " | ".join(["A decision", *shares, f"{status.answers:,}"])
    site.run(site.task(UNDECIDED), (), [Reversal("cards", "lead")])
    old, (labels, status) = labels, site.run(site.task(UNDECIDED), third)
    pairs = (labels, first + second), (labels, third), (old, first + second)
    yield " | ".join(["Its reversal", *(_wrong(*pair, cards, None) for pair in pairs), f"{status.answers:,}"])


def _drift(site: Site, events: list[Event]) -> Iterator[str]:
    """Requests about travel turn into `money`."""
    late = [each | {"truth": "money"} if each["group"] == "travel" else each for each in events[10_000:]]
    site.run(site.task(), events[:10_000])
    labels, status = site.run(site.task(), late)
    passes = status.relabelling.passes
    shares = [_wrong(labels, events[:10_000], "travel", "other"), _wrong(labels, late, "travel", "money")]
    yield " | ".join([f"A drift ({passes} passes)", *shares, "", f"{status.answers:,}"])


@contextmanager
def _live(on: Cluster, task: Task, events: Iterator[Event], rate: int) -> Iterator[list[float]]:
    """Sends events while the block runs. Afterwards the list holds each one's wait for its first record."""
    done, seen, waits = threading.Event(), dict[str, float](), list[float]()
    options = {"isolation_level": "read_committed", "metrics_enabled": False}
    with (
        KafkaConsumer(bootstrap_servers=on.broker.address, **options) as reader,
        ThreadPoolExecutor() as pool,
    ):
        reader.assign([partition := TopicPartition(task.topics.labels, 0)])
        reader.seek(partition, reader.end_offsets([partition])[partition])
        sending = pool.submit(
            on.send, task.topics.events, takewhile(lambda _: not done.is_set(), events), rate
        )

        def receive() -> None:
            while not (sending.done() and sending.result().keys() <= seen.keys()):
                for record in reader.poll(timeout_ms=100, max_records=10_000).get(partition, ()):
                    seen.setdefault(record.key.decode(), time.monotonic())

        receiving = pool.submit(receive)
        try:
            yield waits
        finally:
            done.set()
        receiving.result()
        waits += [seen[event_id] - at for event_id, at in sending.result().items()]


@app.command()
def delay(events: int = 1_000_000, rate: int = 500, usual_seconds: int = 30) -> None:
    """Live events' wait for a label, without a pass and during one."""
    with cluster() as on:
        task_file, stream = on.task("learner.mellowness = 0.001", oracle=KNOWING), requests()
        service, task = on.service(task_file).start(), load_task(task_file)
        on.send(task.topics.events, islice(stream, events))
        service.reaches("events_total", events)
        with _live(on, task, stream, rate) as usual:
            time.sleep(usual_seconds)
        with _live(on, task, stream, rate) as during:
            started = time.monotonic()
            send_request(task, RelabelRequest(0.0))
            while not service.metric("relabel_passes_total"):
                time.sleep(1)
            seconds = time.monotonic() - started
        for name, waits in {"Usual": usual, "During the pass": during}.items():
            print("| {} | {:,.0f} | {:,.0f} |".format(name, *np.percentile(waits, [50, 99]) * 1000))
        revisited = service.metric("relabel_events_total")
        print(
            f"{revisited:,.0f} events revisited in {seconds:.0f} s. Load average: {os.getloadavg()[0]:.1f}."
        )


def _faults(records: Iterable[dict[str, Any]], first: Labels) -> str:
    """Both labels were renamed, so each id must have got exactly one more record."""
    stories = defaultdict(list)
    for record in records:
        stories[record["id"]].append((record["revision"], record["label"]))
    new = {key: [each for each in story if each[1].startswith("new")] for key, story in stories.items()}
    right = Counter(
        new[key] == [(each["revision"] + 1, f"new {each['label']}")] for key, each in first.items()
    )
    return f"{right[True]:,} ids with exactly one revision, and {right[False]:,} others"


def _rename(task_file: Path) -> None:
    text = task_file.read_text().replace("['money', 'other']", "['new money', 'new other']")
    task_file.write_text(f'{text}\nrenamed_labels = {{ money = "new money", other = "new other" }}')


@app.command()
def kills(events: int = 100_000, times: int = 10) -> None:
    """`kill -9` each time that a pass has got a little further."""
    sent = list(islice(requests(), events))
    with cluster() as on, TemporaryDirectory() as name:
        lines = "learner.mellowness = 0.001", "kafka.lease_seconds = 3", "limits.relabel_rate = 2000"
        task_file, file, output = on.task(*lines, oracle=KNOWING), Path(name, "in.jsonl"), Path(name, "out")
        file.write_bytes(b"".join(orjson.dumps(event) + b"\n" for event in sent))
        command = [EPICAL, "label", str(file), "--task", str(task_file), "--state", f"{name}/state"]
        with output.open("ab") as out:
            subprocess.run(command, stdout=out, stderr=subprocess.DEVNULL, check=True)
            first = {each["id"]: each for each in map(orjson.loads, output.read_bytes().splitlines())}
            _rename(task_file)
            for _ in range(times):
                size = output.stat().st_size
                with subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL) as process:
                    while output.stat().st_size < size + 100_000:
                        assert process.poll() is None, "the pass ended too soon"
                        time.sleep(0.002)
                    process.kill()
            subprocess.run(command, stdout=out, stderr=subprocess.DEVNULL, check=True)
        print("File:", _faults(map(orjson.loads, output.read_bytes().splitlines()), first), flush=True)

        service = on.service(task_file := on.task(*lines, oracle=KNOWING)).start()
        on.send(service.topics.events, sent)
        service.reaches("events_total", events)
        service.stop()
        first, revisited = {each["id"]: each for each in service.records("labels")}, 0.0
        _rename(task_file)
        for _ in range(times):
            service.launch().reaches("relabel_events_total", revisited + 500)
            revisited = service.metric("relabel_events_total")
            assert not service.metric("relabel_passes_total"), "the pass ended too soon"
            service.kill()
        service.launch().reaches("relabel_passes_total", 1)
        service.stop()
        print("Kafka:", _faults(service.records("labels"), first))


@app.command()
def coverage(runs: int = 1000) -> None:
    """Small generated streams with a drift. The bound is read after every slice of each pass."""
    missed, rows = 0, []
    for seed in range(runs):
        late = core.requests(700, seed + runs, core.TOPICS | {"cars": "money"}, first=700)
        driver = Mender(seed=seed, learner={"target_error": 0.05, "audit_rate": 0.1})
        before, holds = driver.feed(core.requests(700, seed) + late).imputed_error(), [True]

        def read(driver: Any = driver, holds: list[bool] = holds) -> None:
            error = driver.status.error
            holds.append(len(driver.wrong()) <= error.bound * error.labels + 1e-9)

        driver.step(RelabelRequest())
        error = driver.mend(after_slice=read).status.error
        missed += not all(holds)
        rows.append((before, driver.imputed_error(), error.estimate, error.bound))
    means = "error {:.1%} before and {:.1%} after, estimate {:.1%}, bound {:.1%}".format(
        *np.mean(rows, axis=0)
    )
    print(f"The bound held in {runs - missed:,} of {runs:,} runs. Mean {means}.")


if __name__ == "__main__":
    app()
