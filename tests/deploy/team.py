"""A team's own task in the stack, the manual's commands for it, and people who label through takeovers."""

import json
import re
import shlex
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import httpx
from playwright.sync_api import Error as BrowserError

from tests.deploy.compose import REPOSITORY
from tests.support.commands import eventually, records_of, write_program
from tests.support.manual import FENCED

RELEASED = "edcc9a7"
TASK = """
name = "team"
labels = ["money", "other"]
input.text = ["text"]
learner.passive = true
budget.max_open_queries = 10000
kafka.partitions = 2
web.labellers_file = "labellers.json"

[[oracles]]
kind = "human"
"""
IN_STACK = "--task", "task.toml"


def events(numbers):
    return b"".join(
        json.dumps({"id": f"e{each}", "text": f"request n{each}"}).encode() + b"\n" for each in numbers
    )


def event_id(item):
    return item["fields"]["text"].replace("request n", "e")


def check_out_release(folder, stack_folder):
    """Put its Compose files in `stack_folder`, and return its `epical`, on this environment's libraries."""
    parts = {folder: ["service", "epical", "oracle_adapters"], stack_folder: ["deploy", "docker-compose.yml"]}
    for place, names in parts.items():
        archive = subprocess.run(
            ["git", "archive", RELEASED, *names], cwd=REPOSITORY, capture_output=True, check=True
        )
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=place, check=True)
    (folder / "bin").mkdir()
    return write_program(folder / "bin/epical", f"import sys; sys.path.insert(0, {str(folder)!r})", "service")


def in_stack(stack, *arguments, stdin=b"", status=0):
    done = stack.running["epical"][0].run("epical", *arguments, stdin=stdin)
    assert done.returncode == status, done
    return done.stdout.decode()


def answers(stack):
    exported = records_of(in_stack(stack, "export", "--format", "answers", *IN_STACK))
    return Counter((each["id"], each["by"], each["label"]) for each in exported)


def follow_manual(stack, heading, block=0, lines=None, pull=None):
    """Do in a rehearsal what a block of the deployment page says."""
    section = (REPOSITORY / "docs/deployment.md").read_text().partition(f"\n## {heading}\n")[2]
    for line in FENCED.findall(section)[block][1].splitlines()[:lines]:
        command, *redirection = re.split(r" (<|>>?) ", line)
        file = redirection and stack.folder / redirection[1]
        stdin = file.read_bytes() if "<" in redirection else b""
        match shlex.split(command):
            case ["echo", setting]:
                file.write_text(f"{file.read_text()}{setting}\n")
            case ["git", "pull"]:
                pull()
            case ["docker", "compose", "up", "--detach", "--wait"]:
                stack.up()
            case ["docker", "compose", "stop", *names]:
                for container in [each for name in reversed(names) for each in stack.running[name]]:
                    container.stop(kill=False)
            case ["docker", "compose", "cp", source, target]:
                shutil.copy(stack.folder / "volumes" / source.removeprefix("epical:/"), stack.folder / target)
            case ["docker", "compose", "exec", "-T", "epical", "epical", *arguments]:
                file.write_text(in_stack(stack, *arguments))
            case ["docker", "compose", "run", "--rm", "-T", "epical", *arguments]:
                in_stack(stack, *arguments, stdin=stdin)
            case _:
                raise AssertionError(f"the rehearsal cannot do this: {line}")


def active_replica(stack):
    def ready():
        return [
            container
            for container in stack.running["epical"] + stack.running["standby"]
            if _status(container, "readyz") == httpx.codes.OK
        ]

    (active,) = eventually(ready)
    return active


def _status(container, path):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{container.port('9464')}/{path}", verify=False).status_code


class Labeller:
    """Gives the first label by keyboard, and notes from the page's own requests what is saved, and when."""

    def __init__(self, page):
        self.page, self.navigations = page, 0
        self.saved_at, self.refusals, self._sent = {}, [], set()
        """By item id."""
        self._events = {}
        page.on("request", self._note_request)
        page.on("response", self._note_response)
        page.on("load", self._note_load)

    @property
    def saved_events(self):
        return [self._events[item] for item in self.saved_at]

    @property
    def is_waiting(self):
        return bool(self._sent - self.saved_at.keys())

    def work(self):
        if not self.is_waiting:
            self.page.keyboard.press("1")
        self.page.wait_for_timeout(100)

    def _note_request(self, request):
        if request.url.endswith("/answer"):
            self._sent.add(request.post_data_json["item_id"])

    def _note_response(self, response):
        if response.url.endswith("/lease") and response.ok:
            with suppress(BrowserError):  # A kill, or the end of the test, can cut the body off.
                self._events |= {item["id"]: event_id(item) for item in response.json()["items"]}
        elif response.url.endswith("/answer") and response.ok:
            self.saved_at.setdefault(response.request.post_data_json["item_id"], time.monotonic())
        elif "/api/" in response.url and response.status // 100 == 4:
            self.refusals.append((response.url, response.status))

    def _note_load(self, _):
        self.navigations += 1


def label_until(people, check):
    def work():
        for person in people:
            assert person.refusals == []
            person.work()
        return check()

    eventually(work, 300)


def label_through_takeover(stack, people, how=signal.SIGKILL):
    """Return the longest that anybody waited, from the signal until their next answer was saved.

    It comes when the first person's answer is durable. That reply is then lost, and the page sends it again.
    """
    active, struck = active_replica(stack), []

    def lose_reply(route):
        assert route.fetch(timeout=0).ok
        active.process.send_signal(how)
        struck.append(time.monotonic())
        route.abort()

    def first_saved(person):
        # The second answer, since the reply to one may have been on its way already.
        return [at for at in person.saved_at.values() if at > struck[0]][1:2]

    people[0].page.route("**/answer", lose_reply, times=1)
    label_until(people, lambda: struck and all(map(first_saved, people)))
    active.process.send_signal(signal.SIGCONT)
    stack.revive()
    label_until(people, lambda: _status(active, "healthz") == httpx.codes.OK != _status(active, "readyz"))
    return max(first_saved(person)[0] for person in people) - struck[0]


def saved_answers(people):
    """As `answers` gives them. `people` are by name."""
    return Counter((event, name, "money") for name, person in people.items() for event in person.saved_events)


def finish(people):
    def are_done():
        people[0].page.wait_for_timeout(200)
        return not any(person.is_waiting for person in people)

    eventually(are_done)
