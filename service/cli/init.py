"""`epical init`: a commented task file from a sample of the user's events."""

import json
import re
import shlex
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from service.errors import UsageError
from service.events.event import Message, Rejection
from service.events.files import read_messages
from service.events.parsing import BadEventError, parse_object
from service.events.repeated_ids import RepeatedIds
from service.events.settings import InputSettings
from service.task.file import input_from_environment
from service.task.guess import MAX_LABELS, Guess, guess

_SAMPLE_ROWS = 2000
_PLACEHOLDER_LABELS = ["yes", "no"]

_TEMPLATE = """\
name = {name}  # the prefix of the Kafka topics
question = "Which label fits?"  # what an oracle is asked
labels = {labels}  # two or more

[input]
# What identifies an event. One without this field is named by its place in the stream.
id = {id}
# Split into words. Any other value is a number or a category.
text = {text}
# Hidden from the learner and from labellers. Add any field that gives the label away.
ignore = {ignore}
{file_settings}
[learner]
target_error = 0.02  # the share of imputed labels that may be wrong

# Oracles are asked in order: what one cannot answer goes to the next.
{oracles}"""

_SIMULATED = """\
[[oracles]]
kind = "simulated"  # answers from a field of the event, which the learner never sees
truth = {truth}
"""
_HUMAN = """\
[[oracles]]
kind = "human"  # people answer on the labelling page
"""


def init(
    file: Annotated[str, typer.Argument(help="A JSON Lines or CSV file of events, or - for standard input.")],
    labels: Annotated[str | None, typer.Option(help="The labels, with commas between them.")] = None,
    output: Annotated[Path, typer.Option(help="The task file to write, or - for standard output.")] = Path(
        "task.toml"
    ),
) -> None:
    """Write a commented task file from a sample of your events."""
    given = [] if labels is None else _split_labels(labels)
    settings = input_from_environment()
    events, rejections = _sample(file, settings)
    id_repeats = RepeatedIds(settings, events).are_no_ids
    guessed = guess(events, given, id_repeats=id_repeats)
    text = _task_text(Path(file).stem, guessed, settings, id_repeats)
    if str(output) == "-":
        typer.echo(text.encode(), nl=False)
    else:
        _write_new(output, text)
    for line in _summary(guessed, len(events), rejections):
        typer.echo(line, err=True)
    if str(output) != "-":
        state = ["--state", "state"] * guessed.truth_has_gaps  # people's answers must outlast the run
        command = shlex.join(["epical", "label", file, "--task", str(output), *state])
        typer.echo(f"Wrote {output}. Check it, then run: {command} > records.jsonl", err=True)


def _split_labels(text: str) -> list[str]:
    labels = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if not 2 <= len(labels) <= MAX_LABELS:
        raise UsageError(f"--labels takes 2 to {MAX_LABELS} different labels, as in --labels money,other")
    return labels


def _sample(file: str, settings: InputSettings) -> tuple[list[dict[str, Any]], list[Rejection]]:
    events, rejections = [], []
    for row in islice(read_messages(file, settings, typed_cells=False), _SAMPLE_ROWS):
        if not isinstance(row, Message):
            rejections.append(row)
            continue
        try:
            events.append(parse_object(row.payload, settings)[0])
        except BadEventError as error:
            rejections.append(error.rejection(row.origin, row.payload))
    if not events:
        cause = f"; row {rejections[0].origin}: {rejections[0].detail}" if rejections else ""
        raise UsageError(f"{file}: found no events{cause}")
    return events, rejections


def _task_text(stem: str, guessed: Guess, settings: InputSettings, id_repeats: bool) -> str:
    oracles = [] if guessed.truth is None else [_SIMULATED.format(truth=_toml(guessed.truth))]
    oracles += [_HUMAN] * guessed.truth_has_gaps
    needed = settings.model_dump(exclude_defaults=True, exclude={"id", "text", "ignore"})
    needed = ({"decimal": guessed.decimal} if guessed.decimal else {}) | needed
    return _TEMPLATE.format(
        name=_toml(re.sub(r"[^A-Za-z0-9]+", "-", stem).strip("-")[:60].lower() or "events"),
        labels=_toml(guessed.labels or _PLACEHOLDER_LABELS),
        id=_toml(guessed.id or ("" if id_repeats else "id")),
        text=_toml(guessed.text),
        ignore=_toml(guessed.ignore),
        file_settings="".join(f"{key} = {_toml(value)}\n" for key, value in needed.items()),
        oracles="\n".join(oracles),
    )


def _toml(value: str | int | list[str]) -> str:
    """JSON's spelling is TOML's too, once what cannot be seen is escaped. It is safe on a terminal."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08X}" for letter in text)


def _write_new(output: Path, text: str) -> None:
    try:
        with output.open("x", encoding="utf-8") as task_file:
            task_file.write(text)
    except FileExistsError:
        raise UsageError(f"{output} exists already. Delete it, or name another file with --output") from None
    except OSError as error:
        raise UsageError(f"{output}: {error.strerror}") from None


def _summary(guessed: Guess, events: int, rejections: list[Rejection]) -> list[str]:
    lines = [f"Read {events:,} events. Text fields: {_toml(guessed.text)}. Ignored: {_toml(guessed.ignore)}."]
    if rejections:
        first = rejections[0]
        lines.append(
            f"Could not read {len(rejections):,} rows; the first is row {first.origin}: {first.detail}"
        )
    if guessed.truth is not None:
        lines.append(
            f"{_toml(guessed.truth)} looks like the true label, so a simulated oracle answers from it."
        )
    if not guessed.labels:
        lines.append(f"Found no labels, so the file has {_toml(_PLACEHOLDER_LABELS)}. Put in your own.")
    return lines
