"""Whether the files and the model that a task names can be loaded."""

from collections.abc import Iterator

from epical.doctor.finding import Finding, ok, problem, warning
from epical.errors import UsageError
from epical.events.settings import NONE
from epical.features.build import auto_model, build_reader
from epical.task.schema import Task
from epical.web.labellers import read_labellers


def check_task(task: Task) -> Iterator[Finding]:
    chain = ", then ".join(oracle.name for oracle in task.oracles)
    yield ok("task", f"{task.name} has {len(task.labels)} labels and asks {chain}")
    yield from _check_images(task) if task.input.images else ()
    yield from _check_encoder(task)
    if task.web.labellers_file:
        try:
            read_labellers(task.web.labellers_file)
        except UsageError as error:
            yield problem("task", str(error), "Put back a copy, or delete it and add the labellers again.")


def _check_images(task: Task) -> Iterator[Finding]:
    if (root := task.input.image_root) and not root.is_dir():
        yield problem("task", f"there is no folder {root}", "Correct input.image_root.")
    try:
        build_reader(task.input.model_copy(update={"embeddings": NONE}), task.hidden_fields)
    except UsageError as error:
        yield problem("task", str(error), "A task with images cannot start without their encoder.")
    else:
        yield ok("task", "the encoder of images loads")


def _check_encoder(task: Task) -> Iterator[Finding]:
    """It does not read the state, so it tries the encoder that a new one would choose."""
    settings = task.input.model_copy(update={"images": []})
    if settings.chooses_encoder:
        is_wanted = settings.text and task.learner.rule.gains_by_encoder
        settings = settings.model_copy(update={"embeddings": (is_wanted and auto_model()) or NONE})
    try:
        model = build_reader(settings, task.hidden_fields).encoding.model
    except UsageError as error:
        if task.input.chooses_encoder:
            consequence = "A new state goes on without it, and one that has chosen it cannot start."
            yield warning(
                "task", str(error), f"{consequence} Run this again where Hugging Face can be reached."
            )
        else:
            yield problem("task", str(error), "Correct input.embeddings, or leave it out.")
    else:
        if model:
            yield ok("task", f"the sentence encoder {model} loads")
