import json

import pytest

from epical.features.build import build_reader
from epical.runtime.runtime import Runtime
from epical.transport.file_transport import FileTransport
from epical.transport.folder_transport import FolderTransport
from epical.transport.rows import open_rows
from tests.support.core import Driver, requests


@pytest.mark.parametrize("in_order", [False, True])
def test_a_finished_folder_opens_as_the_pool_or_stream_that_it_was(tmp_path, in_order):
    task, file, state = (
        Driver(learner={"target_error": 0.1}).task,
        tmp_path / "events.jsonl",
        tmp_path / "state",
    )
    file.write_text("".join(json.dumps(event) + "\n" for event in requests(300)))
    reader = build_reader(task.input, task.hidden_fields)

    def label():
        rows = open_rows(file, task)
        return Runtime(
            task, reader, FileTransport(rows, reader, (), state, task_name=task.name, in_order=in_order)
        ).run()

    first = label()
    again = Runtime(task, reader, FolderTransport(state, task.name)).run()
    assert (again.pool is None, again.current, again.queries) == (in_order, first.current, first.queries)
    assert (label().events, first.events) == (300, 300)
