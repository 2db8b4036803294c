"""`epical serve` as a process, seen from outside: its log, its metrics and its topics."""

import os
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

import orjson
from prometheus_client.parser import text_string_to_metric_families

from epical.task.file import load_task
from tests.support.commands import EPICAL, eventually
from tests.support.servers import free_port


class Service:
    def __init__(self, broker, task_file, program=EPICAL):
        self.broker, self.task_file, self.program = broker, task_file, program
        self.topics = load_task(task_file).topics
        self.process = None
        self.seed_options = ["--seed", "0"]
        """Else the audits are drawn from a secret, and differ from run to run."""
        self._port = free_port()
        self._log = task_file.with_name(f"serve-{self._port}.log")

    def launch(self, *arguments, **environment):
        environment |= {"EPICAL_MONITORING__PORT": str(self._port)}
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.program, "serve", "--task", self.task_file, *self.seed_options, *arguments],
                stdout=log,
                stderr=log,
                env=os.environ | environment,
            )
        return self

    def start(self, *arguments, **environment):
        self.launch(*arguments, **environment)
        self.until(lambda: self.health().get("status") == "ok")
        return self

    def until(self, check):
        def while_running():
            assert self.process.poll() is None, f"exit status {self.process.returncode}"
            return check()

        try:
            return eventually(while_running)
        except AssertionError as error:
            error.add_note(f"{self.health()}\n{self.log[-2000:]}")
            raise

    def reaches(self, name, value, **labels):
        """However slow the machine, as long as the metric rises."""
        seen = -1
        while (seen := self.until(lambda seen=seen: self._above(seen, name, labels))[0]) < value:
            pass

    def _above(self, seen, name, labels):
        return [now] if (now := self.metric(name, **labels)) > seen else None

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def refuses(self, words, status=1):
        assert self.launch().process.wait(90) == status, self.log
        assert words in self.log
        assert "Traceback" not in self.log

    @property
    def log(self):
        return self._log.read_text()

    def health(self):
        return orjson.loads(self._get("/healthz") or "{}")

    def metric(self, name, **labels):
        """Summed over the series that have these labels."""
        return self.metrics(name, **labels)[0]

    def metrics(self, *names, **labels):
        """Several, from one scrape."""
        names = tuple(f"epical_{name}" for name in names)
        lines = [line for line in self._get("/metrics").splitlines() if line.startswith(names)]
        samples = [
            sample
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if labels.items() <= sample.labels.items()
        ]
        return [sum(sample.value for sample in samples if sample.name == name) for name in names]

    def records(self, role):
        """What a topic holds, with None for a tombstone."""
        return [value and orjson.loads(value) for _, value in self.broker.read(getattr(self.topics, role))]

    def send(self, role, values):
        self.broker.send(getattr(self.topics, role), [(None, value) for value in values])

    def _get(self, path):
        with suppress(OSError, HTTPException), closing(HTTPConnection("127.0.0.1", self._port, 5)) as server:
            server.request("GET", path)
            return server.getresponse().read().decode()
        return ""
