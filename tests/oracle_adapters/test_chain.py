"""A model, a crowd and an expert behind the real command and its page."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import httpx
import pytest

from tests.support.commands import epical, records_of
from tests.support.fake_llm import FakeLlm
from tests.support.servers import free_port
from tests.support.tickets import write_task

TASK = """
name = "money"
labels = ["money", "other"]
web = {{port = {port}}}

[[oracles]]
kind = "llm"
base_url = "{url}"
model = "tiny"
fields = ["text", "truth"]

[[oracles]]
kind = "crowd"
invitations_file = "invitations"
max_votes = 2
vote_cost = 0.25

[[oracles]]
kind = "simulated"
name = "expert"
truth = "expert"
"""
INVITATIONS = ("first-secret-invitation", "second-secret-invitation")
EVENTS = [
    {"id": "easy", "text": "my fee", "truth": "money", "expert": "money"},
    {"id": "harder", "text": "the rain", "truth": None, "crowd": "other", "expert": "other"},
    {"id": "hardest", "text": "my points", "truth": None, "crowd": None, "expert": "money"},
]
STDIN = "\n".join(map(json.dumps, EVENTS)).encode()


def work(page, invitation):
    joined = page.post("/join/crowd", json={"params": {"invitation": invitation}}).raise_for_status()
    headers = {"Authorization": f"Bearer {joined.json()['token']}"}
    leased = page.post("/oracles/crowd/lease", json={"count": 3}, headers=headers).raise_for_status()
    for item in leased.json()["items"]:
        vote = {"item_id": item["id"], "label": item["fields"].get("crowd")}
        page.post("/oracles/crowd/answer", json=vote, headers=headers).raise_for_status()


def test_what_one_cannot_answer_goes_to_the_next(tmp_path):
    port = free_port()
    (tmp_path / "invitations").write_text("\n".join(INVITATIONS))
    arguments = (
        "--task",
        tmp_path / "task.toml",
        "--state",
        tmp_path / "state",
        "--report",
        tmp_path / "report",
    )
    with FakeLlm() as model, ThreadPoolExecutor(1) as thread:
        model.fail_once("POST", "/completions", 500, {"error": "key secret-key broke me"})
        (tmp_path / "task.toml").write_text(
            TASK.format(port=port, url=model.url) + "\n[learner]\npassive = true"
        )
        environment = {"EPICAL_ORACLES__0__TOKEN": "secret-key"}
        run = thread.submit(epical, "label", "-", *arguments, stdin=STDIN, environment=environment)
        page = httpx.Client(base_url=f"http://127.0.0.1:{port}/api")
        while not wait([run], timeout=0.5).done:
            with suppress(httpx.HTTPError):  # The page is up for only part of the run.
                for invitation in INVITATIONS:
                    work(page, invitation)
    answers = [record for record in records_of(run.result().stdout) if record["source"] == "queried"]
    first = {record["id"]: (record["oracle"], record["label"]) for record in reversed(answers)}
    assert first == {"easy": ("llm", "money"), "harder": ("crowd", "other"), "hardest": ("expert", "money")}
    assert json.loads((tmp_path / "report").read_text())["b_t"] == 0
    assert all(fields.keys() == {"text", "truth"} for fields in model.asked)
    assert "HTTP 500" in run.result().stderr
    assert "secret-" not in run.result().stderr


def test_a_spent_budget_passes_queries_on_and_says_so_once(tmp_path):
    with FakeLlm() as model:
        (tmp_path / "task.toml").write_text(f"""
            name = "money"
            labels = ["money", "other"]
            oracles = [
                {{kind = "llm", base_url = "{model.url}", model = "tiny", input_price = 1, max_cost = 0}},
                {{kind = "simulated", truth = "expert"}},
            ]
        """)
        run = epical(
            "label", "-", "--task", tmp_path / "task.toml", "--state", tmp_path / "state", stdin=STDIN
        )
    assert [record["oracle"] for record in records_of(run.stdout) if "oracle" in record] == ["simulated"] * 3
    assert (run.stderr.count("max_cost is spent"), model.requests) == (1, [])


@pytest.mark.parametrize(
    ("oracle", "cause"),
    [
        ('kind = "human"', "asks people"),
        ('kind = "label_studio"\nurl = "URL"\ntoken = "key"', "asks people"),
        ('kind = "llm"\nbase_url = "URL"\nmodel = "tiny"\ninput_price = 1\nmax_cost = 5', "has a max_cost"),
    ],
)
def test_label_needs_a_place_for_peoples_answers_and_for_what_was_spent(tmp_path, oracle, cause):
    with FakeLlm() as server:
        task_file = write_task(tmp_path, oracle=oracle.replace("URL", server.url))
        run = epical("label", "-", "--task", task_file, stdin=STDIN, status=2)
    assert f"{cause}, so add --state" in run.stderr
    assert server.requests == []
