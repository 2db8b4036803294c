"""What a run's task asks for. Its subject is one label, one of its tags, or the first of two questions."""

from dataclasses import dataclass
from typing import Any, Literal

from benchmarks.simulated_faults.ledger import Row
from oracle_adapters import Label

_STYLES = ["terse", "wordy"]


@dataclass(frozen=True, slots=True)
class Asking:
    kind: Literal["one label", "tags", "questions"]

    def flat(self, subject: str) -> str:
        return f"subject/{subject}" if self.kind == "questions" else subject

    def flat_names(self, subjects: list[str]) -> list[str]:
        styles = {"tags": _STYLES, "questions": [f"style/{each}" for each in _STYLES]}
        return [*map(self.flat, subjects), *styles.get(self.kind, ())]

    def task_keys(self, subjects: list[str]) -> dict[str, Any]:
        if self.kind != "questions":
            return {"labels": self.flat_names(subjects), "multiple": self.kind == "tags"}
        style = {"name": "style", "labels": _STYLES, "multiple": True}
        return {"labels": [], "questions": [{"name": "subject", "labels": subjects}, style]}

    def label(self, subject: str, row: Row | None = None) -> Label:
        """The tags for style go by one word of the text. Some events have no tag at all."""
        styles = _STYLES[:1] if row and "word1 " in row.get("text", "") else []
        if self.kind == "tags":
            return sorted([subject] * (subject.lower() != "other") + styles)
        return subject if self.kind == "one label" else {"subject": subject, "style": styles}
