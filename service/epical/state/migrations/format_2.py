"""From format 2 to format 3.

The remembered ids become the event table. Answers gain their origin, and the believed labels in force are
counted. Finished proofs stay as they are, but have no rows in reserve. Every other change is a new field with
a default.
"""

from typing import Any

import orjson

from epical.compact_json import pack
from epical.state.migrations import format_2_control
from epical.state.migrations.format_1_position import converted_position
from epical.state.migrations.format_2_ids import OldCase, OldIds
from epical.task.schema import Task

Json = dict[str, Any]


def migrate(values: dict[str, bytes], task: Task) -> dict[str, bytes]:
    """In place, and a record at a time, as there may be millions."""
    if "core/counts" not in values:  # a scorer's state
        return values | OldIds(values, [], {}, has_pooled_votes=False).event_table(None)
    values |= converted_position(values, task)
    trusted, corrections = _convert_answers(values)
    cases, answered_bytes = _convert_cases(values)
    counts, evidence, pool = (orjson.loads(values[f"core/{name}"]) for name in ("counts", "evidence", "pool"))
    in_pools = evidence.pop("pooled_believed") + pool.pop("believed") * (pool["phase"] == "publishing")
    ids = OldIds(values, cases, trusted, has_pooled_votes=in_pools > 0)
    counts["believed"] = ids.count_believed()
    if counts["evictions"].get("remembered_ids"):  # a pool's votes have no case, so they may have no row
        counts["believed"] = max(counts["believed"], in_pools)
    counts["answered_bytes"] = answered_bytes
    values |= _convert_pool(pool, values)
    evidence["has_unprovable"] = pool["phase"] == "closed" and pool["obstacle"] is not None
    # What each correction replaced was not kept. None is to cost a finished proof its verdict.
    evidence["overturned"] = corrections
    format_2_control.convert(evidence, scoring := orjson.loads(values["core/scoring"]))
    unchecked = counts["current"].get("imputed", 0) + counts["believed"]
    # The answers of a former reference were in no account, and were not counted as uncovered either.
    in_no_account = unchecked - _accounted_for(evidence, scoring, pool, cases, trusted)
    counts["era"], counts["uncovered"] = 1, min(max(evidence["uncovered"], in_no_account), unchecked)
    counts["covered_era"] = counts["era"]
    counts["uncovered_believed"] = max(0, in_no_account - evidence.pop("uncovered"))
    covered = unchecked - counts["uncovered"] if counts["uncovered"] else None
    values |= ids.event_table(covered)
    (agenda := orjson.loads(values["core/agenda"])).pop("covered_serial", None)
    agenda["rechecking"] = agenda.pop("doubt", None)
    core = {"agenda": agenda, "counts": counts, "evidence": evidence, "pool": pool, "reserve": None}
    core |= {"scoring": scoring, "periods": {"random": scoring["random"] | {"stream": 5, "drawn": 0}}}
    values |= {f"core/{name}": pack(part) for name, part in core.items()}
    return values


def _convert_answers(values: dict[str, bytes]) -> tuple[dict[int, bool], int]:
    """Return by case whether its answer in force is trusted, and the number of corrections."""
    trusted, corrections = {}, 0
    for key in [key for key in values if key.startswith("answer/")]:
        answer = _answer(orjson.loads(values[key]))
        values[key] = pack(answer)
        corrections += answer["origin"] == "correction"
        if not answer["retracted"]:
            trusted[answer["case"]] = answer["trusted"]
    return trusted, corrections


def _convert_cases(values: dict[str, bytes]) -> tuple[list[OldCase], int]:
    """Return what the event table needs of them, and the bytes of the answered events."""
    cases, answered_bytes = [], 0
    for key in [key for key in values if key.startswith("case/")]:
        line, _, payload = values[key].partition(b"\n")
        header = orjson.loads(line)
        own = header | {"audits": len(header["audits"]), "has_votes": bool(header.get("votes"))}
        cases.append(OldCase._make(map(own.__getitem__, OldCase._fields)))
        del header["reached_oracle"]
        values[key] = pack(header) + b"\n" + payload
        answered_bytes += len(payload) * (header["stage"] == "answered")
    return cases, answered_bytes


def _accounted_for(
    evidence: Json, scoring: Json, pool: Json, cases: list[OldCase], trusted: dict[int, bool]
) -> int:
    """The unchecked labels that an account holds, or will hold once an audit or the open pool has ended."""
    accounts = [evidence[name]["lifetime"] for name in ("imputed", "delegated")]
    accounts += [evidence["pooled"], evidence["revised"]]
    count = sum(sum(each["unaudited"]) for each in accounts) + sum(scoring["tally"]["imputed"])
    for case in cases:
        if not trusted.get(case.number, True):
            count += case.audits or (pool["phase"] != "closed" and case.has_votes)
    return int(count + sum(pool["covered"]) * (pool["phase"] == "publishing"))


def _convert_pool(pool: Json, values: dict[str, bytes]) -> dict[str, bytes]:
    """A row whose vote was believed had a place of its own. It joins the rest, under the same proof."""
    del pool["doubted"]
    for question in pool["proof"]:
        del question["bin"]
    return {key: values[key].replace(b"\1", b"\0") for key in values if key.startswith("pool/places.")}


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
