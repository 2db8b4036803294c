"""Runs the tutorial's blocks as written, with a script in the reader's place on the labelling page."""

import csv
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import httpx
import pytest

from epical.demo.tickets import AMBIGUOUS_GROUP, tickets
from tests.docs.reading import OLLAMA, Knowing, run_with_a_person
from tests.support.commands import EPICAL, eventually
from tests.support.formats import loaded, saved
from tests.support.manual import ROOT, blocks
from tests.support.servers import free_port

pytestmark = pytest.mark.slow

PAGE = ROOT / "docs/tutorial.md"
(TASK,) = blocks(PAGE, "toml")
# The first block enters the environment, and the seventh needs Docker.
_, SAMPLE, INIT, SIMULATE, LABEL, EXPORT, _, DOCTOR, CARRY, SERVE, FEED, EXPORT_TOPIC = blocks(PAGE, "sh")
TICKETS = {ticket["id"]: ticket for ticket in islice(tickets(), 6000)}
BY_TEXT = {(ticket["subject"], ticket["body"]): ticket for ticket in TICKETS.values()}


class Reader:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {
            "PATH": f"{Path(EPICAL).parent}{os.pathsep}{os.environ['PATH']}",
            "EPICAL_MONITORING__PORT": "0",
            "EPICAL_WEB__PORT": str(free_port()),
            "EPICAL_WEB__REQUESTS_PER_SECOND": "1000",
        }

    def run(self, block):
        done = subprocess.run(**self._shell(block), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    @contextmanager
    def running(self, block):
        """Yields the process, and a client of the page whose link it prints."""
        log = self.folder / "log"
        with log.open("w") as errors, subprocess.Popen(**self._shell(f"exec {block}"), stderr=errors) as run:
            try:
                link = eventually(lambda: re.search(r"(http://\S+/)#token=(\S+)", log.read_text()))
                bearer = {"Authorization": f"Bearer {link[2]}"}
                with httpx.Client(base_url=f"{link[1]}api/", headers=bearer, timeout=60) as page:
                    yield run, page
            finally:
                run.kill()

    def rows(self, name):
        with (self.folder / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def _shell(self, block):
        return {"args": ["bash", "-eo", "pipefail", "-c", block], "cwd": self.folder, "env": self.environment}


def answer_some(page):
    """Three at a time, as the page does. Return how many."""

    def answer(item):
        ticket = BY_TEXT[item["fields"]["subject"], item["fields"]["body"]]
        label = None if ticket["group"] == AMBIGUOUS_GROUP else ticket["truth"]
        page.post("oracles/human/answer", json={"item_id": item["id"], "label": label})

    items = page.post("oracles/human/lease", json={"count": 3}).json().get("items", [])
    with ThreadPoolExecutor() as pool:
        return len(list(pool.map(answer, items)))


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """One who has come to the end of the spreadsheet's part."""
    reader = Reader(tmp_path_factory.mktemp("tutorial"))
    assert LABEL.partition(" --output")[0] in reader.run(SAMPLE + INIT), (
        "init names the command that comes next"
    )
    (reader.folder / "task.toml").write_text(TASK)
    simulated = reader.run(SIMULATE)
    assert "| imputed" in simulated
    assert re.search(r"5% +\| +a pool", simulated)
    with reader.running(LABEL) as (label, page):
        while label.poll() is None:
            with suppress(httpx.TransportError):  # the page ends with the last answer
                if answer_some(page):
                    continue
            time.sleep(0.1)
    assert label.returncode == 0, (reader.folder / "log").read_text()
    reader.run(EXPORT)
    return reader


def test_a_csv_file_comes_out_labelled(reader):
    rows = reader.rows("labels.csv")
    exported = loaded((reader.folder / "labels.xlsx").read_bytes(), "xlsx")
    assert [row["epical_source"] for row in exported] == [row["epical_source"] for row in rows]
    assert [row["id"] for row in rows] == [row["id"] for row in reader.rows("tickets.csv")]
    sources = Counter(row["epical_source"] for row in rows)
    assert 100 < sources["queried"] + sources["abstained"] < 1000, "the page says a few hundred"
    wrong = [
        row
        for row in rows
        if row["epical_source"] == "imputed" and row["epical_label"] != TICKETS[row["id"]]["truth"]
    ]
    assert len(wrong) < 0.05 * sources["imputed"]


def test_a_data_frame_comes_out_labelled_with_a_model(tmp_path):
    def truth(fields):
        return BY_TEXT[fields["subject"], fields["body"]]["truth"]

    some = [
        {key: each[key] for key in ("id", "subject", "body", "channel")} for each in islice(tickets(), 40)
    ]
    (tmp_path / "later.csv").write_bytes(saved(some, "csv"))
    with Knowing(truth) as model:
        program = "".join(blocks(PAGE, "python")).replace(OLLAMA, model.url)
        printed = run_with_a_person([sys.executable, "-c", program], tmp_path, os.environ, truth)
    assert re.fullmatch(r"40 rows took \d+ answers .*\n\['billing'\]\n", printed)
    assert [row["epical_label"] for row in Reader(tmp_path).rows("labelled.csv")] == list(map(truth, some))


@pytest.mark.kafka
def test_the_task_and_its_answers_move_to_kafka(broker, reader):
    reader.environment["EPICAL_KAFKA__BOOTSTRAP_SERVERS"] = broker.address
    reader.run(CARRY)
    reader.environment["EPICAL_NAME"] = "tutorial"
    reader.run(DOCTOR)
    with reader.running(SERVE) as (_, page):
        eventually(lambda: page.get("overview").is_success)
        reader.run(FEED)
        eventually(lambda: page.get("overview").json()["events"] == 3000)
        eventually(lambda: len(dict(broker.read("tutorial.labels"))) == 3000)
        reader.run(EXPORT_TOPIC)
    reader.run("epical export later.csv --task task.toml --output table.csv")
    reader.run("epical predict later.csv --task task.toml --output predicted.csv")
    rows = reader.rows("later-labels.csv")
    right = [row for row in rows if row["label"] == TICKETS[row["id"]]["truth"]]
    assert len(right) > 0.85 * 3000, "nobody has answered, so this comes from the earlier answers"
    for name in ("table.csv", "predicted.csv"):
        assert (
            sum(row["epical_label"] == TICKETS[row["id"]]["truth"] for row in reader.rows(name)) > 0.85 * 3000
        )
