"""Error control, from format 2 to format 3. It keeps its counts and its threshold, so imputing goes on."""

from typing import Any

from epical.control.policy import ASK_ALL

Json = dict[str, Any]

_STAKES = 56


def convert(evidence: Json, scoring: Json) -> None:
    """Answers about novel events were not counted apart, so the next surge is asked about anew."""
    threshold = evidence.pop("threshold")
    if "events" in (old := evidence["control"]):  # after format 1, error control starts over
        evidence["control"] = {
            "risk": _risk(old),
            "noise": _noise(**old["noise"]),
            "novel_threshold": ASK_ALL,
            "draw_chance": 0.0,
            "oracle_audits": old["oracle_audits_since_alarm"],
            "threshold": ASK_ALL if threshold is None else threshold,
            **{name: old[name] for name in ("runs", "cusum", "alarms", "recovering", "asked_share")},
        }
    evidence.pop("halving_target", None)
    for accounts in (evidence["imputed"], evidence["delegated"]):
        for account in (accounts["lifetime"], *accounts["pages"]):
            _add_stakes(account)
    for account in (evidence["pooled"], evidence["revised"]):
        _add_stakes(account)
    evidence["novelty"].pop("allowance", None)
    scoring["policy"].pop("asks_in_surge", None)
    for sought in evidence["search"]["labels"].values():
        sought["likely_misses"] = sought["allowed_misses"] / max(1e-9, 1 - sought.pop("threat"))


def _add_stakes(account: Json) -> None:
    """A bet at a lower stake is a root of the lowest so far, which is fair or worse for the gambler."""
    shares = [0.75**step for step in range(1, 1 + _STAKES - len(account["losses"]))]
    account["unwatched"] += account["unwatched"][-1:] * len(shares)
    for name in ("losses", "gains"):
        account[name] += [share * account[name][-1] for share in shares]


def _noise(answers: float, contradictions: float, repeats: float, slips: float) -> Json:
    """It counted the watched answers alone, and repeated only some of their contradictions."""
    slips *= contradictions / (repeats + 1)
    counts = {"answers": answers, "watched": answers, "doubts": contradictions, "disputes": 0.0}
    return counts | {"slips": slips, "watched_slips": slips, "splits": slips, "confusions": {}}


def _risk(control: Json) -> Json:
    none_novel = [0.0] * len(control["answers"])
    return {
        "events": control["events"],
        "answers": control["answers"] + none_novel,
        "mistakes": control["mistakes"] + none_novel,
        "typical_sensitivity": control["typical_sensitivity"],
        "age": control["answers_since_alarm"],
    }
