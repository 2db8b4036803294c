"""Makes the fixtures in this folder. It runs against commit 1bc6629 only: see README.md."""

# ruff: noqa: I001 (some of these modules have since moved, so ruff would sort them as libraries)

import gzip
import os
import re
import subprocess
import sys
import tempfile
from base64 import b64encode
from collections import Counter
from contextlib import closing, contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path

import httpx
import orjson
from kafka import KafkaConsumer, TopicPartition

from service.demo.tickets import AMBIGUOUS_GROUP, tickets
from service.engine.cases import Stage
from service.engine.engine import Engine
from service.features.build import build_reader
from service.runtime.ledger import Ledger, core_state
from service.scale.referrals import Progress, pack_referral, unpack_referral
from service.task_file import load_task
from service.transport.kafka.backup import read_backup
from service.transport.sqlite_store import SqliteStore
from tests.support.commands import EPICAL, epical, eventually, records_of
from tests.support.kafka import Broker
from tests.support.service import Service

CHAIN_TASK = """\
name = "tickets"
question = "Which team should take this ticket?"
labels = ["billing", "technical", "account", "shipping"]
input = { text = ["subject", "body"], ignore = ["truth", "group"] }
learner = { target_error = 0.05, audit_rate = 0.05 }
budget = { max_open_queries = 60 }
monitoring = { port = 0 }
web = { port = 0, labellers_file = "labellers.json", requests_per_second = 1000 }

[[oracles]]
kind = "crowd"
invitations_file = "invitations.txt"
vote_cost = 0.02
max_cost = 50

[[oracles]]
kind = "human"
audits = true
"""
SCORERS_TASK = """\
name = "scaled"
labels = ["billing", "other"]
input = { text = ["subject", "body"], ignore = ["truth", "group"] }
learner = { target_error = 0.05, audit_rate = 0.05 }
monitoring = { port = 0 }

[[oracles]]
kind = "simulated"
delay_events = 150
"""
INVITATIONS = [f"fixture-invitation-{number}" for number in range(1, 6)]
SHOWN_FIELDS = ("subject", "body", "channel", "plan", "earlier_tickets")
RESTART_AT, BURST_AT, STOP_AT, FILE_EVENTS = 1400, 1600, 2000, 2200


def misfiled(stream):
    """Every 60th ticket belongs to another team than its words suggest, so that audits find mistakes."""
    for number, ticket in enumerate(stream, 1):
        other = "account" if ticket["truth"] == "billing" else "billing"
        yield ticket if number % 60 else ticket | {"truth": other}


def chain_events():
    """From the 300th on, every third is a voucher, which no oracle can decide. Every 25th is a copy."""
    plain = (ticket for ticket in misfiled(tickets(1)) if ticket["group"] != AMBIGUOUS_GROUP)
    vouchers = (ticket for ticket in tickets(2) if ticket["group"] == AMBIGUOUS_GROUP)
    events = []
    for number in range(1, FILE_EVENTS + 1):
        if number % 25 == 0:
            events.append(events[-1] | {"id": f"copy-of-{events[-1]['id']}"})
        else:
            events.append(
                next(vouchers if number >= 300 and number % 3 == 0 else plain) | {"id": f"t-{number}"}
            )
    return events


def as_lines(rows):
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


class Page:
    """Answers through the page's API, with the generator's truth."""

    def __init__(self, url, tokens, events):
        self.http, self.tokens = httpx.Client(base_url=f"{url}/api/", timeout=60, trust_env=False), tokens
        self.events = {tuple(event[name] for name in SHOWN_FIELDS): event for event in events}
        eventually(lambda: self.http.get("overview", headers=self._bearer("lead")).is_success)
        for invitation in INVITATIONS:
            joined = self.call("lead", "join/crowd", params={"invitation": invitation})
            self.tokens = self.tokens | {invitation: joined["token"]}

    def _bearer(self, who):
        return {"Authorization": f"Bearer {self.tokens[who]}"}

    def get(self, route):
        return self.http.get(route, headers=self._bearer("lead")).raise_for_status().json()

    def call(self, who, route, **body):
        response = self.http.post(route, json=body, headers=self._bearer(who))
        if response.status_code == 409 and route.endswith("/answer"):  # withdrawn or timed out meanwhile
            return None
        return response.raise_for_status().json() if response.content else None

    def answer(self, who, oracle, most):
        """Return the ids and labels of the items that were answered."""
        given = []
        while len(given) < most and (items := self.call(who, f"oracles/{oracle}/lease", count=1)["items"]):
            event = self.events[tuple(items[0]["fields"][name] for name in SHOWN_FIELDS)]
            label = None if event["group"] == AMBIGUOUS_GROUP else event["truth"]
            self.call(who, f"oracles/{oracle}/answer", item_id=items[0]["id"], label=label)
            given.append((items[0]["id"], label))
        return given

    def vote(self, most):
        for invitation in INVITATIONS:
            self.answer(invitation, "crowd", most)

    def decide(self, decision_id, event_ids, label, reason):
        self.call("lead", "decisions", id=decision_id, event_ids=event_ids, label=label, reason=reason)


@contextmanager
def running(folder, command, events, **environment):
    tokens, log = orjson.loads((folder / "tokens.json").read_bytes()), folder / "log"
    arguments = [EPICAL, *command, "--task", "task.toml", "--known", "known.jsonl"]
    with log.open("wb") as errors:
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": errors}
        process = subprocess.Popen(arguments, bufsize=0, cwd=folder, env=os.environ | environment, **streams)
    try:
        link = eventually(lambda: re.search(r"Labelling page: (\S+)/", log.read_text()))
        yield process, lambda: Page(link[1], tokens, events)
    finally:
        process.terminate()
        process.wait(60)
        assert "Traceback" not in log.read_text(), log.read_text()


def prepare_chain(folder):
    (folder / "task.toml").write_text(CHAIN_TASK)
    (folder / "invitations.txt").write_text("\n".join(INVITATIONS) + "\n")
    known = [each | {"id": f"known-{each['id']}", "label": each["truth"]} for each in islice(tickets(3), 8)]
    (folder / "known.jsonl").write_bytes(as_lines(known))
    tokens = {}
    for name, *options in (["lead", "--decides"], ["helpdesk"]):
        link = epical("labellers", "add", name, *options, "--task", folder / "task.toml").stdout
        tokens[name] = link.decode().strip().partition("#token=")[2]
    (folder / "tokens.json").write_bytes(orjson.dumps(tokens))


def play_chain(folder, command, events, send):
    """`send(process, first, end)` gives the process those events."""

    def idle():
        page.answer("helpdesk", "human", 10)
        overview = page.get("overview")
        return overview["events"] >= end and not overview["open_queries"]

    # Only this first run has a time-out. In the task file it would end the crowd's queries on loading.
    with running(folder, command, events, EPICAL_ORACLES__0__TIMEOUT_SECONDS="2") as (process, connect):
        page = connect()
        for end in range(100, RESTART_AT + 1, 100):
            send(process, end - 100, end)
            if end <= 300:
                eventually(lambda: page.get("overview")["open_queries"])
                page.vote(4)
            eventually(idle, 600)

    with running(folder, command, events) as (process, connect):
        send(process, RESTART_AT, BURST_AT)
        page = connect()
        eventually(lambda: page.get("overview")["events"] >= BURST_AT or page.vote(3) or idle(), 600)
        page.vote(25)
        page.answer("helpdesk", "human", 100)

        truth = {event["id"]: event["truth"] for event in events}
        imputed = [found for found in page.get("events?limit=100") if found["source"] == "imputed"]
        corrected = max(imputed, key=lambda found: found["label"] != truth[found["id"]])["id"]
        page.call("helpdesk", "corrections", event_id=corrected, label=truth[corrected])

        shelved = [event["id"] for group in page.get("groups")["groups"] for event in group["events"]]
        label = truth[shelved[0]]
        page.decide("reversed", shelved[:6], label, "A decision that is taken back.")
        page.call("lead", "decisions/reversed/reverse")
        page.decide("in-force", shelved[4:12], label, "These vouchers go to one team.")

        send(process, BURST_AT, STOP_AT)
        eventually(lambda: page.get("overview")["open_queries"] >= 50)
        page.vote(10)
        answered = [item_id for item_id, label in page.answer("lead", "human", 5) if label]
        page.call("lead", "oracles/human/undo", item_id=answered[-1])
        page.answer(INVITATIONS[0], "crowd", 30)


def describe(task_file, records, label_records):
    """What the release itself reads from the sealed records."""
    task, stored = load_task(task_file), Ledger().open(records)
    engine = Engine(task, build_reader(task.input, task.hidden_fields), stored=core_state(stored))
    book, status = engine.book, asdict(engine.status())
    status["records"] = [[*key, count] for key, count in status["records"].items()]
    cases = list(book.by_number.values())
    questions = [(case, question) for case in cases for question in case.queries]

    def query(case, question):
        return {
            "id": question.id,
            "event_id": case.event.id,
            "oracle": question.oracle,
            "purpose": question.purpose,
        }

    def ids(stage):
        return [case.event.id for case in book.stages[stage].values()]

    def audits(answered):
        audited = (case for case in cases if case.audit and (case.audit.outcome is not None) == answered)
        return [{"event_id": case.event.id, "stage": case.stage, **asdict(case.audit)} for case in audited]

    return {
        "answers": [
            {"event_id": case.event.id, **asdict(case.ruling), "current": case.current} for case in book.log
        ],
        "open_queries": [query(case, question) for case, question in questions if question.is_open],
        "withdrawn_queries": [
            query(case, case.queries[-1])
            for case in book.stages[Stage.RELEASED].values()
            if not case.queries[-1].replied
        ],
        "undone_queries": [
            query(case, question)
            for case, question in questions
            if question.oracle == "human" and not question.replied and question is not case.queries[-1]
        ],
        "shelved_ids": ids(Stage.SHELVED),
        "waiting_ids": ids(Stage.WAITING),
        "waiting_reasons": Counter(case.reason for case in book.stages[Stage.WAITING].values()),
        "copies": {
            case.event.id: book.by_number[case.leader].event.id for case in book.stages[Stage.COPY].values()
        },
        "decisions": engine.decisions.made,
        "guidelines": engine.guidelines(),
        "open_audits": audits(answered=False),
        "answered_audits": audits(answered=True),
        "status": status,
        "spending": engine.state.spending,
        "adapter_state": {
            key: orjson.loads(value) for key, value in sorted(stored.items()) if key.startswith("adapter/")
        },
        "position": orjson.loads(stored["transport/position"]),
        "newest_records": {
            each["id"]: [each["label"], each["source"], each["revision"]] for each in label_records
        },
    }


def make_files(folder):
    def send(process, first, end):
        # Through a pipe, so that answers keep pace. A new process must be given the rows that are done too.
        process.stdin.write(as_lines(events[0 if first == RESTART_AT else first : end]))

    prepare_chain(folder)
    events = chain_events()
    (folder / "events.jsonl").write_bytes(as_lines(events))
    play_chain(folder, ["label", "-", "--state", "state"], events, send)
    labels = records_of(epical("export", "--task", folder / "task.toml", "--state", folder / "state").stdout)
    with closing(SqliteStore(folder / "state", writing=False)) as store:
        return describe(folder / "task.toml", store.read_state(), labels)


@contextmanager
def kafka():
    with tempfile.TemporaryDirectory() as data:
        broker = Broker(data).start()
        os.environ["EPICAL_KAFKA__BOOTSTRAP_SERVERS"] = broker.address
        try:
            yield broker
        finally:
            broker.kill()


def produce(broker, topic, events):
    broker.send(topic, [(event["id"].encode(), orjson.dumps(event)) for event in events])


def make_kafka(folder):
    prepare_chain(folder)
    events, task_file = chain_events()[:STOP_AT], folder / "task.toml"
    (folder / "events.jsonl").write_bytes(as_lines(events))
    with kafka() as broker:
        play_chain(
            folder,
            ["serve"],
            events,
            lambda _, first, end: produce(broker, "tickets.events", events[first:end]),
        )
        backup = epical("export", "--task", task_file, "--format", "state").stdout
        labels = records_of(epical("export", "--task", task_file).stdout)
    (folder / "backup.jsonl").write_bytes(backup)
    return describe(task_file, read_backup(backup.splitlines()), labels)


def read_with_offsets(broker, topic):
    partition, records = TopicPartition(topic, 0), []
    with closing(
        KafkaConsumer(bootstrap_servers=broker.address, isolation_level="read_committed")
    ) as consumer:
        consumer.assign([partition])
        consumer.seek_to_beginning()
        end = consumer.end_offsets([partition])[partition]
        while consumer.position(partition) < end:
            fetched = consumer.poll(timeout_ms=200).get(partition, [])
            records += [(each.offset, each.key, each.value) for each in fetched]
    return records, end


def compacted(records):
    return sorted(record for record in {each[1]: each for each in records}.values() if record[2] is not None)


def fillers(referrals, end):
    """For each offset of a transaction marker, a progress record that tells the learner nothing new."""
    values, last = {offset: value for offset, _, value in referrals}, Progress("scaled.events-0", 0, 0, {})
    for offset in range(end):
        if offset not in values:
            yield offset, None, pack_referral(Progress(last.partition, last.offset, 0, {}))
        elif isinstance(referral := unpack_referral(values[offset]), Progress):
            last = referral


def make_scorers(folder):
    task_file = folder / "task.toml"
    task_file.write_text(SCORERS_TASK)
    events = [
        ticket | {"truth": "billing" if ticket["truth"] == "billing" else "other"}
        for ticket in islice(misfiled(tickets(4)), 1000)
    ]
    with kafka() as broker:
        learner, scorer = Service(broker, task_file), Service(broker, task_file)
        try:
            learner.start("--role", "learner")
            scorer.start("--role", "scorer")
            produce(broker, "scaled.events", events[:800])
            learner.reaches("events_total", 800)
            learner.stop()
            learner.start("--role", "learner")  # begins a new edition of the model, which is one small part
            produce(broker, "scaled.events", events[800:850])
            learner.reaches("events_total", 850)
            learner.stop()
            produce(broker, "scaled.events", events[850:940])
            scorer.until(lambda: scorer.records("labels")[-1]["id"] == "t-940")
            scorer.stop()
        finally:
            learner.kill()
            scorer.kill()
        produce(broker, "scaled.events", events[940:])
        roles = ("events", "state", "scorers", "model", "referrals", "labels")
        read = {role: read_with_offsets(broker, f"scaled.{role}") for role in roles}

    topics = {role: records for role, (records, _) in read.items()}
    topics |= {role: compacted(topics[role]) for role in ("state", "scorers", "model")}
    edition = orjson.loads(next(value for _, key, value in topics["model"] if key == b"bulletin"))["edition"]
    topics["model"] = [
        (offset, key, value)
        for offset, key, value in topics["model"]
        if not key.startswith(b"part/") or value.startswith(edition.encode())
    ]
    for role, records in topics.items():
        rows = [as_row(*record) for record in records]
        if role == "referrals":
            rows += [as_row(*record) | {"filler": True} for record in fillers(*read[role])]
        (folder / f"scaled.{role}.jsonl").write_bytes(as_lines(sorted(rows, key=lambda row: row["offset"])))

    state = {key.decode(): value for _, key, value in topics["state"]}
    expected = describe(task_file, state, [orjson.loads(value) for _, _, value in topics["labels"]])
    heard = expected["position"]["offsets"]["scaled.referrals-0"]
    unread = [(offset, unpack_referral(value)) for offset, _, value in topics["referrals"] if offset >= heard]
    lane = Ledger().open({key.decode().partition("/")[2]: value for _, key, value in topics["scorers"]})
    return expected | {
        "scorer_offset": orjson.loads(lane["offset"]),
        "unread_referrals": [
            {"offset": offset, "kind": type(referral).__name__.lower(), "event_ids": ids_in(referral)}
            for offset, referral in unread
        ],
    }


def as_row(offset, key, value):
    return {"offset": offset, "key": key and key.decode(), "base64": b64encode(value).decode()}


def ids_in(referral):
    return (
        [referral.event.id]
        if hasattr(referral, "event")
        else [row[0] for row in getattr(referral, "rows", [])]
    )


def main(names):
    for name in names:
        with tempfile.TemporaryDirectory() as work:
            folder = Path(work)
            expected = {"files": make_files, "kafka": make_kafka, "scorers": make_scorers}[name](folder)
            (folder / "expected.json").write_bytes(orjson.dumps(expected))
            for file in folder.rglob("*"):
                if file.is_file() and not file.name.endswith("log"):
                    target = Path(__file__).parent / name / f"{file.relative_to(folder)}.gz"
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(gzip.compress(file.read_bytes(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1:])
