"""Runs the stack's services as processes on loopback, for machines with no Docker engine.

Commands, environment, mounts, health checks and the order of starting all come from Compose. Only addresses
and paths are rewritten. A file of targets stands in for Docker's DNS, and Grafana is left out. `up` follows
Compose's rule: a container is replaced if its settings or its image have changed.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

from epical.features.build import AUTO_VARIABLE
from tests.deploy.compose import services
from tests.support.commands import EPICAL
from tests.support.kafka import JAVA, START_SECONDS, fetch_jars
from tests.support.servers import free_port

HOST_PORTS = [f"EPICAL_{name}_PORT" for name in ("GRAFANA", "KAFKA", "PAGE", "PROMETHEUS", "STANDBY")]
_OF_THIS_MACHINE = AUTO_VARIABLE, "PYTHONPATH", "HF_", "SSL_CERT_FILE"
_NOT_COMPARED = "build", "depends_on", "profiles", "pull_policy", "scale"


class Rehearsal:
    def __init__(self, folder, program=EPICAL, without=()):
        self.folder = folder
        self.program = program
        """The `epical` that a build of the image would hold now."""
        self.variables = {name: str(free_port()) for name in HOST_PORTS}
        self.services = {}
        self.running = {}
        self.inner_ports = defaultdict(lambda: str(free_port()))
        """By service, number and the port in the container."""
        self._left_out = {"grafana", *without}
        self._images, self._lookups = {}, []

    def up(self, *options, only=None):
        """As `docker compose up --detach --wait` does. `only` is as services named after `--no-deps`."""
        self.services = services(self.folder, *options, **self.variables)
        needs = {name: service.get("depends_on", {}) for name, service in self.services.items()}
        names = [name for name in TopologicalSorter(needs).static_order() if name in (only or needs)]
        names = [name for name in names if name not in self._left_out]
        for name in names:
            service = self.services[name]
            if "build" in service and (service.get("pull_policy") == "build" or not self.image_of(name)):
                self._images[service.get("image", name)] = self.program
        for name in names:
            wanted = [Container(self, name, number) for number in range(self.services[name].get("scale", 1))]
            present = self.running.setdefault(name, [])
            if [each.identity for each in wanted] != [each.identity for each in present]:
                self.remove(name)
                self.running[name] = wanted
        for name in names:
            for need, wanted in needs[name].items():
                if wanted["condition"] != "service_started" and need in names:
                    self._await(need)
            self._start(name)
        for name in names:
            self._await(name)

    def image_of(self, name):
        return self._images.get(self.services[name].get("image", name))

    def revive(self):
        """What Docker's restart policy does by itself."""
        for name, containers in self.running.items():
            if any(each.has_ended and each.service["restart"] == "unless-stopped" for each in containers):
                self._start(name)

    def remove(self, name, *, kill=False):
        """Return each container's exit status."""
        statuses = [container.stop(kill) for container in self.running.pop(name, [])]
        self._answer_lookups()
        return statuses

    def down(self):
        """As a plain `docker compose down` does, which knows only the services that its files give."""
        for name in services(self.folder, **self.variables):
            self.remove(name, kill=True)

    def close(self):
        for name in list(self.running):
            self.remove(name, kill=True)

    def reach(self, text):
        """Rewrite each address that names a service."""

        def address(found):
            return f"127.0.0.1{found[2]}{Container(self, found[1], 0).port(found[3])}"

        return re.sub(rf"\b({'|'.join(self.services)})([:/])(\d+)", address, text)

    def stand_in_for_dns(self, config_file):
        config = yaml.safe_load(config_file.read_text())
        for job in config["scrape_configs"]:
            (lookup,) = job.pop("dns_sd_configs")
            self._lookups.append((lookup, self.folder / f"{job['job_name']}-targets.json"))
            job["file_sd_configs"] = [{"files": [str(self._lookups[-1][1])]}]
        config_file.write_text(yaml.safe_dump(config))
        self._answer_lookups()

    def _start(self, name):
        for container in self.running[name]:
            if not container.is_running:
                container.start()
        self._answer_lookups()

    def _await(self, name):
        for container in self.running[name]:
            if container.service["restart"] == "no":
                container.await_success()
                self.revive()
            else:
                container.await_health()

    def _answer_lookups(self):
        for lookup, file in self._lookups:
            targets = [
                f"127.0.0.1:{container.port(str(lookup['port']))}"
                for containers in self.running.values()
                for container in containers
                if container.is_running and set(lookup["names"]) & set(container.aliases)
            ]
            file.with_suffix(".new").write_text(json.dumps([{"targets": targets}]))
            file.with_suffix(".new").replace(file)


class Container:
    def __init__(self, stack, name, number):
        self._stack, self._name, self._number = stack, name, number
        self.service, self._program = stack.services[name], stack.image_of(name)
        self._root = stack.folder / "containers" / f"{name}-{number}"
        self.process = None
        self.aliases = (self.service["networks"]["default"] or {}).get("aliases", [])
        self.identity = self._program, {k: v for k, v in self.service.items() if k not in _NOT_COMPARED}
        self._places = {}

    @property
    def log(self):
        return (self._root / "log").read_text()

    @property
    def is_running(self):
        return self.process and self.process.poll() is None

    @property
    def has_ended(self):
        return self.process and not self.is_running

    def port(self, inner):
        """A process can take only one of the host's ports for each of its own."""
        published = [
            port["published"] for port in self.service.get("ports", []) if str(port["target"]) == inner
        ]
        if published:
            return inner if inner in published else published[0]
        return self._stack.inner_ports[self._name, self._number, inner]

    def start(self):
        self._mount()
        command = [*self._entrypoint(), *map(self._rewritten, self.service["command"] or [])]
        with (self._root / "log").open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self._places.get("/data"), env=self._environment(), stdout=log, stderr=log
            )

    def run(self, *command, stdin=b""):
        """As `docker compose exec` does. The page's port is left as it is, since a command only prints it."""
        printed = {k: v for k, v in self.service.get("environment", {}).items() if k == "EPICAL_WEB__PORT"}
        return subprocess.run(
            list(map(self._rewritten, command)),
            cwd=self._places.get("/data"),
            env=self._environment() | printed,
            input=stdin,
            capture_output=True,
        )

    def await_success(self):
        assert self.process.wait(START_SECONDS) == 0, self.log[-3000:]

    def await_health(self):
        deadline = time.monotonic() + START_SECONDS
        while "healthcheck" in self.service and (check := self.check_health()).returncode:
            assert self.is_running, self.log[-3000:]
            assert time.monotonic() < deadline, (check, self.log[-3000:])
            time.sleep(0.25)

    def check_health(self):
        form, *command = self.service["healthcheck"]["test"]
        assert form == "CMD"
        return self.run(*command)

    def stop(self, kill):
        if self.process:
            self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            return self.process.wait(60)
        return None

    def _mount(self):
        """A file is copied, since a container keeps the one that it began with when an editor replaces it."""
        self._root.mkdir(parents=True, exist_ok=True)
        self._places = dict.fromkeys(self.service.get("tmpfs", []), self._root)
        for mount in sorted(self.service["volumes"], key=lambda each: each["target"]):
            source = Path(os.path.normpath(self._stack.folder / "volumes" / mount["source"]))
            if source.is_file():
                copy = Path(shutil.copy(source, self._root))
                copy.replace(self._rewritten(mount["target"]))
            else:
                source.mkdir(parents=True, exist_ok=True)
                self._places[mount["target"]] = source

    def _environment(self):
        folders = Path(self._program or EPICAL).parent, Path(EPICAL).parent, os.environ["PATH"]
        return (
            {name: value for name, value in os.environ.items() if name.startswith(_OF_THIS_MACHINE)}
            | {"PATH": os.pathsep.join(map(str, folders))}
            | {
                name: self._variable(name, value)
                for name, value in self.service.get("environment", {}).items()
            }
        )

    def _variable(self, name, value):
        if name.endswith("_HOST"):
            return "127.0.0.1"
        return self.port(value) if name.endswith("__PORT") else self._rewritten(value)

    def _rewritten(self, text):
        def own(found):
            is_hosts = found[1] in self._stack.variables.values()
            return f"127.0.0.1:{found[1] if is_hosts else self.port(found[1])}"

        text = self._stack.reach(re.sub(r"(?:0\.0\.0\.0|127\.0\.0\.1):(\d+)", own, text))
        mounted = rf"(?:^|(?<==))({'|'.join(map(re.escape, self._places))})(?=/|$)"
        return re.sub(mounted, lambda found: str(self._places[found[1]]), text)

    def _entrypoint(self):
        match self.service.get("image", "").partition(":")[0]:
            case "apache/kafka":
                return self._prepare_kafka()
            case "prom/prometheus":
                copy = shutil.copytree(
                    self._places["/etc/prometheus"], self._root / "etc", dirs_exist_ok=True
                )
                self._places["/etc/prometheus"] = copy
                self._stack.stand_in_for_dns(copy / "prometheus.yml")
                return ["prometheus"]
            case "caddy":
                return []
            case _:
                return [self._program]

    def _prepare_kafka(self):
        """The class that the image itself runs to turn its environment into a formatted broker."""
        java = [*JAVA, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{fetch_jars()}/*"]
        empty, config = self._root / "empty", self._root / "config"
        empty.mkdir()
        config.mkdir()
        folders = ["--default-configs-dir", empty, "--mounted-configs-dir", empty]
        setup = [*java, "kafka.docker.KafkaDockerWrapper", "setup", *folders, "--final-configs-dir", config]
        subprocess.run(setup, env=self._environment(), stdout=subprocess.DEVNULL, check=True)
        return [*java, "kafka.Kafka", config / "server.properties"]
