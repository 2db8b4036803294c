"""What a seed's run is about: its task, its events, and what has happened before it."""

import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, Literal

import orjson

from benchmarks.simulated_faults.asking import Asking
from benchmarks.simulated_faults.ledger import CORRECTION, Ledger, Question, Row, content_of
from benchmarks.simulated_faults.storage import Storage
from epical.demo import tickets
from tests.support.core import requests
from tests.support.releases import unpack

KINDS = ("topic", "pool", "topic", "file", "pool")
"""A `file` is taken in order, as a stream that ends."""

_KINDS_OF_LABEL: dict[int, Literal["tags", "questions"]] = {3: "tags", 5: "questions"}
_EVENTS = 480
_TIGHT_LIMITS = {"provisional": 40, "shelf": 25, "copies": 8}
_TIMEOUT_SECONDS = 90


@dataclass(frozen=True, slots=True)
class Scenario:
    kind: str
    is_migrated: bool
    table: dict[str, Any]
    """The task file, as it would be for one label."""
    undecided_group: str
    asking: Asking

    @classmethod
    def of(cls, seed: int) -> "Scenario":
        """The kind, the format and the model go round in turns, so that few seeds have every mix."""
        kind, is_migrated, random = KINDS[seed % len(KINDS)], seed % 13 == 6, Random(seed)
        learner: dict[str, Any] = {"model": "linear", "replay": 1, "target_error": 0.15}
        asking = Asking("one label" if is_migrated else _KINDS_OF_LABEL.get(seed % 7, "one label"))
        if seed % 9 == 4 or asking.kind != "one label":
            learner = {"model": "auto", "target_error": 0.15}
        elif kind != "pool" and random.random() < 0.3:
            learner = {"mellowness": 0.01, "replay": 1, "audit_rate": 0.05}
        if "target_error" in learner:
            learner["prove_after"] = 100
        patience = {"timeout_seconds": _TIMEOUT_SECONDS}
        # The first release's state was made with these two.
        chain = [
            {"kind": "crowd", "max_cost": 50, "vote_cost": 0.02, "invitations_file": "unread"} | patience
        ]
        chain += [{"kind": "human", "audits": True} | patience]
        table = {
            "name": "tickets",
            "labels": tickets.LABELS if is_migrated else ["money", "other"],
            "input": {
                "text": tickets.TEXT_FIELDS if is_migrated else ["text"],
                "ignore": ["truth", "group"],
                "embeddings": "none",
            },
            "oracles": chain if is_migrated or random.random() < 0.35 else chain[1:],
            "learner": learner,
            "output": {"include_event": True},
            "budget": {"max_open_queries": random.choice([40, 100])},
            "limits": _TIGHT_LIMITS if random.random() < 0.5 and not is_migrated else {},
        }
        return cls(kind, is_migrated, table, tickets.AMBIGUOUS_GROUP if is_migrated else "cars", asking)

    def prepare(self, seed: int, storage: Storage, folder: Path) -> list[Row]:
        """Fill the storage and its ledger with the past. Return the events that are still to come."""
        if not self.is_migrated:
            return requests(_EVENTS, seed)
        expected = unpack("format_1/files", folder)
        rows = list(map(orjson.loads, (folder / "events.jsonl").read_bytes().splitlines()))
        with closing(sqlite3.connect(folder / "state" / "state.sqlite")) as database:
            storage.take_over(dict(database.execute("SELECT key, value FROM state")))
            lines = b"".join(
                each for (each,) in database.execute("SELECT labels FROM output ORDER BY number")
            )
        storage.rows_committed = read = expected["position"]["rows"]
        storage.rows += rows[:read]
        storage.ledger.enter_rows(storage.rows)
        storage.ledger.enter_records(map(orjson.loads, lines.splitlines()))
        _enter_old_answers(storage.ledger, expected, {row["id"]: row for row in rows})
        return rows[read : read + _EVENTS // 4]

    def __str__(self) -> str:
        rule = self.table["learner"].get("model", "mellowness")
        traits = {
            "two oracles": len(self.table["oracles"]) > 1,
            "tight limits": self.table["limits"],
            "from format 1": self.is_migrated,
        }
        return ", ".join(
            [self.kind, self.asking.kind, rule, *(trait for trait, has in traits.items() if has)]
        )


def _enter_old_answers(ledger: Ledger, expected: dict[str, Any], rows: dict[str, Row]) -> None:
    for query in expected["open_queries"]:
        content = content_of(rows[query["event_id"]])
        ledger.enter_query(query["id"], Question(query["event_id"], content, query["oracle"]))
    for answer in expected["answers"]:
        giver = answer["query_id"] or answer["decision_id"] or CORRECTION
        is_binding = answer["current"] and answer["oracle"] == "human"
        ledger.enter_label(answer["event_id"], giver, answer["label"], is_binding=is_binding)
    ledger.counts = Counter({name: expected["status"][name] for name in ("events", "queries", "answers")})
