"""What a row says about its label: in a plain field, or as Label Studio, Prodigy and Epical export it."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import orjson

from epical.events.table import OWN_PREFIX
from oracle_adapters.field_paths import find
from oracle_adapters.questions import as_object

DEFAULT_FIELD = "label"

_OWN_LABEL, _OWN_SOURCE = f"{OWN_PREFIX}label", f"{OWN_PREFIX}source"
_ANSWER_KEYS = frozenset({"id", "label", "oracle", "by", "answered_at", "event"})
_RECORD_KEYS = frozenset({"id", "source", "revision", "model_version"})
_FLAT_STUDIO_KEYS = ("annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")
_PRODIGY_KEYS = (
    *("answer", "accept", "label", "options", "config", "score", "priority", "spans", "tokens", "flagged"),
    *("versions", "sessions", "default", "view_id"),
)

Row = dict[str, Any]


class Annotation(NamedTuple):
    field: str
    """Where the label is."""
    votes: Sequence[Sequence[Any]] = ()
    """For each annotator, all that they chose. Some of that may answer other questions."""
    rejected: Sequence[Any] = ()
    bookkeeping: Sequence[str] = ()
    """The members that are the tool's own."""
    body: str = ""
    """The member that holds the event, if the row only wraps it."""
    id: str | None = None
    """Set for Epical's own records, in which a later one replaces an earlier one."""
    subject: Hashable = None
    """Rows that share it are opinions on one event."""
    tool: str = ""
    oracle: Any = None
    """Which of Epical's gave the label."""
    is_verdict: bool = False
    """It accepts or rejects one label, and says nothing of the others."""
    has_several: bool = False
    """Whether somebody chose several answers to one question."""


def annotation(row: Row, field: str = DEFAULT_FIELD, question: str = "") -> Annotation:
    """A `field` that the row's tool does not write is read as it stands. `question` names one of several."""
    for read in (_own_record, _own_table, _label_studio, _flat_label_studio, _prodigy):
        if found := read(row, field, question):
            return found
    field, value = _answer(row, field, question)
    return Annotation(field, [[value]])


def columns_for(field: str, question: str) -> list[str]:
    """Where a table may have the answer to one of several questions."""
    return [f"{field}_{question}", f"{field}.{question}", *[question] * (field == DEFAULT_FIELD)]


def _answer(row: Row, field: str, question: str) -> tuple[str, Any]:
    """Where it is, and its value."""
    whole = find(row, field)
    if not question:
        return field, whole
    if (answers := as_object(whole)) is not None and question in answers:
        return field, answers[question]
    found = ((path, find(row, path)) for path in columns_for(field, question))
    return next((each for each in found if each[1] is not None), (field, None))


def unwrapped(row: Row, body: str) -> Row:
    """A table holds the event as JSON in one cell."""
    event = row.get(body)
    if isinstance(event, str):
        with suppress(orjson.JSONDecodeError):
            event = orjson.loads(event)
    return event if isinstance(event, dict) else {}


def _own_record(row: Row, field: str, question: str) -> Annotation | None:
    """An exported answer, or a label record. The model's labels are nobody's answers."""
    is_answer = row.keys() >= _ANSWER_KEYS
    if not (is_answer or row.keys() >= _RECORD_KEYS):
        return None
    is_guess = not is_answer and field == DEFAULT_FIELD and row["source"] != "queried"
    bookkeeping = [name for name in row if name not in ("id", "event")]
    value, name = _answer(row, field, question)[1], str(row["id"])
    votes = [] if is_guess or (value is None and is_answer) else [[value]]
    return Annotation(field, votes, (), bookkeeping, "event", name, name, "Epical", row.get("oracle"))


def _own_table(row: Row, field: str, question: str) -> Annotation | None:
    if _OWN_SOURCE not in row or not (field == _OWN_LABEL or (field == DEFAULT_FIELD and field not in row)):
        return None
    column = f"{_OWN_LABEL}_{question}" if question else _OWN_LABEL
    return Annotation(column, [[row.get(column)]] * (row[_OWN_SOURCE] == "queried"), tool="Epical")


def _label_studio(row: Row, field: str, question: str) -> Annotation | None:
    """Its JSON export. `field` may name one of the project's controls. Ground truth outranks the rest."""
    given = row.get("annotations", row.get("predictions") and [])
    if not (isinstance(row.get("data"), dict) and isinstance(given, list)):
        return None
    bookkeeping = [name for name in row if name not in ("id", "data")]
    if field not in (DEFAULT_FIELD, "annotations") and not field.startswith("annotations."):
        for holder in (row, row["data"]):
            if (value := _answer(holder, field, question)[1]) is not None:
                return Annotation(field, [[value]], (), bookkeeping, "data", tool="Label Studio")
    done = [each for each in _objects(given) if not (each.get("was_cancelled") or each.get("skipped"))]
    done = [each for each in done if each.get("ground_truth")] or done
    controls = [_choices(_objects(each.get("result")), question or field) for each in done]
    votes = [list(chain.from_iterable(each)) for each in controls]
    found = Annotation("annotations", votes, (), bookkeeping, "data", tool="Label Studio")
    return found._replace(has_several=any(len(chosen) > 1 for each in controls for chosen in each))


def _choices(results: list[Row], control: str) -> list[list[Any]]:
    """For each control."""
    named = [each for each in results if each.get("from_name") == control]
    if named or control == DEFAULT_FIELD or control.startswith("annotations"):
        values = _objects([each.get("value") for each in named or results])
        chosen = [_list(value.get(key)) for value in values for key in ("choices", "taxonomy")]
        return [[each[-1] if isinstance(each, list) and each else each for each in own] for own in chosen]
    return []


def _flat_label_studio(row: Row, field: str, question: str) -> Annotation | None:
    """Its CSV and JSON-MIN exports have a row for each annotation."""
    if not ("annotation_id" in row and "annotator" in row):
        return None
    bookkeeping = [name for name in _FLAT_STUDIO_KEYS if name in row]
    subject = None if row.get("id") is None else str(row["id"])
    field, value = _answer(row, field, question)
    return Annotation(field, [[value]], (), bookkeeping, subject=subject, tool="Label Studio")


def _prodigy(row: Row, field: str, question: str) -> Annotation | None:
    """`answer` is the verdict on the `label` that was offered, or on the options that `accept` lists."""
    answer = row.get("answer")
    if answer not in ("accept", "reject", "ignore") or field == "answer" or question:
        return None
    if not (field in row or "accept" in row or "_input_hash" in row):
        return None
    bookkeeping = [name for name in row if name in _PRODIGY_KEYS or (name.startswith("_") and name != "_id")]
    subject = orjson.dumps(
        row.get("_input_hash") or [row[key] for key in row if key not in (*bookkeeping, field)]
    )
    found = Annotation(field, bookkeeping=bookkeeping, subject=subject, tool="Prodigy")
    if "accept" in row and field in (DEFAULT_FIELD, "accept"):
        # An option that is only numbered is known by its text.
        texts = {str(each.get("id")): each.get("text") for each in _objects(row.get("options"))}
        chosen = _list(row["accept"])
        chosen = [texts[str(each)] for each in chosen if type(each) is int and str(each) in texts] + chosen
        return found._replace(
            field="accept", votes=[chosen] * (answer == "accept"), has_several=len(_list(row["accept"])) > 1
        )
    found, offered = found._replace(is_verdict=True), [find(row, field)]
    return found._replace(votes=[offered] * (answer == "accept"), rejected=offered * (answer == "reject"))


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _objects(value: Any) -> list[Row]:
    return [each for each in _list(value) if isinstance(each, dict)]
