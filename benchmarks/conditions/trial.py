"""All that one run is given: the rows, the task, and who answers."""

from dataclasses import dataclass, field
from typing import Any

from benchmarks.conditions.truth import task_keys
from benchmarks.data_sets import Row

REFERENCE, FIRST_ORACLE = "expert", "model"
UNSEEN_FIELDS = ("truth", "group", "vote", "sureness")
"""Only the oracles know these."""


@dataclass(frozen=True)
class Trial:
    rows: list[Row]
    """In the order of the file. Each has an `id` and a `truth`."""
    labels: list[str]
    learner: dict[str, Any]
    seed: int
    in_order: bool
    reference: dict[str, Any] = field(default_factory=lambda: {"kind": "simulated"})
    first_oracle: dict[str, Any] | None = None
    known: list[Row] = field(default_factory=list)
    """Old labels, in `label`."""
    budget: int | None = None
    """In queries."""
    team_slips: float = 0.0
    burst_after: int | None = None
    """In order: so many events come at the usual pace, and then all the others at once."""

    @property
    def task(self) -> dict[str, Any]:
        """As a task file has it."""
        chain = {FIRST_ORACLE: self.first_oracle, REFERENCE: self.reference}
        ignored = [name for name in UNSEEN_FIELDS if name in self.rows[0]]
        return {
            "name": "conditions",
            **task_keys(self.labels, self.rows[0]["truth"]),
            "input": {"text": ["text"] if "text" in self.rows[0] else [], "ignore": ignored},
            "learner": self.learner,
            "budget": {"share": min(1, self.budget / len(self.rows))} if self.budget else {},
            "oracles": [{"name": name, **table} for name, table in chain.items() if table],
        }
