"""Whether the files and the model that a task names can be loaded."""

from collections.abc import Iterator

from epical.doctor.finding import Finding, ok, problem
from epical.errors import UsageError
from epical.features.build import build_reader
from epical.task.schema import Task
from epical.web.labellers import read_labellers


def check_task(task: Task) -> Iterator[Finding]:
    chain = ", then ".join(oracle.name for oracle in task.oracles)
    yield ok("task", f"{task.name} has {len(task.labels)} labels and asks {chain}")
    try:
        build_reader(task.input, task.hidden_fields)
    except UsageError as error:
        yield problem("task", str(error), "Correct input.embeddings, or leave it out.")
    if task.web.labellers_file:
        try:
            read_labellers(task.web.labellers_file)
        except UsageError as error:
            yield problem("task", str(error), "Put back a copy, or delete it and add the labellers again.")
