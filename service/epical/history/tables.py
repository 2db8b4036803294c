"""The history's file, and every change to it."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from epical.engine.labels.event_table import Published
from epical.engine.labels.recent import Publication
from epical.engine.messages import LabelRecord
from epical.errors import EpicalError
from epical.events.event import Event
from epical.history.words import Words
from epical.label_space import label_of, renamed

_IDS_AT_ONCE = 5000
_SCHEMA = """
PRAGMA journal_mode = DELETE; -- A write-ahead log is not safe on a network disk.
PRAGMA cache_spill = OFF;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS revisions (
    number INTEGER PRIMARY KEY, event_id TEXT, revision INTEGER, label TEXT, source TEXT, reason TEXT,
    confidence REAL, at REAL, oracle TEXT, person TEXT, how TEXT
);
CREATE INDEX IF NOT EXISTS revisions_of_event ON revisions (event_id);
CREATE INDEX IF NOT EXISTS revisions_of_person ON revisions (person, event_id) WHERE person NOTNULL;
-- An event has the number of its newest revision, here and in `words`, so both list the newest first.
CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, digest INTEGER, is_lasting INTEGER, payload BLOB
);
CREATE INDEX IF NOT EXISTS passing_events ON events (number) WHERE NOT is_lasting;
CREATE INDEX IF NOT EXISTS imputed_by_confidence ON revisions (label, confidence) WHERE source = 'imputed';
-- A correction has an empty query id.
CREATE TABLE IF NOT EXISTS answers (
    number INTEGER PRIMARY KEY, event_id TEXT, digest INTEGER, query_id TEXT, person TEXT, oracle TEXT,
    label TEXT, at REAL, UNIQUE (event_id, query_id, person)
);
CREATE INDEX IF NOT EXISTS answers_of_person ON answers (person);
"""


class Revision(NamedTuple):
    event_id: str
    revision: int | None
    """None for an earlier answer that was restored from the state, which does not keep its number."""
    label: str | None
    source: str
    reason: str | None
    confidence: float | None
    at: float
    oracle: str | None = None
    person: str | None = None
    how: str | None = None


class GivenAnswer(NamedTuple):
    event_id: str
    digest: int
    query_id: str
    person: str
    oracle: str
    label: str | None
    at: float


class Tables:
    def __init__(self, file: Path, words: Words):
        self._file, self._words = file, words
        with self._explained():
            self._database = sqlite3.connect(file, timeout=30, check_same_thread=False)
            self._database.executescript(_SCHEMA)

    @contextmanager
    def changing(self) -> Iterator[None]:
        with self._explained(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        self._database.close()

    def notes(self) -> dict[str, int | str]:
        return dict(self._database.execute("SELECT name, value FROM notes"))

    def note(self, **values: int | str) -> None:
        self._database.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", values.items())

    def count_events(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM events").fetchone()[0])

    def published(self) -> Iterator[dict[str, Published]]:
        """Of every event, in pages. Events may be removed meanwhile."""
        query, page = f"SELECT id FROM events WHERE id > ? ORDER BY id LIMIT {_IDS_AT_ONCE}", [""]
        while page := [event_id for (event_id,) in self._database.execute(query, page[-1:])]:
            yield self.published_of(page)

    def published_of(self, event_ids: Iterable[str]) -> dict[str, Published]:
        query = "SELECT digest, revision, source FROM events JOIN revisions USING (number) WHERE id = ?"
        return {each: Published(*row) for each in event_ids for row in self._database.execute(query, [each])}

    def find(self, event_id: str) -> Publication | None:
        query = """SELECT payload, digest, label, source, revision, confidence
            FROM events JOIN revisions USING (number) WHERE id = ?"""
        with self._explained():
            if (row := self._database.execute(query, [event_id]).fetchone()) is None:
                return None
        payload, digest, label, source, revision, confidence = row
        record = LabelRecord(
            id=event_id,
            label=label_of(label),
            source=source,
            revision=revision,
            confidence=confidence,
            model_version=0,
        )
        return Publication(Event(event_id, payload, digest), record, None)

    def add(self, revisions: Sequence[tuple[Event, Revision]], *, is_lasting: bool) -> None:
        """An event that has once been lasting stays so."""
        (first,) = self._database.execute("SELECT coalesce(max(number), 0) + 1 FROM revisions").fetchone()
        newest = {event.id: (number, event) for number, (event, _) in enumerate(revisions, first)}
        numbered = sorted(newest.values())
        self._unindex(newest)
        self._database.executemany(
            "INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            ((number, *revision) for number, (_, revision) in enumerate(revisions, first)),
        )
        self._database.executemany(
            """INSERT INTO events VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (id)
            DO UPDATE SET number = ?1, digest = ?3, is_lasting = is_lasting OR ?4, payload = ?5""",
            ((number, event.id, event.digest, is_lasting, event.payload) for number, event in numbered),
        )
        self._index(numbered)

    def add_answers(self, answers: Sequence[GivenAnswer]) -> None:
        self._database.executemany("REPLACE INTO answers VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", answers)
        answered = ([answer.event_id] for answer in answers)
        self._database.executemany(
            "UPDATE events SET is_lasting = 1 WHERE id = ? AND NOT is_lasting", answered
        )

    def retract(self, event_id: str, query_id: str) -> None:
        self._database.execute(
            "DELETE FROM answers WHERE event_id = ? AND query_id = ?", [event_id, query_id]
        )

    def remove(self, event_ids: Sequence[str]) -> None:
        self._unindex(event_ids)
        for table, column in (("events", "id"), ("revisions", "event_id"), ("answers", "event_id")):
            self._database.executemany(f"DELETE FROM {table} WHERE {column} = ?", zip(event_ids))

    def remove_passing(self, keep: int) -> None:
        query = "SELECT id FROM events WHERE NOT is_lasting ORDER BY number DESC LIMIT -1 OFFSET ?"
        self.remove([event_id for (event_id,) in self._database.execute(query, [keep])][::-1])

    def rename(self, names: Mapping[str, str]) -> None:
        self._database.create_function("renamed", 1, lambda key: key and (renamed(key, names) or key))
        for table in ("revisions", "answers") if names else ():
            self._database.execute(f"UPDATE {table} SET label = renamed(label) WHERE label != renamed(label)")

    def reindex(self) -> None:
        self._database.execute("DROP TABLE IF EXISTS words")
        columns = ", ".join(self._words.columns)
        self._database.execute(f"CREATE VIRTUAL TABLE words USING fts5({columns}, tokenize = ascii)")
        rows = self._database.execute("SELECT number, id, payload, digest FROM events ORDER BY number")
        self._index((number, Event(*event)) for number, *event in rows)

    def scrub(self) -> None:
        """A deleted event's words stay in the index until it is merged."""
        with self.changing():
            self._database.execute("INSERT INTO words (words) VALUES ('optimize')")

    def _index(self, events: Iterable[tuple[int, Event]]) -> None:
        columns = self._words.columns
        self._database.executemany(
            f"INSERT INTO words (rowid, {', '.join(columns)}) VALUES (?{', ?' * len(columns)})",
            ((number, *self._words.of(event)) for number, event in events),
        )

    def _unindex(self, event_ids: Iterable[str]) -> None:
        statement = "DELETE FROM words WHERE rowid = (SELECT number FROM events WHERE id = ?)"
        self._database.executemany(statement, zip(event_ids))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise EpicalError(
                f"cannot keep the labelling page's history in {self._file}: {error}. "
                "If that file is damaged, delete it. To keep it elsewhere, set history_file under [web]."
            ) from None
