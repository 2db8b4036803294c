"""How a result shows itself: in words, and as HTML for a notebook."""

from collections import Counter
from collections.abc import Sequence
from html import escape

from epical.api.html_table import html_table
from epical.api.journal import ErrorPoint
from epical.api.plot import error_plot
from epical.cli.summary import some
from epical.engine.status import LabelStatus, Status
from epical.label_space import key_of, names_in
from epical.task.schema import Task
from epical.transport.row_labels import RowLabel

_MAX_LISTED_LABELS = 30
_OBSTACLES = {
    "budget": "the budget is spent",
    "noise": "the reference contradicts itself too often",
    "abstentions": "too many of the rows drawn for the proof got no label",
    "no_answers": "the reference has stopped giving labels",
}


def verdict_in_words(status: Status, task: Task, rows: int) -> str:
    error, guesses = status.error, status.current.get("provisional", 0)
    words = f"{some(rows, 'row')} took {some(reference_answers(status), 'answer')} of the reference."
    if unknown := status.current.get("abstained", 0):
        words += f" It did not know the label of {some(unknown, 'row')}."
    if error.labels:
        words += f" Of the {error.labels:,} labels that it did not give, at most {error.bound:.1%} are wrong."
    elif not guesses:
        return words + " It gave every label itself." * (not unknown)
    if target := task.learner.target:
        cause = _OBSTACLES.get(status.pool.obstacle or "") if status.pool else None
        verdict = error.verdict if error.labels else "unproven"
        words += f" The target of {(target.of_unchecked or target.strictest) * 100:g}% is {verdict}"
        words += f": {cause}." if cause else "."
    return words + f" The model has only guesses for {guesses:,} of the rows." * bool(guesses)


def reference_answers(status: Status) -> int:
    reference = status.oracles[status.reference_oracle]
    return reference.answers + reference.abstentions


def result_as_html(records: list[RowLabel], status: Status, task: Task, errors: Sequence[ErrorPoint]) -> str:
    labels = (each["label"] for each in records if each["label"] is not None)
    counts = Counter(dict.fromkeys(status.labels, 0))
    counts.update(name for label in labels for name in names_in(key_of(label)))
    rows = [
        [name, f"{count:,}", _recall(status.labels.get(name))]
        for name, count in counts.most_common(_MAX_LISTED_LABELS)
    ]
    rows += [[f"and {len(counts) - len(rows):,} more, in the report", "", ""]] * (len(counts) > len(rows))
    target, bound = task.learner.target, status.error.bound if status.error.labels else None
    plot = error_plot(errors, reference_answers(status), target.strictest if target else None, bound)
    return (
        f"<p>{escape(verdict_in_words(status, task, len(records)))}</p>"
        '<div style="display: flex; flex-wrap: wrap; gap: 1em 3em; align-items: flex-start">'
        f"<div>{html_table(['label', 'rows', 'recall'], rows)}</div>{plot}</div>"
    )


def _recall(label: LabelStatus | None) -> str:
    if not label or label.recall is None:
        return "not known"
    return f"{label.recall:.1%} ({label.recall_low:.0%} to {label.recall_high:.0%})"
