"""A file whose last question has been answered, while events are on the shelf."""

import os
import pty
import signal
import subprocess
from contextlib import contextmanager, suppress

import httpx
import pytest

from tests.support.commands import EPICAL, epical, eventually, records_of
from tests.support.labelling import PageService

pytestmark = pytest.mark.slow


@contextmanager
def on_a_terminal(*arguments):
    screen, terminal = pty.openpty()
    process = subprocess.Popen([EPICAL, *arguments], stdout=terminal, stderr=terminal)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        os.close(screen)
        os.close(terminal)


def until_it_answers(call):
    def attempt():
        with suppress(httpx.HTTPError):
            return call()

    return eventually(attempt)


def test_the_page_stays_open_for_the_shelf_and_opens_again_later(tmp_path):
    service = PageService(tmp_path)
    (tmp_path / "events.jsonl").write_text('{"id": "voucher", "text": "my gift voucher"}\n')
    where = "--task", service.task_file, "--state", tmp_path / "state"
    client = service.hire("lead", decides=True)
    with on_a_terminal("label", tmp_path / "events.jsonl", *where) as process:
        until_it_answers(lambda: client.get("/session").raise_for_status())
        client.abstain(1)
        assert client.call("groups")["size"] == 1
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0

    decision = {"id": "d", "event_ids": ["voucher"], "label": "money", "reason": "Vouchers are money."}
    with on_a_terminal("label", tmp_path / "events.jsonl", *where) as process:
        until_it_answers(lambda: client.post("/decisions", json=decision).raise_for_status())
        assert process.wait(60) == 0
    assert [record["label"] for record in records_of(epical("export", *where).stdout)] == ["money"]
