"""The project: how a query is shown in it, and how an annotation is read."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from xxhash import xxh32_hexdigest

from oracle_adapters.choices import choices
from oracle_adapters.contract import OracleContext, OracleError, Query
from oracle_adapters.crowd.workers import Votes
from oracle_adapters.json_api import StatusError
from oracle_adapters.label_studio.api import LabelStudio, Project, Task
from oracle_adapters.label_studio.options import LabelStudioOptions
from oracle_adapters.spelling import LabelSpellings

_MAX_TITLE_LENGTH = 50


@dataclass(frozen=True, slots=True)
class Form:
    """A project, and the `Choices` tag in it that holds the answer."""

    project: int
    created_at: str | None
    """It tells the project from one with the same number on another server."""
    tag: str
    choices: dict[str, str | None]
    spellings: LabelSpellings

    def votes(self, task: Task) -> Votes:
        """Each person's newest annotation, oldest first. The server stores any result, however wrong."""
        votes: dict[str, str | None] = {}
        for annotation in sorted(task.annotations, key=lambda annotation: annotation.updated_at):
            if not annotation.was_cancelled and (picked := self._picked(annotation.result)):
                person = f"user-{annotation.completed_by}"
                votes.pop(person, None)
                votes[person] = self.choices[picked]
        return votes

    def _picked(self, result: Any) -> str | None:
        for part in result if isinstance(result, list) else []:
            match part:
                case {"from_name": self.tag, "value": {"choices": picked}}:
                    return self.spellings.find(picked)
        return None


def open_form(api: LabelStudio, options: LabelStudioOptions, oracle: str, context: OracleContext) -> Form:
    """Adopt the project that the options name, or the one in use so far, or else the task's own."""
    offered = choices(context.labels)
    if options.project is not None:
        project = api.project(options.project)
    elif earlier := _project_in_use(api, context):
        project = earlier
    else:
        title = _title(context.task_name, oracle)
        project = api.find_project(title) or api.create_project(title=title, label_config=_config(offered))
    if project.maximum_annotations < options.annotations:
        project = api.update_project(project.id, maximum_annotations=options.annotations)
    if tag := project.choices_tag(offered):
        return Form(project.id, project.created_at, tag, offered, LabelSpellings(offered))
    raise OracleError(
        f"Label Studio's project {project.id} needs a <Choices> tag that offers each of {list(offered)}",
        retryable=False,
    )


def task_data(query: Query, question: str, guidelines: Sequence[str]) -> dict[str, Any]:
    """The fields as they are, for an adopted project's own layout, and as text for ours."""
    fields = _without_nul(dict(query.fields))
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in fields.items()
    )
    return {
        **fields,
        "epical_question": question,
        "epical_event": "\n".join(lines),
        "epical_guidelines": _without_nul("\n".join(guidelines)),
    }


def _project_in_use(api: LabelStudio, context: OracleContext) -> Project | None:
    """Whatever its title is now. None if there was none, or this server does not have it."""
    if "project" not in context.state:
        return None
    number, created_at = context.state["project"]
    try:
        project = api.project(number)
    except StatusError as error:
        if error.status in (403, 404):
            return None
        raise
    return project if project.created_at == created_at else None


def _without_nul(value: Any) -> Any:
    """PostgreSQL, on which Label Studio usually runs, cannot store that character."""
    if isinstance(value, dict):
        return {_without_nul(name): _without_nul(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [_without_nul(item) for item in value]
    return value.replace("\0", "\N{SYMBOL FOR NULL}") if isinstance(value, str) else value


def _title(task_name: str, oracle_name: str) -> str:
    title = f"{task_name} ({oracle_name})"
    if len(title) <= _MAX_TITLE_LENGTH:
        return title
    return f"{title[: _MAX_TITLE_LENGTH - 9]} {xxh32_hexdigest(title.encode())}"


def _config(offered: dict[str, str | None]) -> str:
    view = Element("View")
    SubElement(view, "Header", value="$epical_question")
    SubElement(view, "Text", name="event", value="$epical_event")
    tag = SubElement(view, "Choices", name="label", toName="event", choice="single-radio", required="true")
    for choice in offered:
        # In a value, `$5` would name a field of the task. The alias is what an annotation holds.
        shown = choice.replace("$", "$\N{WORD JOINER}")
        SubElement(tag, "Choice", {"value": shown} | ({} if shown == choice else {"alias": choice}))
    SubElement(view, "Text", name="guidelines", value="$epical_guidelines")
    indent(view)
    return tostring(view, encoding="unicode")
