"""`epical init`: a commented task file from a sample of the user's events."""

import shlex
from collections.abc import Sized
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from epical.cli.task_text import PLACEHOLDER_LABELS, task_text, toml
from epical.cli.terminal import printable
from epical.errors import UsageError
from epical.events.event import Message, Rejection
from epical.events.files import read_messages
from epical.events.parsing import BadEventError, parse_object
from epical.events.repeated_ids import RepeatedIds
from epical.events.settings import InputSettings
from epical.task.file import input_from_environment, kafka_from_environment
from epical.task.guess import MAX_LABELS, Guess, guess
from epical.task.guess_topic import guess_topic

_SAMPLE_ROWS = 2000
_PACKED_SUFFIXES = (".gz", ".zst")
_TABLE_SUFFIXES = (".xlsx", ".parquet")


def init(
    file: Annotated[
        str | None, typer.Argument(help="CSV, xlsx, Parquet or JSON, or - for standard input.")
    ] = None,
    labels: Annotated[str | None, typer.Option(help="The labels, with commas between them.")] = None,
    output: Annotated[Path, typer.Option(help="The task file to write, or - for standard output.")] = Path(
        "task.toml"
    ),
    topic: Annotated[
        str | None, typer.Option(metavar="NAME", help="Sample this Kafka topic instead of a file.")
    ] = None,
    bootstrap_servers: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The topic's brokers; by default, localhost:9092.")
    ] = None,
    schema_registry_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The topic's Schema Registry, if it has one.")
    ] = None,
) -> None:
    """Write a commented task file from a sample of your events."""
    given = [] if labels is None else _split_labels(labels)
    if file and not (topic or bootstrap_servers or schema_registry_url):
        text, summary, command = _from_file(file, given, output)
    elif topic and not file:
        options = {"bootstrap_servers": bootstrap_servers, "schema_registry_url": schema_registry_url}
        text, summary = _from_topic(topic, options, given)
        command = shlex.join(["epical", "serve", "--task", str(output)])
    else:
        raise UsageError("give either FILE, or --topic with the options for Kafka")
    if str(output) == "-":
        typer.echo(text.encode(), nl=False)
    else:
        _write_new(output, text)
        summary.append(f"Wrote {output}. Check it, then run: {command}")
    for line in summary:
        typer.echo(line, err=True)


def _from_file(file: str, labels: list[str], output: Path) -> tuple[str, list[str], str]:
    """The task file, a summary, and the command to run next."""
    settings, path = input_from_environment(), Path(file)
    events, rejections = _sample(file, settings)
    _require_events(file, events, rejections, "row")
    guessed = guess(events, labels, id_repeats=RepeatedIds(settings, events).are_no_ids)
    stem = Path(path.stem).stem if path.suffix.lower() in _PACKED_SUFFIXES else path.stem
    state = ["--state", "state"] * guessed.truth_has_gaps  # people's answers must outlast the run
    command = shlex.join(["epical", "label", file, "--task", str(output), *state])
    labelled = shlex.quote(f"{stem}-labelled{path.suffix}")
    command += f" --output {labelled}" if path.suffix.lower() in _TABLE_SUFFIXES else " > records.jsonl"
    return task_text(stem, guessed, settings), _summary(guessed, events, rejections, "row"), command


def _from_topic(topic: str, options: dict[str, str | None], labels: list[str]) -> tuple[str, list[str]]:
    from epical.transport.kafka.sample import sample_topic  # Kafka's client is slow to load.

    settings, kafka = input_from_environment(), kafka_from_environment(options | {"events_topic": topic})
    sample = sample_topic(kafka, topic, settings, _SAMPLE_ROWS)
    _require_events(topic, sample.events, sample.rejections, "message")
    guessed = guess_topic(sample.events, labels, has_erasures=sample.has_erasures)
    summary = _summary(guessed, sample.events, sample.rejections, "message")
    return task_text(topic, guessed, settings, kafka), summary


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
    return events, rejections


def _require_events(source: str, events: Sized, rejections: list[Rejection], unit: str) -> None:
    if not events:
        cause = f"; {unit} {rejections[0].origin}: {rejections[0].detail}" if rejections else ""
        raise UsageError(f"{source}: found no events{cause}")


def _write_new(output: Path, text: str) -> None:
    try:
        with output.open("x", encoding="utf-8") as task_file:
            task_file.write(text)
    except FileExistsError:
        raise UsageError(f"{output} exists already. Delete it, or name another file with --output") from None
    except OSError as error:
        raise UsageError(f"{output}: {error.strerror}") from None


def _summary(guessed: Guess, events: Sized, rejections: list[Rejection], unit: str) -> list[str]:
    lines = [
        f"Read {len(events):,} events. Text fields: {toml(guessed.text)}. Ignored: {toml(guessed.ignore)}."
    ]
    if guessed.id_from == "key":
        lines.append("The message's key is the id, so a message replaces the last one with its key.")
    if guessed.unlisted:
        lines.append(f"Left out of `fields`, so that their changes are no edits: {toml(guessed.unlisted)}.")
    if rejections:
        first = f"{unit} {rejections[0].origin}: {printable(rejections[0].detail)}"
        lines.append(f"Could not read {len(rejections):,} {unit}s; the first is {first}")
    if guessed.truth is not None:
        lines.append(
            f"{toml(guessed.truth)} looks like the true label, so a simulated oracle answers from it."
        )
    if not guessed.labels:
        lines.append(f"Found no labels, so the file has {toml(PLACEHOLDER_LABELS)}. Put in your own.")
    return lines
