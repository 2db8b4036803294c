"""Whether each oracle's back end answers. Nothing is asked, created or paid for."""

from collections.abc import Iterator
from contextlib import closing

from pydantic import BaseModel

from epical.doctor.finding import Finding, ok, problem, warning
from epical.task.schema import Task
from oracle_adapters.contract import OracleError, OracleSettings
from oracle_adapters.crowd.prolific.api import Prolific
from oracle_adapters.crowd.prolific.settings import ProlificSettings
from oracle_adapters.crowd.settings import CrowdSettings
from oracle_adapters.json_api import JsonApi, StatusError
from oracle_adapters.label_studio.api import LabelStudio
from oracle_adapters.label_studio.settings import LabelStudioSettings
from oracle_adapters.llm.settings import LlmSettings

REQUEST_SECONDS = 10
MAX_MODELS_NAMED = 10


class _Model(BaseModel):
    id: str


class _Models(BaseModel):
    data: list[_Model]


def check_oracles(task: Task) -> Iterator[Finding]:
    for oracle in task.oracles:
        subject = f"oracle {oracle.name}"
        try:
            task.try_building(oracle)
        except OracleError as error:
            yield problem(subject, str(error), "Correct that file, or the oracle's table.")
            continue
        try:
            yield _reach(subject, oracle, task)
        except OracleError as error:
            yield problem(subject, str(error), _mend(error))


def _reach(subject: str, oracle: OracleSettings, task: Task) -> Finding:
    match oracle:
        case LlmSettings():
            return _llm(subject, oracle)
        case LabelStudioSettings():
            return _label_studio(subject, oracle, task)
        case CrowdSettings(prolific=ProlificSettings() as prolific):
            return _prolific(subject, prolific)
        case _:
            return ok(subject, "its settings are sound; no server was called")


def _llm(subject: str, oracle: LlmSettings) -> Finding:
    try:
        with closing(JsonApi(oracle.base_url, oracle.authorization, REQUEST_SECONDS)) as api:
            models = [model.id for model in api.call(_Models, "GET", "/models").data]
    except StatusError as error:
        if error.status not in (404, 405):
            raise
        return warning(
            subject,
            f"{oracle.base_url} answers, but has no list of models",
            "Check that base_url is what comes before /chat/completions. It often ends in /v1.",
        )
    if oracle.model in models:
        return ok(subject, f"{oracle.base_url} serves {oracle.model}")
    # Only a warning: some servers take aliases, or any name at all.
    named = ", ".join(sorted(models)[:MAX_MODELS_NAMED]) or "none"
    return warning(
        subject, f"{oracle.base_url} does not list {oracle.model}", f"Check model. It has {named}."
    )


def _label_studio(subject: str, oracle: LabelStudioSettings, task: Task) -> Finding:
    with closing(LabelStudio(oracle.url, oracle.read_token)) as api:
        if oracle.project is None:
            api.find_project(task.name)
            return ok(subject, f"{oracle.url} accepts the token")
        project = api.project(oracle.project)
    if not (lack := project.lack(task.form)):
        return ok(subject, f"project {project.id} offers every label")
    return problem(
        subject,
        f"project {project.id} does not offer every label",
        f"Give it {lack}, or leave `project` out to have one made.",
    )


def _prolific(subject: str, settings: ProlificSettings) -> Finding:
    with closing(Prolific(settings)) as api:
        api.studies(settings.project)
    if settings.publish:
        return ok(subject, "Prolific accepts the token and the project")
    return warning(
        subject,
        "Prolific accepts the token and the project, but the study will stay a draft",
        "Set publish = true when you are ready to spend money.",
    )


def _mend(error: OracleError) -> str:
    match error.status if isinstance(error, StatusError) else None:
        case 400 | 401 | 403:
            return "Check its token, and what that token may do."
        case 404:
            return "Check its address and its project."
        case _:
            return "Check its address, and that the server is running and can be reached from here."
