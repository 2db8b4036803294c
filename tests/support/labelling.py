"""The real command serving its labelling page, and a labeller who uses the API."""

import json
import re
import subprocess
import uuid

import httpx

from epical.web.labellers import Labeller, editing_labellers, new_token, token_hash
from tests.support.commands import EPICAL, eventually, write_program
from tests.support.servers import free_port

TASK = """
name = "{name}"
question = "Is this about money?"
guidelines = "Fees are about money."
{labels}

[input]
text = ["text", "subject", "body"]
ignore = ["truth", "group"]

[monitoring]
port = 0

[web]
port = {port}
labellers_file = "labellers.json"
{web}

[[oracles]]
kind = "human"
{oracle}

{tables}
"""

UNHURRIED = """
from pathlib import Path
from epical.runtime.runtime import Runtime
from epical.web import ending
linger, ending.PATIENCE_SECONDS = Runtime.linger, 600
Runtime.linger = lambda runtime, _: linger(runtime, 600 * Path({undoable!r}).exists())
"""


class PageService:
    """`epical label - --state`, which runs until it is killed; or, given a broker, `epical serve`."""

    def __init__(self, folder, *, labels=("money", "other"), web="", oracle="", tables="", broker=None):
        self.folder, self.broker, self.name, self.port = folder, broker, uuid.uuid4().hex[:8], free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.task_file = folder / "task.toml"
        if broker:
            tables += f'\n[kafka]\nbootstrap_servers = "{broker.address}"'
        listed = f"labels = {json.dumps(labels)}" if labels else ""
        settings = {"labels": listed, "web": web, "oracle": oracle, "tables": tables}
        self.task_file.write_text(TASK.format(name=self.name, port=self.port, **settings))
        self.process, self.link, self._sent, self._program = None, None, b"", EPICAL
        self.undoable = folder / "undoable"

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def unhurried(self):
        """Its end waits for every page, however slow. It waits for an undo only while `undoable` exists."""
        self._program = write_program(self.folder / "epical", UNHURRIED.format(undoable=str(self.undoable)))
        return self

    def start(self, *verb, seconds=90):
        command = ["serve"] if self.broker else [*(verb or ["label", "-"]), "--state", self.folder / "state"]
        log = self.folder / "log"
        with (self.folder / "labels.jsonl").open("ab") as labels, log.open("wb") as errors:
            self.process = subprocess.Popen(
                [self._program, *command, "--task", self.task_file],
                stdin=subprocess.PIPE,
                stdout=labels,
                stderr=errors,
            )

        def printed_link():
            assert self.process.poll() is None, log.read_text()
            return re.search(r"Labelling page: (\S+)\n", log.read_text())

        self._write(b"" if verb else self._sent)
        self.link = eventually(printed_link, seconds)[1]
        return self

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def send(self, events):
        payloads = [json.dumps(event).encode() for event in events]
        if self.broker:
            self.broker.send(f"{self.name}.events", [(None, payload) for payload in payloads])
        else:
            lines = b"".join(payload + b"\n" for payload in payloads)
            self._sent += lines
            self._write(lines)

    def ask(self, *texts):
        """Send events e0, e1 and so on, and wait for their records."""
        first = len(self.current())
        self.send({"id": f"e{number}", "text": text} for number, text in enumerate(texts, first))
        eventually(lambda: len(self.current()) == first + len(texts))

    def records(self):
        if self.broker:
            return [json.loads(value) for _, value in self.broker.read(f"{self.name}.labels")]
        return [json.loads(line) for line in (self.folder / "labels.jsonl").read_bytes().split(b"\n")[:-1]]

    def current(self):
        return {record["id"]: record for record in self.records()}

    def hire(self, name, **rights):
        token = new_token()
        with editing_labellers(self.folder / "labellers.json") as labellers:
            labellers[name] = Labeller(token_sha256=token_hash(token), **rights)
        return Client(self.url, token)

    def _write(self, lines):
        self.process.stdin.write(lines)
        self.process.stdin.flush()


def join(url, invitation):
    admission = httpx.post(f"{url}/api/join/crowd", json={"params": {"invitation": invitation}})
    return Client(url, admission.json()["token"])


class Client(httpx.Client):
    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"}
        # Plain HTTP on loopback: loading certificates would be most of the cost of making a client.
        super().__init__(base_url=f"{url}/api", headers=headers, timeout=60, verify=False, trust_env=False)
        self.token, self.link = token, f"{url}/#token={token}"

    def call(self, path, **body):
        """GET without a body, POST with one. Anything but success fails the test."""
        response = self.post(path, json=body) if body else self.get(path)
        assert response.is_success, (response.status_code, response.text)
        return response.json() if response.content else None

    def lease(self, count=1):
        return self.call("oracles/human/lease", count=count)["items"]

    def answer(self, item, label):
        self.call("oracles/human/answer", item_id=item["id"], label=label)

    def abstain(self, count):
        for _ in range(count):
            self.answer(eventually(self.lease)[0], None)
