"""Whether a command serves the labelling page."""

from contextlib import AbstractContextManager, nullcontext

from service.runtime.runtime import Runtime
from service.task.schema import Task


def asks_people(task: Task) -> bool:
    return any(oracle.kind in ("human", "crowd") for oracle in task.oracles)


def page_if_wanted(task: Task, runtime: Runtime) -> AbstractContextManager[object]:
    """People need it. With other oracles a `[web]` table asks for it, for the shelf and the overview."""
    if not (asks_people(task) or "web" in task.model_fields_set):
        return nullcontext()
    # Imported here, since the web framework takes longer to load than a small file takes to label.
    from service.web.server import serving_page

    return serving_page(task, runtime)
