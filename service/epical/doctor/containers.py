"""The state of the Compose stack's containers, from the Docker engine."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import docker
from docker.errors import DockerException

from epical.doctor.finding import Finding, ok, problem, warning

ENGINE_SECONDS = 10
# A variable can replace Kafka and the feeder, so those two may be absent.
ALWAYS_THERE = ("epical", "page", "prometheus", "grafana")


def check_containers(project: str) -> Iterator[Finding]:
    wanted = {"label": [f"com.docker.compose.project={project}", "com.docker.compose.oneoff=False"]}
    try:
        with closing(docker.from_env(timeout=ENGINE_SECONDS)) as engine:
            containers = engine.containers.list(all=True, filters=wanted, ignore_removed=True)
    except (DockerException, OSError) as error:
        yield problem(
            "docker",
            f"cannot ask the engine: {error}",
            "Start Docker, and run this on its host, as a user for whom `docker ps` works.",
        )
        return
    if not containers:
        yield problem(
            "docker",
            f"the project {project} has no containers",
            "Run `docker compose up -d`. If the project has another name, set COMPOSE_PROJECT_NAME.",
        )
        return
    services = {each.name: each.labels["com.docker.compose.service"] for each in containers}
    for container in sorted(containers, key=lambda each: each.name):
        yield _state(container.name, services[container.name], container.attrs["State"])
    for service in ALWAYS_THERE:
        if service not in services.values():
            yield warning(service, "it has no container", f"Run `docker compose up -d {service}`.")


def _state(name: str, service: str, state: dict[str, Any]) -> Finding:
    read_log = f"Read `docker compose logs {service}`."
    match state:
        case {"Status": "running", "Health": {"Status": "unhealthy", "Log": [*_, last]}}:
            last_line = last["Output"].strip().rpartition("\n")[2]
            return problem(name, f"unhealthy: {last_line}", read_log)
        case {"Status": "running", "Health": {"Status": "starting"}}:
            return warning(name, "still starting", f"Wait a minute. {read_log}")
        case {"Status": "running"}:
            return ok(name, "running")
        case {"Status": "paused"}:
            return problem(name, "paused", f"Run `docker compose unpause {service}`.")
        case {"OOMKilled": True}:
            return problem(name, "killed for lack of memory", "Give Docker more memory.")
        case {"Error": str(error)} if error:
            is_port = "port is already allocated" in error or "address already in use" in error
            mend = "Free that port, or choose another as docs/deployment.md shows." if is_port else read_log
            return problem(name, f"cannot start: {error}", mend)
        case {"Status": "created"}:
            return problem(name, "never started", "Mend what it waits for, then `docker compose up -d`.")
        case {"Status": "exited", "ExitCode": 0} if service == "apply":
            return ok(name, "done")
        case {"Status": "exited", "ExitCode": 0}:
            level = warning if service in ("feeder", "standby", "standby-by-profile") else problem
            return level(name, "stopped", f"Run `docker compose start {service}`.")
        case _:
            return problem(name, f"{state['Status']} after exit status {state['ExitCode']}", read_log)
