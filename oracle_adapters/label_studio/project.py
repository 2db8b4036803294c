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
from oracle_adapters.label_studio.api import LabelStudio, Task
from oracle_adapters.label_studio.settings import LabelStudioSettings

_LONGEST_TITLE = 50


@dataclass(frozen=True, slots=True)
class Form:
    """A project, and the `Choices` tag in it that holds the answer."""

    project: int
    tag: str
    choices: dict[str, str | None]

    def votes(self, task: Task) -> Votes:
        """Each person's newest annotation, oldest first. The server stores any result, however wrong."""
        votes: dict[str, str | None] = {}
        for annotation in sorted(task.annotations, key=lambda annotation: annotation.updated_at):
            picked = [] if annotation.was_cancelled else self._picked(annotation.result)
            if len(picked) == 1 and picked[0] in self.choices:
                person = f"user-{annotation.completed_by}"
                votes.pop(person, None)
                votes[person] = self.choices[picked[0]]
        return votes

    def _picked(self, result: Any) -> list[str]:
        for part in result if isinstance(result, list) else []:
            match part:
                case {"from_name": self.tag, "value": {"choices": [*picked]}}:
                    return [choice if isinstance(choice, str) else "" for choice in picked]
        return []


def open_form(api: LabelStudio, settings: LabelStudioSettings, context: OracleContext) -> Form:
    """Adopt the project that the settings name, or else find or create the task's own."""
    offered = choices(context.labels)
    if settings.project is not None:
        project = api.project(settings.project)
    else:
        title = _title(context.task_name, settings.name)
        project = api.find_project(title) or api.create_project(title=title, label_config=_config(offered))
    if project.maximum_annotations < settings.annotations:
        project = api.update_project(project.id, maximum_annotations=settings.annotations)
    if tag := project.choices_tag(offered):
        return Form(project.id, tag, offered)
    raise OracleError(
        f"Label Studio's project {project.id} needs a <Choices> tag that offers each of {list(offered)}",
        retryable=False,
    )


def task_data(query: Query, question: str, guidelines: Sequence[str]) -> dict[str, Any]:
    """The fields as they are, for an adopted project's own layout, and as text for ours."""
    lines = (
        f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for name, value in query.fields.items()
    )
    return {
        **query.fields,
        "epical_question": question,
        "epical_event": "\n".join(lines),
        "epical_guidelines": "\n".join(guidelines),
    }


def _title(task_name: str, oracle_name: str) -> str:
    title = f"{task_name} ({oracle_name})"
    if len(title) <= _LONGEST_TITLE:
        return title
    return f"{title[: _LONGEST_TITLE - 9]} {xxh32_hexdigest(title.encode())}"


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
