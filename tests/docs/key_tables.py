"""The tables of docs/task-file.md, from the models. To rewrite them: python -m tests.docs.key_tables"""

import json
import re

from epical.task.keys import is_table
from epical.task.questions import QuestionSettings
from epical.task.schema import Task
from oracle_adapters import OracleSettings
from oracle_adapters.registry import settings_class
from tests.support.manual import ROOT

PAGE = ROOT / "docs/task-file.md"
_TABLE = re.compile(r"^\| Key \|.*\n(\|.*\n)*", re.MULTILINE)
_BOUNDS = {"exclusiveMinimum": ">", "minimum": "≥", "exclusiveMaximum": "<", "maximum": "≤"}
_TYPES = {"string": "text", "integer": "whole number", "number": "number", "boolean": "`true`, `false`"}


def with_current_tables(page):
    for heading, (model, left_out) in _sections().items():
        table = _TABLE.search(page, page.index(f"# {heading}\n"))
        page = page[: table.start()] + _table(model, left_out) + page[table.end() :]
    return page


def _sections():
    """For each heading, its model and the keys that are described elsewhere."""
    tables = {key: field.annotation for key, field in Task.model_fields.items() if is_table(field.annotation)}
    return {
        "At the top": (Task, [*tables, "oracles", "questions"]),
        "`[[questions]]`": (QuestionSettings, []),
        **{f"`[{key}]`": (model, []) for key, model in tables.items()},
        '`kind = "human"`': (settings_class("human"), OracleSettings.model_fields),
    }


def _table(model, left_out):
    schemas = model.model_json_schema()["properties"]
    return "| Key | Value | Default | Meaning |\n|---|---|---|---|\n" + "".join(
        f"| `{key}` | {_value(schemas[key])} | {_default(field)} | {field.description} |\n"
        for key, field in model.model_fields.items()
        if key not in left_out
    )


def _default(field):
    if field.is_required():
        return "required"
    return "" if field.default is None else f"`{json.dumps(field.default)}`"


def _value(schema):
    match schema:
        case {"anyOf": [optional, {"type": "null"}]}:
            return _value(optional)
        case {"anyOf": choices}:
            return " or ".join(map(_value, choices))
        case {"format": "date-time"}:
            return "a time"
        case {"enum": choices}:
            return ", ".join(f'`"{choice}"`' for choice in choices)
        case {"const": choice}:
            return f'`"{choice}"`'
        case {"format": "path"}:
            return "path"
        case {"type": "array", "items": item}:
            return f"list of {_value(item)}"
        case {"type": "object", "additionalProperties": entry}:
            return f"table, each a {_value(entry)}"
    bounds = (f"{sign} {schema[bound]:,}" for bound, sign in _BOUNDS.items() if bound in schema)
    return f"{_TYPES[schema['type']]} {', '.join(bounds)}".strip()


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text()))
