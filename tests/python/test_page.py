"""`"page"` as an oracle. The notebook's test has the browser."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import pytest

from epical.api.folder import lasting_folder
from epical.api.rows import InputTable
from epical.task.schema import Task
from tests.support.commands import eventually
from tests.support.formats import tickets_in_two
from tests.support.labelling import Client
from tests.support.servers import free_port

TRUTH = {row["text"]: row["truth"] for row in tickets_in_two(12)}
PROGRAM = f"""
import signal, epical
signal.signal(signal.SIGINT, signal.default_int_handler)
rows = [{{"text": text}} for text in {list(TRUTH)}]
print(epical.label(rows, labels=["money", "other"], text="text", oracle=[lambda row: "other", "page"]).labels)
"""


@contextmanager
def running(folder):
    """Yields the process, and a client with the link that it prints."""
    log, pipe = folder / "log", subprocess.PIPE
    with (
        log.open("w") as errors,
        subprocess.Popen([sys.executable, "-c", PROGRAM], stdout=pipe, stderr=errors, text=True) as run,
    ):
        try:
            link = eventually(lambda: re.search(r"(http://\S+)/#token=(\S+)\n", log.read_text()))
            with Client(link[1], link[2]) as page:
                yield run, page
        finally:
            run.kill()


def answer_one(page, answered):
    with suppress(httpx.TransportError):  # the page ends with the last answer
        for item in page.post("oracles/human/lease", json={"count": 1}).json().get("items", []):
            page.answer(item, TRUTH[text := item["fields"]["text"]])
            answered.append(text)


@pytest.mark.slow
def test_after_an_interruption_the_same_call_goes_on_though_it_names_no_state(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("EPICAL_WEB__PORT", str(free_port()))
    before, after = [], []
    with running(tmp_path) as (run, first):
        eventually(lambda: answer_one(first, before) or len(before) == 5)
        run.send_signal(signal.SIGINT)
        assert run.wait(60) == -signal.SIGINT
    with running(tmp_path) as (run, page):
        assert httpx.get(f"{page.base_url}session", headers=first.headers).is_success, "the first link works"
        eventually(lambda: answer_one(page, after) or run.poll() is not None)
        assert run.stdout.read().strip() == str(list(TRUTH.values()))
    assert set(after) == TRUTH.keys() - before
    (folder,) = (tmp_path / "epical").iterdir()
    assert (str(folder) in (tmp_path / "log").read_text(), folder.parent.stat().st_mode & 0o077) == (True, 0)


def test_another_question_with_the_same_labels_does_not_get_the_first_ones_answers(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))

    def folder(**keys):
        task = Task.model_validate({"name": "python", "oracles": [{"kind": "human"}]} | keys)
        return lasting_folder(InputTable([{"text": "Call me today"}]), task)

    labels = ["yes", "no"]
    wordings = [{}, {"question": "Spam?"}, {"guidelines": "Spam?"}, {"descriptions": {"yes": "Spam"}}]
    folders = {folder(labels=labels, **each) for each in wordings}
    folders |= {folder(questions=[{"name": "q", "labels": labels, "question": each}]) for each in "ab"}
    assert len(folders) == 6
    assert folder(labels=labels[::-1], learner={"target_error": 0.1}) == folder(labels=labels)
