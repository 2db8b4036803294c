"""From format 2 to format 3.

Answers gain their origin, and the believed labels in force are counted. Finished proofs stay as they are, but
have no rows in reserve. Every other change is a new field with a default.
"""

from typing import Any

import orjson

from epical.compact_json import pack
from epical.state.migrations.format_1_position import converted_position
from epical.task.schema import Task

Json = dict[str, Any]


def migrate(values: dict[str, bytes], task: Task) -> dict[str, bytes]:
    if "core/counts" not in values:  # a scorer's state
        return values
    values = values | converted_position(values, task)
    answers = {key: _answer(orjson.loads(values[key])) for key in values if key.startswith("answer/")}
    counts, evidence, pool = (orjson.loads(values[f"core/{name}"]) for name in ("counts", "evidence", "pool"))
    in_pools = evidence.pop("pooled_believed") + pool.pop("believed") * (pool["phase"] == "publishing")
    counts["believed"] = in_pools + int(sum(evidence["delegated"]["lifetime"]["unaudited"]))
    evidence["has_unprovable"] = pool["phase"] == "closed" and pool["obstacle"] is not None
    # What each correction replaced was not kept. None is to cost a finished proof its verdict.
    evidence["overturned"] = sum(each["origin"] == "correction" for each in answers.values())
    core = {"counts": counts, "evidence": evidence, "pool": pool, "reserve": None}
    changed = answers | {f"core/{name}": part for name, part in core.items()}
    return values | {key: pack(record) for key, record in changed.items()}


def _answer(answer: Json) -> Json:
    """Of the answers that came from the shelf, only a decision's can be told."""
    if answer["decision_id"]:
        origin = "decision"
    elif answer["query_id"] or not answer["trusted"]:
        origin = "answer"
    elif answer["oracle"] == "warm_start":
        origin = "known"
    else:
        origin = "correction" if answer["by"] else "answer"
    return answer | {"origin": origin, "was_shelved": origin == "decision"}
