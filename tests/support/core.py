"""Drives the core directly, on small generated streams."""

import json
from contextlib import nullcontext
from random import Random
from statistics import fmean
from unittest.mock import patch

from epical.engine.engine import Engine
from epical.engine.host import Host
from epical.engine.messages import EndOfInput, Erasure
from epical.events.event import Message
from epical.features.build import build_reader
from epical.state.table import StateTable
from epical.task.schema import Task
from epical.transport.pool_table import PoolTable
from oracle_adapters import Answer

HUMAN = {"kind": "human"}
SIMULATED = {"kind": "simulated", "region": "group"}
TOPICS = {"cards": "money", "loans": "money", "recipes": "other", "music": "other", "cars": "other"}


def requests(count, seed=0, topics=TOPICS, first=0):
    """Each has a few words of its topic among words that all topics share."""
    random = Random(seed)
    events = []
    for number in range(first, first + count):
        topic = random.choice(list(topics))
        words = [f"{topic}{int(12 * random.random() ** 2)}" for _ in range(3)]
        words += [f"word{random.randrange(40)}" for _ in range(3)]
        random.shuffle(words)
        events.append({"id": f"e{number}", "text": " ".join(words), "truth": topics[topic], "group": topic})
    return events


def untidy(events, random, text="text"):
    """With repeats, edits and copies, of events just sent and of events long forgotten."""
    sent = []
    for number, event in enumerate(events):
        sent.append(event)
        if random.random() < 0.03:
            earlier = random.choice(sent[-random.choice([1, 5, 3000]) :])
            changed = random.choice([{}, {text: event[text]}, {"id": f"copy{number}"}])
            sent.append(earlier | changed)
    return sent


def blurred(count, spread=0.6, positives=0.5, seed=0):
    """Two overlapping clouds, so that no model is right about everything."""
    random = Random(seed)
    labels = [random.random() < positives for _ in range(count)]
    return [
        {"id": f"e{number}", "x": random.gauss(label - 0.5, spread), "y": random.gauss(label - 0.5, spread)}
        | {"truth": "money" if label else "other"}
        for number, label in enumerate(labels)
    ]


def few_cached_answers(count):
    """For the engines that are made meanwhile. With None, they cache as many as usual."""
    return patch("epical.engine.queries.casebook._cache_size", lambda _: count) if count else nullcontext()


class Archive(dict):
    """Stands in for the history, which tests/history has."""

    find = dict.get

    def __bool__(self):
        return True

    def take(self, entries):
        for entry in entries:
            if isinstance(entry, Erasure):
                self.pop(entry.event_id, None)
            else:
                self[entry.event.id] = entry


class Driver:
    """An engine, all that it has put out, and its stored state."""

    rereads = False

    def __init__(
        self,
        *oracles,
        seed=0,
        labels=("money", "other"),
        fits_at_once=True,
        model="linear",
        pool=False,
        cached_answers=None,
        **tables,
    ):
        """The linear model is the quickest, and will do for tests of all but learning."""
        self.model, self.cached_answers, self.is_pool = model, cached_answers, pool
        self.database = StateTable.new().database
        self.database.commit()
        self.table = {
            "name": "test",
            "labels": list(labels),
            "input": {"text": ["text"], "ignore": ["truth", "group"]},
            "oracles": list(oracles or [SIMULATED]),
            **tables,
        }
        self.seed, self.now, self.fits_at_once = seed, 0.0, fits_at_once
        self.current, self.truth = {}, {}
        self.records, self.queries, self.withdrawn, self.proofs = [], [], [], []
        self.archive = Archive()
        self._build()

    @property
    def status(self):
        return self.engine.status()

    def restart(self, **tables):
        self.commit()
        self.table |= tables
        self._build()
        return self

    def crash(self):
        """Lose all that has not been committed."""
        self.database.rollback()
        self._build()

    def commit(self):
        self.engine.save()
        changes = self.engine.table.take_changes()
        self.database.commit()
        return changes

    @property
    def stored(self):
        return dict(self.engine.table.with_prefix(""))

    def tamper(self, changes):
        """Change the stored records, and start again from them."""
        self.commit()
        self.engine.table.write(changes)
        self.engine.table.take_changes()
        self.database.commit()
        self._build()
        return self

    def step(self, *inputs):
        effects = self.engine.step(inputs, self.now)
        self.archive.take(self.engine.browser.recent.take())
        self.records += effects.labels
        self.queries += effects.queries
        self.withdrawn += effects.withdrawn
        self.proofs += effects.proofs
        for record in effects.labels:
            if isinstance(record, Erasure):
                self.current.pop(record.event_id, None)
            else:
                self.current[record["id"]] = record
        return effects

    def batch(self, events):
        self.truth |= {event["id"]: event.get("truth") for event in events}
        return self.reader.read([Message(json.dumps(event).encode(), "row") for event in events])

    def feed(self, events, at_once=200):
        for first in range(0, len(events), at_once):
            self.step(self.batch(events[first : first + at_once]))
        return self

    def finish(self):
        while self.step(EndOfInput()).has_more:
            pass
        return self

    def answer_all(self, knows=lambda query: True):
        while queries := self.engine.open_queries():
            self.step(*(Answer(q.id, self.truth[q.event_id] if knows(q) else None) for q in queries))
        return self

    def work_through(self, events, knows=lambda query: True):
        for first in range(0, len(events), 20):
            self.feed(events[first : first + 20]).answer_all(knows)
        return self

    def story(self, event_id):
        """The event's records, as `source label`, or `reason label` when provisional."""
        return [
            f"{record.get('reason', record['source'])} {record['label']}"
            for record in self.records
            if isinstance(record, dict) and record["id"] == event_id
        ]

    def having(self, source, among=None):
        ids = self.current if among is None else [event["id"] for event in among]
        return [event_id for event_id in ids if self.current[event_id]["source"] == source]

    def chances(self, text):
        """What the model makes of an event with this text, by label."""
        views = self.reader.read([Message(json.dumps({"text": text}).encode(), "probe")]).views
        return dict(
            zip(self.task.labels, self.engine.learner.predictor.score(views).probabilities[0], strict=True)
        )

    def stale_guesses(self, events):
        """Those of the events whose provisional label is not what the model would say now."""
        guesses = self.engine.learner.predictor.predict(self.batch(events).views)
        labels = {event["id"]: self.task.labels[guess] for event, guess in zip(events, guesses, strict=True)}
        waiting = self.having("provisional", events)
        return [each for each in waiting if self.current[each]["label"] != labels[each]]

    def imputed_error(self, among=None):
        imputed = self.having("imputed", among)
        return fmean(
            self.task.label_space.error_of(self.current[each]["label"], self.truth[each]) for each in imputed
        )

    def _build(self):
        learner = self.table.get("learner", {})
        chosen = {} if self.model == "auto" else {"model": self.model}
        self.task = Task.model_validate(self.table | {"learner": chosen | learner})
        self.reader = build_reader(self.task.input, self.task.hidden_fields)
        rows = PoolTable(self.database) if self.is_pool else None
        table = StateTable(self.database).open(self.task)
        with few_cached_answers(self.cached_answers):
            self.engine = Engine(
                self.task,
                self.reader,
                self.seed,
                table,
                host=Host(fits_at_once=self.fits_at_once, pool_rows=rows, rereads=self.rereads),
            )
        self.engine.browser.recent.archive = self.archive
