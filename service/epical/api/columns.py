"""Which columns of a table are read.

People write results back into the table that they labelled. Such a column would make every row look new to
the state, and would give the label away to the model.
"""

import logging
from contextlib import suppress
from math import isnan
from pathlib import Path

from epical.api.journal import Journal
from epical.api.rows import InputTable, plain_value
from epical.errors import EpicalError, UsageError
from epical.runtime.stored import open_stored
from epical.task.schema import Task
from epical.transport.rows import Rows
from oracle_adapters import Form
from oracle_adapters.spelling import LabelSpellings, is_blank

LABEL_COLUMNS = ("label", "labels")
_FEATURE_VALUES = (True, False, "t", "f", "y", "n")

log = logging.getLogger(__name__)


def columns_to_read(table: InputTable, task: Task, folder: Path) -> set[str]:
    """Those that the state has read of this table before, or else all that hold anything but labels."""
    settings, present = task.input, set(table.columns)
    asked_for = [*settings.text, *settings.images, *settings.show_only, *task.hidden_fields]
    asked_for += settings.fields or []
    for oracle in task.oracles:
        asked_for += oracle.fields or []
    if "id" in settings.model_fields_set:
        asked_for.append(settings.id)
    named = table.columns_under(asked_for)

    fitting = [each for each in Journal(folder).column_sets() if each <= present]
    if earlier := max(fitting, key=len, default=None) or _found_by_trial(table, task, folder):
        read, cause = earlier | named, "it was added after labelling began"
    else:
        own = table.columns_without_results
        read = (own - _columns_of_labels(table, own - named - {settings.id}, task.form)) | named
        read, cause = read if read - {settings.id} else present, "it holds labels"
    for column in sorted(table.columns_without_results - read - set(settings.ignore)):
        if not all(map(_is_empty, table.values(column))):
            log.warning("The model does not learn from the column %r, since %s.", column, cause)
    return read


def _found_by_trial(table: InputTable, task: Task, folder: Path) -> set[str] | None:
    """For a state whose journal does not list these columns. New columns come last in a table."""
    with suppress(EpicalError), open_stored(task, folder) as stored:
        for count in range(len(table.columns), 0, -1) if stored.unopened_state else ():
            columns = set(table.columns[:count])
            with suppress(UsageError):
                stored.require_input(Rows(table.messages(columns)))
                return columns
        return None
    # Nothing is committed, but a first step may have been answered in part.
    return set(table.columns) if Journal(folder).answers() else None


def _columns_of_labels(table: InputTable, candidates: set[str], form: Form) -> set[str]:
    """Features may be on the labels' scale, as from low to high. Results have their name, or stand last."""
    found = {column for column in candidates if _holds_only_labels(table, column, form)}
    empty = {column for column in found if all(map(_is_empty, table.values(column)))}
    others = {column for column in found - empty if column.casefold() not in LABEL_COLUMNS}
    return found if others == set(table.columns[-1:]) else found - others


def _holds_only_labels(table: InputTable, column: str, form: Form) -> bool:
    """An empty column counts, as it may be waiting for them.

    Labels such as 1 or yes are also the values of many a feature, so with those the column's name must agree.
    """
    if column.casefold() in LABEL_COLUMNS:
        cells = table.values(column)
        return all(_is_empty(each) or form.parse(plain_value(each)) is not None for each in cells)
    labels = [label for question in form.questions for label in question.labels]
    spellings = [LabelSpellings(question.labels) for question in form.questions]
    flags = {each.find(value) for each in spellings for value in _FEATURE_VALUES}
    words = {label for label in labels if any(map(str.isalpha, label))} - flags
    return all((isinstance(each, str) and each in words) or _is_empty(each) for each in table.values(column))


def _is_empty(value: object) -> bool:
    if value is None or (type(value) is float and isnan(value)):
        return True
    return is_blank(value if type(value) is str else plain_value(value))
