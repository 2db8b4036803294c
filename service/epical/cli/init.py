"""`epical init`: a commented task file from a sample of the user's events."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from epical.cli.label_list import split_labels
from epical.cli.summary import best_case_in_words
from epical.cli.task_text import labels_of, task_text, toml
from epical.cli.terminal import printable
from epical.control.forecast import best_case
from epical.control.target import Target
from epical.errors import UsageError
from epical.events.event import Message, Rejection
from epical.events.files import read_messages
from epical.events.images.folder import FOLDER_FIELD, IMAGE_FIELD
from epical.events.parsing import BadEventError, parse_object
from epical.events.repeated_ids import RepeatedIds
from epical.events.settings import InputSettings
from epical.task.file import input_from_environment, kafka_from_environment
from epical.task.guess import Guess, guess, guess_folder
from epical.task.guess_labels import Truth, may_hold_label
from epical.task.guess_topic import guess_topic, main_source
from epical.task.guess_truth import Hints
from epical.task.learner import DEFAULT_TARGET_ERROR
from oracle_adapters.label_reader import paths_of

_SAMPLE_ROWS, _COUNTED_ROWS = 2000, 4000
_DEFAULT_TARGET = Target(DEFAULT_TARGET_ERROR, None)
_PACKED_SUFFIXES = (".gz", ".zst")
_TABLE_SUFFIXES = (".xlsx", ".parquet")

_HintsFor = Callable[[Sequence[dict[str, Any]]], Hints]
"""The events tell where the labels of `--labels` end."""


def init(
    file: Annotated[
        str | None,
        typer.Argument(help="CSV, xlsx, Parquet, JSON, a folder of images, or - for standard input."),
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
    multiple: Annotated[
        bool, typer.Option("--multiple", help="An event takes any number of the labels.")
    ] = False,
    label_fields: Annotated[
        list[str] | None,
        typer.Option(
            "--label-field",
            metavar="FIELD",
            help="The field that holds labels. Repeat it for several questions.",
        ),
    ] = None,
) -> None:
    """Write a commented task file from a sample of your events."""

    def hints(events: Sequence[dict[str, Any]]) -> Hints:
        return Hints(split_labels(labels, events), label_fields or (), multiple)

    if file and not (topic or bootstrap_servers or schema_registry_url):
        read = _from_folder if file != "-" and Path(file).is_dir() else _from_file
        text, summary, command = read(file, hints, output)
    elif topic and not file:
        options = {"bootstrap_servers": bootstrap_servers, "schema_registry_url": schema_registry_url}
        text, summary = _from_topic(topic, options, hints)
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


def _from_file(file: str, hints_for: _HintsFor, output: Path) -> tuple[str, list[str], str]:
    """The task file, a summary, and the command to run next."""
    settings, path = input_from_environment(), Path(file)
    rows = _rows(file, settings)
    first = list(islice(rows, _SAMPLE_ROWS))
    events, rejections = list(_events(first)), [row for row in first if isinstance(row, Rejection)]
    _require_events(file, events, rejections, "row")
    hints, id_repeats = hints_for(events), RepeatedIds(settings, events).are_no_ids
    can_reread = file != "-" and path.is_file()

    def guess_from(sample: list[dict[str, Any]]) -> Guess:
        all_events = _events(_rows(file, settings)) if can_reread else None
        folder = path.parent if can_reread else None
        return guess(sample, hints, id_repeats=id_repeats, all_events=all_events, folder=folder)

    guessed = guess_from(events)
    if can_reread and not guessed.truth:
        later = list(
            islice((each for each in _events(rows) if may_hold_label(each, hints.labels)), _SAMPLE_ROWS)
        )
        guessed = guess_from(events + later) if later else guessed

    stem = Path(path.stem).stem if path.suffix.lower() in _PACKED_SUFFIXES else path.stem
    command = _label_command(file, output, guessed)
    labelled = shlex.quote(f"{stem}-labelled{path.suffix}")
    command += f" --output {labelled}" if path.suffix.lower() in _TABLE_SUFFIXES else " > records.jsonl"
    summary = _summary(guessed, events, rejections, "row")
    counted = sum(1 for _ in islice(_events(_rows(file, settings)), _COUNTED_ROWS)) if can_reread else 0
    summary += _forecast(counted, guessed)
    return task_text(stem, _seen_from(output, guessed), settings), summary, command


def _from_folder(folder: str, hints_for: _HintsFor, output: Path) -> tuple[str, list[str], str]:
    settings, name = input_from_environment(), Path(folder).resolve().name
    keys = {"id": "id", "images": [IMAGE_FIELD], "image_root": Path(folder), "ignore": [FOLDER_FIELD]}
    rows = list(_rows(folder, settings.model_copy(update=keys)))
    events, rejections = list(_events(rows)), [row for row in rows if isinstance(row, Rejection)]
    _require_events(folder, events, rejections, "image")
    if (hints := hints_for(events)).fields:
        raise UsageError(
            "--label-field is for a table: the labels in a folder of images are its folders' names"
        )
    guessed = guess_folder(Path(folder), events, hints)
    summary = [*_summary(guessed, events, rejections, "image"), *_forecast(len(events), guessed)]
    command = f"{_label_command(folder, output, guessed)} --output {shlex.quote(f'{name}-labelled.csv')}"
    return task_text(name, _seen_from(output, guessed), settings), summary, command


def _asks_people(guessed: Guess) -> bool:
    return not (guessed.truth and guessed.truth.is_complete)


def _label_command(source: str, output: Path, guessed: Guess) -> str:
    state = ["--state", "state"] if _asks_people(guessed) else []
    return shlex.join(["epical", "label", source, "--task", str(output), *state])


def _forecast(counted: int, guessed: Guess) -> list[str]:
    unlabelled = counted - (guessed.truth.labelled if guessed.truth and _asks_people(guessed) else 0)
    best = best_case(unlabelled, _DEFAULT_TARGET) if counted < _COUNTED_ROWS and unlabelled > 0 else None
    return [best_case_in_words(best)] if best else []


def _seen_from(output: Path, guessed: Guess) -> Guess:
    """A folder of images that lies beside the task file can be moved along with it."""
    if not guessed.images.root:
        return guessed
    root, home = guessed.images.root.resolve(), output.resolve().parent
    is_beside = str(output) != "-" and root.is_relative_to(home)
    return replace(
        guessed, images=replace(guessed.images, root=root.relative_to(home) if is_beside else root)
    )


def _from_topic(topic: str, options: dict[str, str | None], hints_for: _HintsFor) -> tuple[str, list[str]]:
    from epical.transport.kafka.sample import sample_topic  # Kafka's client is slow to load.

    settings, kafka = input_from_environment(), kafka_from_environment(options | {"events_topic": topic})
    sample = sample_topic(kafka, topic, settings, _SAMPLE_ROWS)
    _require_events(topic, sample.events, sample.rejections, "message")
    hints = hints_for([each.fields for each in sample.events])
    guessed = guess_topic(sample.events, hints, has_erasures=sample.has_erasures)
    if not settings.main_source and guessed.id_from != "key":
        settings = settings.model_copy(update={"main_source": main_source(sample.events)})
    summary = _summary(guessed, sample.events, sample.rejections, "message")
    return task_text(topic, guessed, settings, kafka), summary


def _rows(file: str, settings: InputSettings) -> Iterator[dict[str, Any] | Rejection]:
    for row in read_messages(file, settings, typed_cells=False):
        try:
            yield parse_object(row.payload, settings)[0] if isinstance(row, Message) else row
        except BadEventError as error:
            yield error.rejection(row.origin, row.payload if isinstance(row, Message) else b"")


def _events(rows: Iterable[dict[str, Any] | Rejection]) -> Iterator[dict[str, Any]]:
    return (row for row in rows if isinstance(row, dict))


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
    ignored = toml(guessed.ignore)
    lines = [f"Read {len(events):,} events. Text fields: {toml(guessed.text)}. Ignored: {ignored}."]
    if guessed.images.fields:
        lines.append(f"Read as images, which needs the images extra: {toml(guessed.images.fields)}.")
    if guessed.images.elsewhere:
        lines.append(
            f"To learn from the images in {toml(guessed.images.elsewhere)}, list that in input.images alone, "
            "and allow their folder in input.image_root or their site in web.image_origins."
        )
    if guessed.show_only:
        lines.append(f"Shown to labellers, and not learned from: {toml(guessed.show_only)}.")
    if guessed.id_from == "key":
        lines.append("The message's key is the id, so a message replaces the last one with its key.")
    if guessed.unlisted:
        lines.append(f"Left out of `fields`, so that their changes are no edits: {toml(guessed.unlisted)}.")
    if rejections:
        first = f"{unit} {rejections[0].origin}: {printable(rejections[0].detail)}"
        lines.append(f"Could not read {len(rejections):,} {unit}s; the first is {first}")
    if truth := guessed.truth:
        share = f"{truth.labelled:,} of {truth.rows:,} {unit}s"
        field = " with ".join(map(toml, paths_of(truth.field)))
        lines.append(
            f"{field} looks like the true label, so a simulated oracle answers from it."
            if truth.is_complete
            else f"{field} labels {share}, and nobody is asked about those."
        )
    lines += _kinds_in_words(truth) if truth else []
    if truth and truth.strays:
        lines.append(
            f"It also holds {toml(truth.strays[:5])}. Add those to `labels`, or clear them in the events."
        )
    if len(guessed.labels) < 2:
        found = "one label" if guessed.labels else "no labels"
        lines.append(f"Found {found}, so the file has {toml(labels_of(guessed.labels))}. Put in your own.")
    return lines


def _kinds_in_words(truth: Truth) -> Iterator[str]:
    if truth.questions:
        yield f"Each of {toml(list(truth.questions))} is a question. Put in what each one asks."
    for each in (each for each in truth.questions.values() or [truth] if each.multiple):
        yield f"{toml(each.field)} holds {len(each.labels):,} tags, of which an event takes any number."
        if each.labelled < each.rows:
            yield "An empty cell there counts as not labelled. Write [] where no tag fits."
