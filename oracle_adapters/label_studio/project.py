"""The project: how a query is shown in it, and how an annotation is read."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from xxhash import xxh32_hexdigest

from oracle_adapters.choices import choices
from oracle_adapters.contract import OracleContext, OracleError, Query
from oracle_adapters.crowd.workers import Votes
from oracle_adapters.images import Image, images_in, map_images, with_numbered_images
from oracle_adapters.json_api import StatusError
from oracle_adapters.label_reader import LabelReader
from oracle_adapters.label_studio.api import LabelStudio, Project, Task
from oracle_adapters.label_studio.layout import IMAGES, new_layout, updated_layout
from oracle_adapters.label_studio.options import LabelStudioOptions
from oracle_adapters.questions import Label
from oracle_adapters.spelling import LabelSpellings

IMAGE_PIXELS = 1024
_NO_IMAGE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='999' height='9'/>"
"""In a layout with images, a task that has none would never finish loading."""
_MAX_TITLE_LENGTH = 50


class Questionnaire:
    """A project, and the `Choices` tags in it that hold the answers."""

    def __init__(self, project: Project, context: OracleContext, *, is_own: bool):
        self.project = project.id
        self.created_at = project.created_at
        """It tells the project from one with the same number on another server."""
        self.lacks_images = is_own and IMAGES not in project.label_config
        self._is_own, self._context, self._form = is_own, context, context.form
        self._reader = LabelReader(self._form, context.renamed_labels)
        self._tags = [project.choices_tag(each) for each in self._form.questions]
        self._dont_know = [LabelSpellings([*choices(each.labels)][-1:]) for each in self._form.questions]

    def votes(self, task: Task) -> Votes:
        """Each person's newest annotation, oldest first. The server stores any result, however wrong."""
        votes: dict[str, Label | None] = {}
        for annotation in sorted(task.annotations, key=lambda annotation: annotation.updated_at):
            if not annotation.was_cancelled and isinstance(annotation.result, list):
                with suppress(ValueError):
                    label, person = self._label(annotation.result), f"user-{annotation.completed_by}"
                    votes.pop(person, None)
                    votes[person] = label
        return votes

    def task_data(self, query: Query, guidelines: Sequence[str]) -> dict[str, Any]:
        """The fields as they are, for an adopted project's own layout, and as text for ours."""
        fields = _without_nul(with_numbered_images(query.fields))
        lines = [
            f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for name, value in fields.items()
        ]
        if not self._is_own:
            fields = _without_nul(map_images(query.fields, _data_url))
        else:
            fields[IMAGES] = list(map(_data_url, images_in(query.fields))) or [_NO_IMAGE]
        return {
            **fields,
            "epical_question": self._context.question,
            "epical_event": "\n".join(lines),
            "epical_guidelines": _without_nul("\n".join(guidelines)),
        }

    def _label(self, result: list[Any]) -> Label | None:
        """Raises ValueError. Where no tag is ticked, the result has no part for that question."""
        picked: dict[str | None, list[Any]] = {}
        for part in reversed(result):
            match part:
                case {"from_name": str(tag), "value": {"choices": values}}:
                    picked[tag] = values if isinstance(values, list) else [values]
        given = [
            (each, picked.get(tag, [])) for each, tag in zip(self._form.questions, self._tags, strict=True)
        ]
        for (question, values), dont_know in zip(given, self._dont_know, strict=True):
            if any(dont_know.find(value) and value not in question.labels for value in values):
                return None
        return self._form.joined([self._reader.choice(*each) for each in given])


def open_questionnaire(
    api: LabelStudio, options: LabelStudioOptions, oracle: str, context: OracleContext, *, with_images: bool
) -> Questionnaire:
    """Adopt the project that the options name, or the one in use so far, or else the task's own."""
    form = context.form
    if options.project is not None:
        project = api.project(options.project)
    else:
        title = _title(context.task_name, oracle)
        found = _project_in_use(api, context) or api.find_project(title)
        project = found or api.create_project(title=title, label_config=new_layout(form))
        tags = {each.name: project.choices_tag(each) or "" for each in form.questions}
        layout = updated_layout(project.label_config, form, tags, with_images=with_images)
        if layout != project.label_config:
            project = api.update_project(project.id, label_config=layout)
    if project.maximum_annotations < options.annotations:
        project = api.update_project(project.id, maximum_annotations=options.annotations)
    if lack := project.lack(form):
        raise OracleError(f"Label Studio's project {project.id} needs {lack}", retryable=False)
    return Questionnaire(project, context, is_own=options.project is None)


def _data_url(image: Image) -> str:
    return image.data_url(IMAGE_PIXELS)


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
