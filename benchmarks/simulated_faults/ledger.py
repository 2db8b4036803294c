"""What must be true, worked out from the inputs and outputs of durable commits. It never reads the core."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from epical.engine.messages import Correction, Effects, Erasure, GroupDecision, Input, LabelRecord, Reversal
from epical.engine.status import Proof, Status
from epical.label_space import key_of, names_in, renamed
from oracle_adapters import Answer, Decline, Label, Retraction
from tests.support.periods import check_announced, check_periods, sample_of

Row = dict[str, Any]
Content = tuple[tuple[str, Any], ...]

CORRECTION = "correction"
_NOT_CONTENT = ("id", "truth", "group")


class ViolationError(Exception):
    pass


def require(holds: object, violation: str) -> None:
    if not holds:
        raise ViolationError(violation)


def content_of(fields: Mapping[str, Any]) -> Content:
    return tuple(sorted((name, value) for name, value in fields.items() if name not in _NOT_CONTENT))


@dataclass(slots=True)
class Question:
    event_id: str
    content: Content
    oracle: str
    is_open: bool = True
    is_answered: bool = False
    label: str | None = None


@dataclass(slots=True)
class LiveEvent:
    """An id since it got its present content."""

    content: Content
    has_record: bool = False
    questions: set[str] = field(default_factory=set)
    labels: dict[str, str] = field(default_factory=dict)
    """Those that may be in force, by the id of their query or decision."""
    is_answered: bool = False
    """One of them must be. An undo ends that, since what it had overruled does not come back."""


class Ledger:
    """A renamed label is entered under its first name, and every label by its key."""

    def __init__(self, reference: str, *, is_pool: bool):
        self.records: list[LabelRecord | Erasure] = []
        self.newest: dict[str, LabelRecord] = {}
        self.events: dict[str, LiveEvent] = {}
        self.questions: dict[str, Question] = {}
        self.counts: Counter[str] = Counter()
        self.first_names: dict[str, str] = {}
        self.proofs: list[Proof] = []
        self._reference, self._is_pool = reference, is_pool
        self._contents: dict[str, set[Content]] = defaultdict(set)
        """All that each id has had."""
        self._given: dict[Content, dict[str, str]] = defaultdict(dict)
        """Every label that anybody gave and has not taken back. Events with one content may share them."""
        self._decisions: set[str] = set()
        self._inputs: set[str] = set()
        self._erased: set[str] = set()
        self._stories: dict[str, list[object]] = defaultdict(list)

    @property
    def open_queries(self) -> set[str]:
        return {query_id for query_id, question in self.questions.items() if question.is_open}

    def story(self, event_id: str) -> list[str]:
        """All that has happened to an id, for whoever looks into a violation."""
        return list(map(str, self._stories.get(event_id, ())))

    def enter_commit(self, inputs: Iterable[Input], rows: Iterable[Row | Erasure], effects: Effects) -> None:
        refused = {id(refusal.input): refusal.reason for refusal in effects.refusals}
        for given in inputs:
            self._inputs.add(repr(given))
            if id(given) not in refused:
                self._enter_input(given, effects)
                for event_id in self._concerned(given):
                    self._stories[event_id].append(given)
            elif isinstance(given, Answer) and refused[id(given)] == "unknown_query":
                require(not self.questions[given.query_id].is_open, f"{given} to an open query was refused")
        self.enter_rows(rows)
        for query in effects.queries:
            self.enter_query(query.id, Question(query.event_id, content_of(query.fields), query.oracle))
        for _, query_id in effects.withdrawn:
            if query_id in self.questions:  # not if it was closed before the ledger began
                self.questions[query_id].is_open = False
        self.enter_records(effects.labels)
        self.proofs += effects.proofs

    def enter_rows(self, rows: Iterable[Row | Erasure]) -> None:
        for row in rows:
            self._stories[row.event_id if isinstance(row, Erasure) else row["id"]].append(row)
            if isinstance(row, Erasure):
                self.events.pop(row.event_id, None)
                self._erased.add(row.event_id)
                self.counts["erasures"] += 1
            elif row["id"] in self.events and self.events[row["id"]].content == content_of(row):
                self.counts["duplicates"] += 1
            else:
                self.events[row["id"]] = LiveEvent(content_of(row))
                self._contents[row["id"]].add(content_of(row))
                self.counts["events"] += 1

    def enter_query(self, query_id: str, question: Question) -> None:
        require(query_id not in self.questions, f"the query {query_id} was put twice")
        self.questions[query_id] = question
        self.counts["queries"] += 1
        self._stories[question.event_id].append(f"{query_id} is put to {question.oracle}")
        if (event := self.events.get(question.event_id)) and event.content == question.content:
            event.questions.add(query_id)

    def enter_records(self, records: Iterable[LabelRecord | Erasure]) -> None:
        for record in records:
            self.records.append(record)
            if isinstance(record, Erasure):
                self.newest.pop(record.event_id, None)
                continue
            shown = record.pop("event", None)
            self._stories[record["id"]].append(record)
            last = self.newest.get(record["id"])
            require(record["revision"] == (last["revision"] + 1 if last else 0), f"{record} follows {last}")
            self.newest[record["id"]] = record
            if event := self.events.get(record["id"]):
                event.has_record = shown is None or content_of(shown) == event.content

    def enter_label(self, event_id: str, giver: str, given: Label, *, is_binding: bool) -> None:
        """A correction or a decision goes to the content that the person saw, which may be an old one."""
        label = self.first_key(given)
        for content in self._contents[event_id]:
            self._given[content][giver if giver != CORRECTION else f"{giver} {label}"] = label
        if is_binding and (event := self.events.get(event_id)):
            event.labels[giver], event.is_answered = label, True

    def first_key(self, label: Label) -> str:
        """It is empty if the label was dropped."""
        return renamed(key_of(label), self.first_names)

    def retire_label(self, old: str, new: str) -> None:
        """It is merged, or else dropped. A tag goes alone, and any other label with its answers."""

        def now(key: str) -> str:
            return renamed(key, {old: new})

        for labels in self._given.values():
            labels |= {giver: now(key) or key for giver, key in labels.items()}
        for question in self.questions.values():
            question.label = question.label and (now(question.label) or question.label)
        for event in self.events.values():
            event.is_answered &= all(map(now, event.labels.values()))
            event.labels = {giver: now(key) for giver, key in event.labels.items() if now(key)}
        self.first_names[old] = new

    def check_acknowledged(self, given: Input) -> None:
        require(repr(given) in self._inputs, f"{given} was acknowledged before it was durable")

    def check_commit(self, status: Status) -> None:
        require(self.newest.keys() <= self.events.keys(), "an erased event has a record")
        for event_id, event in self.events.items():
            require(event.has_record or self._is_pool, f"{event_id!r} has no record of its content")
            if event.is_answered:
                outranking = CORRECTION if CORRECTION in event.labels else ""
                wanted = [label for giver, label in event.labels.items() if giver.startswith(outranking)]
                if self._answered_label(event_id) not in wanted:
                    raise ViolationError(f"an answer of {event.labels} is lost: {self.newest.get(event_id)}")
        counted = {name: getattr(status, name) for name in ("events", "duplicates", "erasures", "queries")}
        counted |= {"answers": status.answers, "open queries": status.open_queries}
        counted |= {"records": sum(status.records.values()) + status.erasures, **status.current}
        entered = self.counts + Counter(record["source"] for record in self.newest.values())
        entered.update({"open queries": len(self.open_queries), "records": len(self.records)})
        for name in [*counted, *entered]:
            if counted.get(name, 0) != entered[name]:
                raise ViolationError(f"the status counts {counted.get(name)} {name}, not {entered[name]}")

    def check_periods(self, status: Status, stored: Mapping[str, bytes]) -> None:
        check_announced(self.proofs, status)
        if not status.period:
            return
        check_periods(stored, self.newest, self.first_names)
        for each, event in sample_of(stored):
            live = self.events.get(each.event_id)
            require(live and live.content == content_of(event), f"the sample has an old {each.event_id!r}")
        believed = sum(each.get("oracle") == "crowd" for each in self.newest.values())
        counted = status.period.proved + status.period.unproved + status.uncovered
        unchecked = status.current.get("imputed", 0) + believed
        require(counted == unchecked, f"the periods have {counted} labels, not {unchecked}")

    def check_end(self, status: Status, labels: list[str], stored: Mapping[str, bytes]) -> None:
        require(
            not (status.relabelling.running or status.relabelling.queued), f"{status.relabelling} is left"
        )
        require(not any(status.relabelling.missed.values()), f"{status.relabelling} missed labels")
        for event_id, event in self.events.items():
            require(event.has_record, f"{event_id!r} has no record of its content")
            record = self.newest[event_id]
            names = [] if record["label"] is None else names_in(key_of(record["label"]))
            require({*names} <= {*labels}, f"{record} has a label that the task has not")
            require(
                record.get("reason") != "awaiting_answer", f"{record} awaits an answer, but none is asked"
            )
            if label := self._answered_label(event_id):
                require(label in self._given[event.content].values(), f"nobody stands by {record}")
        state = b"".join(stored.values())
        for event_id in sorted(self._erased - self.events.keys()):
            require(f'"{event_id}"'.encode() not in state, f"the erased {event_id!r} is in the state")

    def _concerned(self, given: Input) -> Iterable[str]:
        if isinstance(given, Answer | Decline | Retraction):
            return [self.questions[given.query_id].event_id]
        return [given.event_id] if isinstance(given, Correction) else getattr(given, "event_ids", ())

    def _answered_label(self, event_id: str) -> str | None:
        record = self.newest.get(event_id)
        label = record["label"] if record and record["source"] == "queried" else None
        return None if label is None else self.first_key(label)

    def _enter_input(self, given: Input, effects: Effects) -> None:
        match given:
            case Answer():
                self._enter_answer(given)
            case Decline():
                self.questions[given.query_id].is_open = False
            case Retraction() if (question := self.questions[given.query_id]).is_answered:
                question.is_answered, question.label = False, None
                self._take_back(given.query_id)
            case Correction():
                is_shown = given.event_id in self.events and self.events[given.event_id].has_record
                self.enter_label(given.event_id, CORRECTION, given.label, is_binding=is_shown)
                if is_shown:
                    self._enter_correction_of_copies(given)
            case GroupDecision() if given.id not in self._decisions:
                self._decisions.add(given.id)
                # An event may have left the shelf since the person looked.
                records = (each for each in effects.labels if not isinstance(each, Erasure))
                decided = {each["id"] for each in records if each["source"] == "queried"}
                for event_id in given.event_ids:
                    is_shelved = event_id in self.newest and self.newest[event_id]["source"] == "abstained"
                    is_binding = is_shelved and event_id in decided
                    self.enter_label(event_id, given.id, given.label, is_binding=is_binding)
            case Reversal():
                self._take_back(given.decision_id)

    def _enter_correction_of_copies(self, correction: Correction) -> None:
        """It outranks what the event had from its copies, and each of those may now have its label."""
        corrected = self.events[correction.event_id]
        label = corrected.labels[CORRECTION]
        corrected.labels = {
            giver: each for giver, each in corrected.labels.items() if " of a copy" not in giver
        }
        for event in self.events.values():
            if event is not corrected and event.content == corrected.content:
                event.labels[f"{CORRECTION} of a copy to {label}"] = label

    def _enter_answer(self, answer: Answer) -> None:
        question = self.questions[answer.query_id]
        label = None if answer.label is None else self.first_key(answer.label)
        if question.is_answered and question.label == label:
            return
        self.counts["answers"] += bool(label) and not question.is_answered
        if question.label and not label:
            self._take_back(answer.query_id)
        question.is_open, question.is_answered, question.label = False, True, label
        if label:
            self._given[question.content][answer.query_id] = label
            event = self.events.get(question.event_id)
            # Another oracle's answer is only a vote.
            if event and answer.query_id in event.questions and question.oracle == self._reference:
                event.labels[answer.query_id], event.is_answered = label, True

    def _take_back(self, giver: str) -> None:
        for labels in self._given.values():
            labels.pop(giver, None)
        for event in self.events.values():
            if event.labels.pop(giver, None):
                event.is_answered = CORRECTION in event.labels
