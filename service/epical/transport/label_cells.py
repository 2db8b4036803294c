"""A label as the cells of a table, of which each question has one."""

from typing import Any

from oracle_adapters import Form


def label_columns(form: Form) -> list[str]:
    return [f"label_{each.name}" if each.name else "label" for each in form.questions]


def choices_in(label: Any, form: Form) -> list[Any]:
    if not form.has_named_questions:
        return [label]
    return [label.get(each.name) if isinstance(label, dict) else None for each in form.questions]


def joined(cell: Any) -> Any:
    """For a format that has no lists."""
    return Form.as_text(cell) or None if isinstance(cell, list) else cell
