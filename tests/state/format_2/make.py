"""Makes the fixtures in this folder. It runs against commit edcc9a7 only: see README.md."""

# ruff: noqa: I001 (these modules have since moved, so ruff would sort them as libraries)

import gzip
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import asdict
from itertools import count, islice
from pathlib import Path

import orjson

import epical as package
from service.cli.summary import report
from service.demo.tickets import AMBIGUOUS_GROUP, LABELS, tickets
from service.engine import engine as core
from service.engine.pool.survey import NO_VOTE
from service.engine.queries.cases import Stage
from service.runtime.stored import open_stored
from service.task.file import load_task
from tests.support.commands import epical, eventually, records_of, write_program
from tests.support.format_1 import OldTeam
from tests.support.kafka import Broker

TASK = """\
name = "tickets"
question = "Which team should take this ticket?"
labels = ["billing", "technical", "account", "shipping"]
input = { text = ["subject", "body"], ignore = ["truth", "group"] }
learner = { target_error = 0.08, audit_rate = 0.15, model = "auto" }
budget = { max_open_queries = 80 }
limits = { replay = 50 }
monitoring = { port = 0 }
web = { port = 0, labellers_file = "labellers.json", requests_per_second = 1000 }

[[oracles]]
kind = "crowd"
invitations_file = "invitations.txt"
vote_cost = 0.02
max_cost = 500

[[oracles]]
kind = "human"
"""
PYTHON_TASK = """\
name = "python"
labels = ["billing", "technical", "account", "shipping"]
input = { text = ["subject", "body"], ignore = ["truth", "group"] }
learner = { target_error = 0.05 }
oracles = [{ kind = "simulated", name = "function" }]
"""
RESIDENT_ANSWERS = 50
FEW_RESIDENT = f"""
from service.engine import engine
engine.MEMORY = engine.MEMORY._replace(resident_answers={RESIDENT_ANSWERS})
"""
INVITATIONS = [f"fixture-invitation-{number}" for number in range(1, 6)]
EVENTS = 700
FOLDER = "--state", "state"


def make_events():
    """Every 12th is a voucher, which no oracle can decide. Every 7th is cut short, and every 25th a copy."""
    plain = (ticket for ticket in tickets(1) if ticket["group"] != AMBIGUOUS_GROUP)
    vouchers = (ticket for ticket in tickets(2) if ticket["group"] == AMBIGUOUS_GROUP)
    events, shown = [], set()
    while (number := len(events) + 1) <= EVENTS:
        if number % 25 == 0:
            events.append(events[-1] | {"id": f"copy-of-{events[-1]['id']}"})
            continue
        event = next(plain if number % 12 else vouchers) | {"id": f"t-{number}"}
        if number % 12 and number % 7 == 0:
            event |= {"subject": "Question", "body": event["body"][:30]}
        if (event["subject"], event["body"]) not in shown:  # the team knows an item by these
            shown.add((event["subject"], event["body"]))
            events.append(event)
    return events


def as_lines(rows):
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


class Team(OldTeam):
    def __init__(self):
        super().__init__(Path(), Path("log").read_text)

    def answer(self, person, oracle):
        for item in person.call(f"oracles/{oracle}/lease", count=10)["items"]:
            event = self._events[item["fields"]["subject"], item["fields"]["body"]]
            label = None if event["group"] == AMBIGUOUS_GROUP else event["truth"]
            response = person.post(f"oracles/{oracle}/answer", json={"item_id": item["id"], "label": label})
            assert response.is_success or response.status_code == 409  # withdrawn meanwhile

    def vote(self):
        for worker in self.workers:
            self.answer(worker, "crowd")

    def work_until(self, is_done):
        def work():
            overview = self.lead.call("overview")
            if is_done(overview):
                return True
            if overview["oracles"]["crowd"]["open_queries"]:
                self.vote()
            self.answer(self.helpdesk, "human")
            return False

        eventually(work, 900)

    def correct(self):
        """The lead overrules an answer, and then agrees with it after all."""
        found = self.lead.call("events?source=queried&by=helpdesk&limit=1")[0]
        for label in (LABELS[LABELS.index(found["label"]) - 1], found["label"]):
            self.lead.call("corrections", event_id=found["id"], label=label)

    def decide(self):
        shelved = [event["id"] for group in self.lead.call("groups")["groups"] for event in group["events"]]
        decide = {"label": "billing", "reason": "These vouchers go to billing."}
        self.lead.call("decisions", id="in-force", event_ids=shelved[:4], **decide)


def prepare(model="auto"):
    Path("task.toml").write_text(TASK.replace("auto", model))
    Path("invitations.txt").write_text("\n".join(INVITATIONS) + "\n")
    Path("events.jsonl").write_bytes(as_lines(events := make_events()))
    tokens = {}
    for name, *options in (["lead", "--decides"], ["helpdesk"]):
        link = epical("labellers", "add", name, *options, "--task", "task.toml").stdout
        tokens[name] = link.decode().strip().partition("#token=")[2]
    Path("tokens.json").write_bytes(orjson.dumps(tokens))
    return events


@contextmanager
def running(*command, **environment):
    program, log = write_program(Path("program").absolute(), FEW_RESIDENT), Path("log")
    with log.open("wb") as errors:
        arguments = [program, *command, "--task", "task.toml"]
        process = subprocess.Popen(
            arguments, env=os.environ | environment, stdout=subprocess.DEVNULL, stderr=errors
        )
    try:
        yield Team()
    finally:
        process.terminate()
        process.wait(60)
        assert "Traceback" not in log.read_text(), log.read_text()


def rows_of(file, query):
    with closing(sqlite3.connect(file)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(query)]


def saved(key):
    """A record of the state folder, while its command runs. It begins with a checksum."""
    (row,) = rows_of("state/state.sqlite", f"SELECT value FROM state WHERE key = '{key}'")
    return orjson.loads(row["value"][8:])


def exports(*folder):
    export = "export", "--task", "task.toml", *folder
    return {
        "labels": records_of(epical(*export).stdout),
        "answers": [
            {key: value for key, value in answer.items() if key != "event"}
            for answer in records_of(epical(*export, "--format", "answers").stdout)
        ],
    }


def describe(folder=None):
    """What the release itself reads."""
    core.MEMORY = core.MEMORY._replace(resident_answers=RESIDENT_ANSWERS)
    task, history = load_task(Path("task.toml")), next(Path().rglob("*history.sqlite"))
    with open_stored(task, folder) as stored:
        engine, state = stored.engine, stored._state
        book = engine.book
        cold = [entry.event_id for entry in engine.learner.log.in_force() if entry.case not in book.by_number]
        cases = list(book)
        expected = {
            "report": report(engine.status(), task),
            "cold_ids": cold,
            "open_queries": [
                {"event_id": case.event_id, "id": query.id, "oracle": query.oracle, "purpose": query.purpose}
                for case in cases
                if (query := case.open_query)
            ],
            "shelved_ids": [case.event_id for case in book.shelf.values()],
            "waiting_ids": [case.event_id for case in book.stages[Stage.WAITING].values()],
            "decisions": list(map(asdict, engine.browser.decisions())),
            "guidelines": engine.guidelines(),
            "votes": {
                case.event_id: [[vote.oracle, task.labels[vote.label]] for vote in case.votes]
                for case in cases
                if case.votes
            },
            "ballots": {key: orjson.loads(state[key]) for key in state if "/ballot/" in key},
            "pass": orjson.loads(state["core/agenda"])["running"],
            "pool": describe_pool(engine) if engine.status().pool else None,
            "history": {
                "revisions": rows_of(history, "SELECT * FROM revisions ORDER BY number"),
                "answers": rows_of(history, "SELECT * FROM answers ORDER BY number"),
            },
        }
    expected |= exports(*(FOLDER if folder else ()))

    assert expected["shelved_ids"]
    assert [each for each in expected["decisions"] if each["size"] and not each["reversed_by"]]
    assert len(expected["answers"]) > 2 * RESIDENT_ANSWERS
    assert expected["votes"]
    assert any(query["oracle"] == "human" for query in expected["open_queries"])
    assert {each["how"] for each in expected["history"]["revisions"]} >= {"answer", "correction", "decision"}
    assert {each["person"] for each in expected["history"]["answers"]} >= {"lead", "helpdesk"}
    return expected


def describe_pool(engine):
    progress, survey, labels = engine.state.pool, engine._pool._surveyor.survey, engine.task.labels
    ids = [kept.event.id for kept in engine._pool._surveyor.events(survey.numbers.argsort())]
    rows = dict(zip(ids, survey.numbers.argsort().tolist(), strict=True))
    return {
        "attempts": progress.attempts,
        "proof": [
            asdict(each) | {"event_id": engine.book[each.case].event_id, "label": labels[each.label]}
            for each in progress.proof
        ],
        "frozen_labels": {name: labels[survey.frozen_labels[at]] for name, at in rows.items()},
        "votes": {name: labels[survey.votes[at]] for name, at in rows.items() if survey.votes[at] != NO_VOTE},
    }


def assert_in_mid_pass(expected, cause):
    running_pass = expected["pass"]
    assert running_pass["cause"] == cause
    assert all(0 < running_pass["done"][part] < end for part, end in running_pass["end"].items())
    assert expected["cold_ids"]
    assert any(query["oracle"] == "crowd" for query in expected["open_queries"])
    assert any(len(ballot["votes"]) == 1 for ballot in expected["ballots"].values())


def make_pool():
    def has_drawn(overview):
        draws = sum(each["weight"] > 0 for each in saved("core/pool")["proof"])
        return 0 < overview["open_queries"] <= draws - 10

    prepare("linear")
    with running("label", "events.jsonl", *FOLDER) as team:
        team.work_until(lambda overview: overview["shelved"] >= 8)
        team.correct()
        team.decide()
        team.work_until(has_drawn)
    expected = describe(Path("state"))
    drawn = {each["event_id"] for each in expected["pool"]["proof"] if each["weight"]}
    assert expected["report"]["pool"]["phase"] == "proving"
    assert drawn & {each["event_id"] for each in expected["open_queries"]}
    assert drawn & {each["id"] for each in expected["answers"]}
    assert expected["pool"]["votes"]
    return expected


def make_pass():
    def is_under_way(_):
        agenda = saved("core/agenda")
        return not agenda["doubt"]["asked"] and (agenda["running"] or {}).get("done")

    prepare("linear")
    with running("label", "events.jsonl", "--in-order", *FOLDER) as team:
        team.work_until(lambda overview: overview["shelved"] >= 8)
        team.correct()
        team.decide()
        team.work_until(lambda overview: overview["events"] == EVENTS)
    with running("review", *FOLDER) as team:
        team.work_until(lambda overview: not overview["open_queries"])
    # This pass audits anew, so after its first 500 rows it waits for answers.
    with running("relabel", "--redefined", "billing", *FOLDER) as team:
        eventually(lambda: saved("core/agenda")["doubt"])
        team.work_until(is_under_way)
        for worker in (0, 1, 0):  # two votes send a query on, and one leaves it open
            team.answer(team.workers[worker], "crowd")
        eventually(lambda: team.lead.call("overview")["oracles"]["human"]["open_queries"])
    assert_in_mid_pass(expected := describe(Path("state")), "meaning")
    return expected


def make_kafka():
    def send(first, end):
        broker.send(
            "tickets.events", [(each["id"].encode(), orjson.dumps(each)) for each in events[first:end]]
        )

    def is_under_way():
        with open_stored(load_task(Path("task.toml")), None) as stored:
            return sum(orjson.loads(stored._state["core/agenda"])["outcomes"].values()) >= 100

    events = prepare()
    with tempfile.TemporaryDirectory() as data:
        broker = Broker(data).start()
        os.environ["EPICAL_KAFKA__BOOTSTRAP_SERVERS"] = broker.address
        try:
            with running("serve", EPICAL_LIMITS__RELABEL_RATE="16") as team:
                for end in range(100, EVENTS - 100 + 1, 100):
                    send(end - 100, end)
                    team.work_until(lambda now, end=end: now["events"] == end and not now["open_queries"])
                send(EVENTS - 100, EVENTS)
                eventually(lambda: team.lead.call("overview")["events"] == EVENTS)
                team.correct()
                team.decide()
                team.answer(team.workers[0], "crowd")
                eventually(is_under_way)
            Path("backup.jsonl").write_bytes(
                epical("export", "--task", "task.toml", "--format", "state").stdout
            )
            Path("labels.jsonl").write_bytes(
                b"".join(each + b"\n" for _, each in broker.read("tickets.labels"))
            )
            expected = describe()
        finally:
            broker.kill()
    assert_in_mid_pass(expected, "decision")
    return expected


def make_python():
    """The second call has more rows, so it asks in another order and leaves earlier answers unused."""

    def ask(row):
        if next(calls) == most:
            raise KeyboardInterrupt
        given.append([row["id"], row["truth"]])
        return row["truth"]

    rows, given = list(islice(tickets(5), 500)), []
    Path("events.jsonl").write_bytes(as_lines(rows))
    Path("task.toml").write_text(PYTHON_TASK)
    keywords = {"labels": LABELS, "text": ["subject", "body"], "ignore": ["truth", "group"]}
    for some, most in ((rows[:400], 47), (rows, 47)):  # noqa: B007
        calls = count()
        with suppress(KeyboardInterrupt):
            package.label(some, **keywords, target_error=0.05, oracle=ask, state="state")
    expected, state = exports(*FOLDER), saved("core/simulated")["function"]
    journal = rows_of("state/journal.sqlite", "SELECT rowid, * FROM answers")
    assert [row["label"] for row in journal] == [label for _, label in given]
    unused = Counter(name for name, _ in given) - Counter(each["id"] for each in expected["answers"])
    assert expected["answers"]
    assert state["unused"], "some that a commit has taken from the journal"
    assert state["journalled"] < len(journal), "and some that none has"
    return expected | {"given": given, "unused_ids": list(unused)}


def main(names):
    for name in names:
        target = Path(__file__).absolute().parent / name
        with tempfile.TemporaryDirectory() as work, chdir(work):
            make = {"pool": make_pool, "pass": make_pass, "kafka": make_kafka, "python": make_python}[name]
            Path("expected.json").write_bytes(orjson.dumps(make()))
            for file in Path().rglob("*"):
                if file.is_file() and file.name not in ("log", "program"):
                    (target / file).parent.mkdir(parents=True, exist_ok=True)
                    (target / f"{file}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))


if __name__ == "__main__":
    main(sys.argv[1:])
