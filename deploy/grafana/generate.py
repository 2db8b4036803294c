"""Writes the dashboards. After changing a panel, run `python -m deploy.grafana.generate`."""

import json
from pathlib import Path

from deploy.grafana import learning, operations, oracles
from deploy.grafana.layout import annotation, dashboard

FOLDER = Path(__file__).with_name("dashboards")
PAGES = {"learning": learning.ROWS, "oracles": oracles.ROWS, "operations": operations.ROWS}
MARKS = [
    annotation("Epiphanies", "Epiphany: a group was decided", "purple", "job:epical_epiphanies_total"),
    annotation("Proofs", "A proof has ended", "green", "job:epical_proofs_total"),
    annotation("Drift", "The stream has changed", "orange", "job:epical_drift_alarms_total"),
]


def files() -> dict[Path, str]:
    return {
        FOLDER / f"{name}.json": json.dumps(dashboard(name, rows, MARKS), indent=1) + "\n"
        for name, rows in PAGES.items()
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text)
