"""Runs the manual's examples as a reader would, with stand-ins for the person and the language model."""

import json
import re
import subprocess
import sys
from contextlib import suppress

import httpx

from tests.support.commands import eventually
from tests.support.fake_llm import completion
from tests.support.fake_server import FakeServer
from tests.support.labelling import Client
from tests.support.servers import free_port

OLLAMA = "http://localhost:11434/v1"


class Knowing(FakeServer):
    """A chat endpoint, and the recipes' service. `truth` gives the label of an event's fields."""

    def __init__(self, truth):
        super().__init__()
        self._truth = truth

    def respond(self, request):
        if request.path == "/classify":
            return 200, {"label": self._truth(request.body), "score": 0.9}
        fields = json.loads(request.body["messages"][-1]["content"].rpartition("\n")[2])
        return 200, completion(json.dumps({"label": self._truth(fields)}))


def run_python(code, folder, environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def run_with_a_person(command, folder, environment, truth):
    """The person answers on the page whose link is printed, until the command ends. Return its output."""
    log, output = folder / "log", folder / "output"
    settings = {"EPICAL_WEB__PORT": str(free_port()), "XDG_STATE_HOME": str(folder)}
    with (
        log.open("w") as errors,
        output.open("w") as printed,
        subprocess.Popen(
            command, cwd=folder, env=environment | settings, stdout=printed, stderr=errors
        ) as run,
    ):
        try:
            link = eventually(lambda: re.search(r"(http://\S+)/#token=(\S+)\n", log.read_text()))
            with Client(link[1], link[2]) as page:
                eventually(lambda: _answer_some(page, truth) or run.poll() is not None)
        finally:
            run.kill()
    assert run.returncode == 0, log.read_text()
    return output.read_text()


def _answer_some(page, truth):
    with suppress(httpx.TransportError):  # the page ends with the last answer
        for item in page.post("oracles/human/lease", json={"count": 3}).json().get("items", []):
            page.post("oracles/human/answer", json={"item_id": item["id"], "label": truth(item["fields"])})
