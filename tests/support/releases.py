"""Earlier releases, and the state that they wrote. Each tests/state/format_N/README.md describes that."""

import gzip
import re
import subprocess
from collections import Counter, namedtuple
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import orjson
import pytest

from epical.demo.tickets import AMBIGUOUS_GROUP
from tests.support.commands import eventually, records_of, write_program
from tests.support.labelling import Client
from tests.support.manual import ROOT

FIXTURES = Path(__file__).parents[1] / "state"
FIRST_RELEASE = "1bc6629"
FEW_CACHED_ANSWERS = """
from epical.engine.queries import casebook
casebook._cache_size = lambda _: 50
"""
"""A prelude for `write_program`, with which a small fixture's answers leave memory as a long stream's do."""

Dealt = namedtuple("Dealt", "oracle event_id item_id")


def unpack(name, folder):
    """A fixture, such as "format_1/files". Return what its own release read from it."""
    for packed in (FIXTURES / name).rglob("*.gz"):
        path = folder / packed.relative_to(FIXTURES / name).with_suffix("")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.decompress(packed.read_bytes()))
    return orjson.loads((folder / "expected.json").read_bytes())


def check_out_first_release(folder):
    """Return its `epical`, which runs on this environment's libraries."""
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE, "service", "oracle_adapters", "docs/tutorial.md"],
        cwd=ROOT,
        capture_output=True,
    )
    if archive.returncode:
        pytest.skip(f"needs commit {FIRST_RELEASE}, which this clone lacks")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return write_program(folder / "epical", package="service")


class OldTeam:
    """A fixture's labellers and invited workers, who give the generator's truth on the page."""

    def __init__(self, folder, read_log):
        url = eventually(lambda: re.search(r"Labelling page: (\S+)/", read_log()))[1]
        tokens = orjson.loads((folder / "tokens.json").read_bytes())
        self.lead, self.helpdesk = Client(url, tokens["lead"]), Client(url, tokens["helpdesk"])
        eventually(lambda: self.lead.get("overview").is_success)
        self.workers = [
            Client(url, self.lead.call("join/crowd", params={"invitation": invitation})["token"])
            for invitation in (folder / "invitations.txt").read_text().split()
        ]
        self.given, self.dealt = Counter(), []
        events = records_of((folder / "events.jsonl").read_bytes())
        self._events = {
            (event["subject"], event["body"]): event for event in reversed(events)
        }  # not its copy

    def answer(self, person, oracle):
        """One screenful."""
        leased = person.post(f"oracles/{oracle}/lease", json={"count": 10}).raise_for_status()
        for item in leased.json()["items"]:
            event = self._events[item["fields"]["subject"], item["fields"]["body"]]
            label = None if event["group"] == AMBIGUOUS_GROUP else event["truth"]
            answer = {"item_id": item["id"], "label": label}
            self.dealt.append(Dealt(oracle, event["id"], item["id"].rpartition(".")[0]))
            reply = person.post(f"oracles/{oracle}/answer", json=answer)
            if reply.status_code != httpx.codes.CONFLICT:  # withdrawn meanwhile
                reply.raise_for_status()
                self.given[oracle] += 1

    def answer_round(self):
        for worker in self.workers:
            self.answer(worker, "crowd")
        self.answer(self.helpdesk, "human")


@contextmanager
def labelled_by_old_team(folder, *arguments):
    """The team answers once the block ends, and until the command does. Its records go to records.jsonl."""
    log = folder / "log"
    with (
        log.open("wb") as errors,
        (folder / "records.jsonl").open("wb") as records,
        subprocess.Popen(arguments, cwd=folder, stdout=records, stderr=errors) as run,
    ):
        try:
            yield (team := OldTeam(folder, log.read_text))
            with suppress(httpx.HTTPError):  # the page ends with the last answer
                eventually(team.answer_round, 600)
            run.wait(300)
        finally:
            run.kill()
    assert run.returncode == 0, log.read_text()
