"""A cap on spending is the user's own choice, so reaching it is no failure."""

import json

from tests.support.commands import epical
from tests.support.core import requests

TASK = """
name = "capped"
labels = ["money", "other"]
input = { text = ["text"] }
learner = { model = "linear" }
oracles = [{ kind = "simulated_crowd", vote_cost = 1, max_cost = 30 }]
"""


def test_a_spent_max_cost_ends_with_status_0_and_says_how_to_go_on(tmp_path):
    (task := tmp_path / "task.toml").write_text(TASK)
    (rows := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, requests(300))))
    summary = epical("label", rows, "--task", task, status=0).stderr
    assert "provisional" in summary
    assert "If its max_cost is spent, raise that" in summary
