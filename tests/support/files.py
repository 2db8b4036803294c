"""Runs `label` and `export` inside the test's process, with standard output redirected as a shell would."""

import csv
import io
from contextlib import redirect_stdout

from epical.cli.export import Format, export
from epical.cli.label import label
from tests.support.commands import records_of

TASK = """\
name = "files"
labels = ["money", "other"]
[input]
text = ["text"]
[output]
include_event = true
[[oracles]]
kind = "simulated"
"""


class Folder:
    def __init__(self, path, task=TASK):
        self.path, self.task, self.state = path, path / "task.toml", path / "state"
        self.records, self.rejected = path / "records.jsonl", path / "rejected.jsonl"
        if task:
            self.task.write_text(task)

    def label(self, content, *, name="events.csv", mode="w", **options):
        """`mode` is "w" for > and "a" for >>. Returns all that the output then holds."""
        (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        with self.records.open(mode) as output, redirect_stdout(output):
            label(
                self.path / name, self.task, **{"state": self.state, "rejected_file": self.rejected} | options
            )
        return records_of(self.records.read_bytes())

    def export(self):
        with (self.path / "export").open("w") as output, redirect_stdout(output):
            export(self.task, Format.JSONL, self.state)
        return {record["id"]: record for record in records_of((self.path / "export").read_bytes())}

    def rejections(self):
        return records_of(self.rejected.read_bytes())


def requests(numbers):
    """Rows that have no word in common."""
    return [{"text": f"a{n} b{n} c{n}", "truth": ["money", "other"][n % 2]} for n in numbers]


def table(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
