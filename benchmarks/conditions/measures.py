"""A run's figures, from what a user sees of it, which is label records and reports, and from the truth."""

from collections import Counter
from collections.abc import Collection
from typing import Any, NamedTuple

from benchmarks.conditions.trial import FIRST_ORACLE, REFERENCE, Trial
from benchmarks.conditions.truth import error, flat_names

Record = Report = Figures = dict[str, Any]

FORECAST_PERCENTS = (25, 50, 75)
_ROUNDING = 1e-9


class _Look(NamedTuple):
    answers: int
    forecast: int | None
    is_confirmed: bool
    span: list[int] | None = None


class Observer:
    """A label is *unchecked* if it is imputed, or another oracle than the reference gave it."""

    def __init__(self, trial: Trial):
        self._trial = trial
        self._truth = {row["id"]: row["truth"] for row in trial.rows}
        self._newest: dict[str, Record] = {}
        self._first_imputed: dict[str, Record] = {}
        self._records = self._unchecked = self._wrong = 0
        self._report: Report = {}
        self._looks: list[_Look] = []
        self._always_held = True

    @property
    def progress(self) -> tuple[int, int, int]:
        return self._report["events"], self._looks[-1].answers, self._records

    def read_record(self, record: Record) -> None:
        for each, sign in ((self._newest.get(record["id"]), -1), (record, 1)):
            if each and _is_unchecked(each):
                self._unchecked += sign
                self._wrong += sign * self._wrongness(each)
        self._newest[record["id"]] = record
        self._records += 1
        if record["source"] == "imputed":
            self._first_imputed.setdefault(record["id"], record)

    def read_report(self, report: Report) -> None:
        """It must speak of the records that have been read so far."""
        self._report = report
        self._always_held &= self._bound_holds
        is_confirmed = report["target_verdict"] == "confirmed"
        forecast, span = report["answers_to_confirm"], (report["pool"] or {}).get("answers_range")
        self._looks.append(_Look(_answers(report, REFERENCE), forecast, is_confirmed, span))

    def figures(self) -> Figures:
        """A figure that does not apply is None."""
        report, records, rows = self._report, self._newest.values(), len(self._truth)
        guesses = [record for record in records if record["source"] == "provisional"]
        labelled = [record for record in records if record["source"] in ("imputed", "queried")]
        first, pool = self._first_imputed.values(), report["pool"] or {}
        revised = sum(record["label"] != self._newest[record["id"]]["label"] for record in first)
        return {
            "answers": self._looks[-1].answers,
            "votes": _answers(report, FIRST_ORACLE) if self._trial.first_oracle else None,
            "unchecked": self._unchecked / rows,
            "unsettled": 1 - len(labelled) / rows,
            "lost": rows - len(records),
            "error": self._wrong / self._unchecked if self._unchecked else None,
            "first_error": self._error(first),
            "revised": revised / len(first) if first else None,
            "table_error": self._error(labelled),
            "lowest_recall": self._lowest_recall(),
            "kept": self._keeps_target(len(labelled)),
            "verdict": report["target_verdict"],
            "obstacle": pool.get("obstacle"),
            "bound": report["error_bound"],
            "bound_held": self._bound_holds,
            "proofs": len(report["proofs"]) or None,
            "proof_audits": sum(each["audits"] for each in report["proofs"]) or None,
            "mends": sum(each["mends"] for each in report["proofs"]),
            "always_held": self._always_held,
            "guess_error": self._error(guesses),
            **(self._estimates(pool, guesses) if guesses and pool.get("error_range") else {}),
            "slip_rate": report.get("slips", {}).get("rate") or None,
            "answer_error": self._error([each for each in labelled if each.get("oracle") == REFERENCE]),
            **self._forecasts(),
        }

    @property
    def _bound_holds(self) -> bool:
        return self._wrong <= self._report["error_bound"] * self._unchecked + _ROUNDING

    def _wrongness(self, record: Record) -> float:
        """From 0 to 1."""
        return error(record["label"], self._truth[record["id"]])

    def _error(self, records: Collection[Record]) -> float | None:
        return sum(map(self._wrongness, records)) / len(records) if records else None

    def _estimates(self, pool: Report, guesses: Collection[Record]) -> Figures:
        low, high = pool["error_range"]
        is_held = low <= (self._error(guesses) or 0) <= high
        return {"guess_estimate": pool["expected_error"], "guess_width": high - low, "guess_held": is_held}

    def _keeps_target(self, labelled: int) -> bool:
        wholes = {"target_error": self._unchecked, "overall_error": labelled}
        learner = self._trial.learner
        return all(self._wrong <= learner[key] * wholes[key] + _ROUNDING for key in wholes.keys() & learner)

    def _lowest_recall(self) -> float:
        found, due = Counter[str](), Counter[str]()
        for event_id, truth in self._truth.items():
            due.update(names := flat_names(truth))
            if (label := self._newest.get(event_id, {}).get("label")) is not None:
                found.update(names & flat_names(label))
        return min(found[name] / count for name, count in due.items())

    def _forecasts(self) -> Figures:
        """The forecast over the answers that it truly took from there, if the target came to be confirmed."""
        end = next((place for place, look in enumerate(self._looks) if look.is_confirmed), None)
        if end is None:
            return {}
        total, figures = self._looks[end].answers, Figures()
        looks = [look for look in self._looks[:end] if look.answers < total]
        for percent in FORECAST_PERCENTS:
            passed = [look for look in looks if 100 * look.answers <= percent * total]
            if passed and passed[-1].forecast is not None:
                figures[f"forecast_{percent}"] = passed[-1].forecast / (total - passed[-1].answers)
        if held := [look.span[0] <= total - look.answers <= look.span[1] for look in looks if look.span]:
            figures["forecast_held"] = sum(held) / len(held)
        left = (total - look.answers for look in looks if look.forecast == 0)
        return figures | {"left_at_zero": max(left, default=0)}


def _is_unchecked(record: Record) -> bool:
    return record["source"] == "imputed" or record.get("oracle") == FIRST_ORACLE


def _answers(report: Report, oracle: str) -> int:
    """An abstention takes as long as a label."""
    return report["oracles"][oracle]["answers"] + report["oracles"][oracle]["abstentions"]
