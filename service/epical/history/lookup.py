"""Questions to the history. Each has a connection of its own, and never holds the stream up."""

import sqlite3
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from epical.events.event import Event
from epical.history.tables import GivenAnswer, Revision
from epical.history.words import Words
from epical.label_space.keys import COMPOUND, names_in

PACE_ANSWERS = 200
BREAK_SECONDS = 300
"""A longer gap between two answers is a break, and no part of the pace."""

_HIT = f"SELECT events.number, payload, digest, {', '.join(Revision._fields)}"
_EVENTS = "events CROSS JOIN revisions USING (number)"
_ANSWER = ", ".join(f"answers.{name}" for name in GivenAnswer._fields)
_HAS_NAME = f"(label = :label OR (unicode(label) = {ord(COMPOUND)} AND has_name(label, :label)))"
"""Only tags and questions need the call into Python."""
_CONDITIONS = {
    "label": _HAS_NAME,
    "source": "source = :source",
    "person": """id IN (SELECT event_id FROM answers WHERE person = :person
        UNION ALL SELECT event_id FROM revisions WHERE person = :person)""",
    "since": "at >= :since",
    "until": "at < :until",
    "before": "events.number < :before",
}


class Hit(NamedTuple):
    number: int
    """Its place in the history: the higher, the newer."""
    event: Event
    newest: Revision


@dataclass(frozen=True, slots=True)
class Workload:
    name: str
    answers: int
    """Replies with a label, those that were undone left out."""
    abstentions: int
    corrections: int
    seconds_per_answer: float | None
    comparisons: int
    """Pairs of their newest label and another person's, on the same event."""
    agreements: int
    last_at: float


class Lookup:
    def __init__(self, file: Path, words: Words):
        self._file, self._words = file, words

    def search(self, text: str, oracles: Collection[str] | None, limit: int, **filters: Any) -> list[Hit]:
        """The event whose id is `text`, then the newest with its words in the fields that `oracles` see."""
        values = {name: value for name, value in filters.items() if value is not None}
        where = " AND ".join(["1", *(_CONDITIONS[name] for name in values)])
        values |= {"limit": limit, "id": text.strip(), "words": self._words.query(text, oracles)}
        if not values["id"]:
            return self._hits(
                f"FROM {_EVENTS} WHERE {where} ORDER BY events.number DESC LIMIT :limit", values
            )
        named = [] if "before" in values else self._hits(f"FROM {_EVENTS} WHERE id = :id AND {where}", values)
        query = f"""FROM words CROSS JOIN events ON events.number = words.rowid
            CROSS JOIN revisions USING (number)
            WHERE words MATCH :words AND id != :id AND {where} ORDER BY words.rowid DESC LIMIT :limit"""
        return [*named, *(self._hits(query, values) if values["words"] else ())][:limit]

    def least_sure(self, label: str | None, after: tuple[float, int], limit: int) -> list[Hit]:
        """Imputed events with this flat name, or with any, from beyond this confidence and number."""
        query = f"""FROM revisions CROSS JOIN events USING (number)
            WHERE source = 'imputed' AND (:label ISNULL OR {_HAS_NAME})
            AND (confidence, revisions.number) > (:confidence, :number)
            ORDER BY confidence, revisions.number LIMIT :limit"""
        return self._hits(query, {"label": label, "confidence": after[0], "number": after[1], "limit": limit})

    def imputed_counts(self) -> dict[str, int]:
        """By key."""
        query = """SELECT label, count(*) FROM revisions CROSS JOIN events USING (number)
            WHERE source = 'imputed' GROUP BY label"""
        return dict(self._rows(query))

    def find(self, event_id: str) -> Hit | None:
        return next(iter(self._hits(f"FROM {_EVENTS} WHERE id = ?", [event_id])), None)

    def revisions(self, event_id: str) -> list[Revision]:
        query = f"SELECT {', '.join(Revision._fields)} FROM revisions WHERE event_id = ? ORDER BY number"
        return [Revision(*row) for row in self._rows(query, [event_id])]

    def answers_about(self, event_id: str) -> list[GivenAnswer]:
        query = f"SELECT {_ANSWER} FROM answers WHERE event_id = ? ORDER BY number"
        return [GivenAnswer(*row) for row in self._rows(query, [event_id])]

    def answers_by(
        self, person: str, oracle: str, before: int, limit: int
    ) -> list[tuple[int, Event, GivenAnswer]]:
        """The newest first, each with its number. Those about content that was edited since are left out."""
        query = f"""SELECT answers.number, payload, {_ANSWER} FROM answers
            CROSS JOIN events ON id = event_id AND events.digest = answers.digest
            WHERE person = ? AND oracle = ? AND query_id != '' AND answers.number < ?
            ORDER BY answers.number DESC LIMIT ?"""
        rows = self._rows(query, [person, oracle, before, limit])
        return [
            (number, Event(rest[0], payload, rest[1]), GivenAnswer(*rest)) for number, payload, *rest in rows
        ]

    def answer_to(self, query_id: str, person: str) -> GivenAnswer | None:
        query = f"""SELECT {_ANSWER} FROM answers WHERE person = ? AND query_id = ?
            ORDER BY number DESC LIMIT 1"""
        return next((GivenAnswer(*row) for row in self._rows(query, [person, query_id])), None)

    def people(self) -> list[str]:
        query = """SELECT DISTINCT person FROM answers
            UNION SELECT DISTINCT person FROM revisions WHERE person NOTNULL"""
        return [name for (name,) in self._rows(query)]

    def workloads(self) -> list[Workload]:
        counts = """SELECT person, sum(query_id != '' AND label NOTNULL), sum(label ISNULL),
            sum(query_id = ''), max(at) FROM answers GROUP BY person ORDER BY 2 DESC"""
        # Beside max(), SQLite takes the label from the same row: a person's last word on the event.
        pairs = """WITH last AS (
                SELECT event_id, digest, person, label, max(number) FROM answers WHERE label NOTNULL
                AND event_id IN (SELECT event_id FROM answers GROUP BY event_id HAVING count(*) > 1)
                GROUP BY event_id, digest, person
            )
            SELECT own.person, count(*), sum(own.label = other.label) FROM last own
            JOIN last other USING (event_id, digest) WHERE own.person != other.person GROUP BY 1"""
        compared = {name: (comparisons, agreements) for name, comparisons, agreements in self._rows(pairs)}
        return [
            Workload(
                name, answers, unknown, corrections, self._pace(name), *compared.get(name, (0, 0)), last_at
            )
            for name, answers, unknown, corrections, last_at in self._rows(counts)
        ]

    def _pace(self, person: str) -> float | None:
        query = "SELECT at FROM answers WHERE person = ? AND query_id != '' ORDER BY number DESC LIMIT ?"
        times = sorted(at for (at,) in self._rows(query, [person, PACE_ANSWERS]))
        gaps = [later - earlier for earlier, later in pairwise(times) if later - earlier < BREAK_SECONDS]
        return fmean(gaps) if gaps else None

    def _hits(self, query: str, values: Sequence[Any] | Mapping[str, Any]) -> list[Hit]:
        rows = self._rows(f"{_HIT} {query}", values)
        return [
            Hit(number, Event(rest[0], payload, digest), Revision(*rest))
            for number, payload, digest, *rest in rows
        ]

    def _rows(self, query: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        with closing(sqlite3.connect(self._file, timeout=30)) as database:
            database.create_function("has_name", 2, lambda key, name: name in names_in(key))
            return database.execute(query, values).fetchall()
