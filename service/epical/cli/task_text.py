"""The text of the task file that `epical init` writes."""

import json
import re
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from epical.events.settings import InputSettings
from epical.task.guess import Guess
from epical.task.kafka import KafkaSettings

_LABELS_ON_A_LINE = 12
_GUESSED_KEYS = {"id", "id_from", "main_source", "text", "images", "fields", "show_only", "ignore"}

_TEMPLATE = """\
name = {name}  # the prefix of the Kafka topics
{questions}[input]
# What identifies an event. One without this field is named by its place in the stream.
id = {id}
{id_from}{main_source}# Split into words. Any other value is a number or a category.
text = {text}
{embeddings}{images}{fields}# Labellers see these and the learner does not: dates, links and codes.
show_only = {show_only}
# Hidden from the learner and from labellers. Add any field that gives the label away.
ignore = {ignore}
{file_settings}
[learner]
target_error = 0.02  # the share of imputed labels that may be wrong

{kafka}# Oracles are asked in order: what one cannot answer goes to the next.
{oracles}"""

_QUESTION = """\
question = {text}  # what an oracle is asked
labels = {labels}  # two or more
{multiple}
[{table}descriptions]
# What each label means, for whoever answers and for the model, as in:
# {first_label} = "A line that tells it from the others"

"""
_MULTIPLE = "multiple = true  # an event takes any number of them, as tags\n"
_ID_FROM_KEY = 'id_from = "key"  # on Kafka, the message\'s key is the id instead\n'
_MAIN_SOURCE = "main_source = {source}  # CloudEvents from any other source get the id SOURCE#ID\n"
_EMBEDDINGS = """\
# A sentence encoder, which is downloaded once, reads English text too. "none" turns it off.
# embeddings = "auto"
"""
_IMAGES = """\
# Labellers see these as pictures, and an encoder, which is downloaded once, reads them.
images = {images}
"""
_IMAGE_ROOT = "image_root = {root}  # their paths start here, and none may lead outside\n"
_FIELDS = """\
# The learner sees only these. A change of any other field, or a new field, is no edit.
fields = {fields}
"""
_KAFKA = """\
[kafka]
{keys}start = {start}  # where a new task begins: "earliest", "latest" or a time
{secrets}
"""
_SIMULATED = """\
[[oracles]]
kind = "simulated"  # answers from a field of the event, which the learner never sees
truth = {truth}
"""
_KNOWN_FIELD = "known_field = {truth}  # nobody is asked about an event that has its label here\n"
_HUMAN = """\
[[oracles]]
kind = "human"  # people answer on the labelling page
"""


def task_text(name: str, guessed: Guess, settings: InputSettings, kafka: KafkaSettings | None = None) -> str:
    root = guessed.images.root
    guessed_keys = _GUESSED_KEYS | {"image_root"} if root else _GUESSED_KEYS
    needed = settings.model_dump(exclude_defaults=True, exclude=guessed_keys)
    images = _IMAGES.format(images=toml(guessed.images.fields)) if guessed.images.fields else ""
    needed = ({"decimal": guessed.decimal} if guessed.decimal else {}) | needed
    return _TEMPLATE.format(
        name=toml(re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:60].lower() or "events"),
        questions=_questions(guessed),
        id=toml(guessed.id or ("" if guessed.id_repeats or guessed.id_from == "key" else "id")),
        id_from=_ID_FROM_KEY * (guessed.id_from == "key"),
        main_source=_MAIN_SOURCE.format(source=toml(settings.main_source)) if settings.main_source else "",
        text=toml(guessed.text),
        embeddings=_EMBEDDINGS * bool(guessed.text and not settings.embeddings),
        images=images + (_IMAGE_ROOT.format(root=toml(root.as_posix())) if root else ""),
        fields=_FIELDS.format(fields=toml(guessed.fields)) if guessed.fields else "",
        show_only=toml(guessed.show_only),
        ignore=toml(guessed.ignore),
        file_settings=_lines(needed),
        kafka=_kafka_table(kafka) if kafka else "",
        oracles=_oracles(guessed),
    )


def labels_of(found: list[str]) -> list[str]:
    """With placeholders for those that nobody has named."""
    if len(found) == 1:
        return [*found, f"not {found[0]}"]
    return found or ["yes", "no"]


def toml(value: Any) -> str:
    """JSON's spelling is TOML's too, once what cannot be seen is escaped. It is safe on a terminal."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{toml(key)} = {toml(each)}" for key, each in value.items()) + " }"
    text = json.dumps(str(value.absolute()) if isinstance(value, Path) else value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08X}" for letter in text)


def _questions(guessed: Guess) -> str:
    if not (guessed.truth and guessed.truth.questions):
        return _question("", guessed.labels, multiple=guessed.multiple)
    return "\n" + "".join(
        f"[[questions]]\nname = {toml(name)}\n{_question(name, each.labels, multiple=each.multiple)}"
        for name, each in guessed.truth.questions.items()
    )


def _question(name: str, found: list[str], *, multiple: bool) -> str:
    labels, subject = labels_of(found), f" for {name}" * bool(name)
    one_a_line = "[\n" + "".join(f"    {toml(label)},\n" for label in labels) + "]"
    return _QUESTION.format(
        text=toml(f"Which labels fit{subject}?" if multiple else f"Which label fits{subject}?"),
        labels=toml(labels) if len(labels) <= _LABELS_ON_A_LINE else one_a_line,
        multiple=_MULTIPLE * multiple,
        table="questions." * bool(name),
        first_label=toml(labels[0]),
    )


def _oracles(guessed: Guess) -> str:
    if not (truth := guessed.truth):
        return _HUMAN
    return (_SIMULATED if truth.is_complete else _HUMAN + _KNOWN_FIELD).format(truth=toml(truth.field))


def _kafka_table(kafka: KafkaSettings) -> str:
    given = {"bootstrap_servers": kafka.bootstrap_servers}
    given |= kafka.model_dump(exclude_defaults=True, exclude={"start"})
    secrets = [key for key, value in given.items() if isinstance(value, SecretStr)]
    return _KAFKA.format(
        keys=_lines({key: value for key, value in given.items() if key not in secrets}),
        start=toml(str(kafka.start)),
        secrets="".join(
            f"# Keep EPICAL_KAFKA__{key.upper()} set: it is not written here.\n" for key in secrets
        ),
    )


def _lines(keys: dict[str, Any]) -> str:
    return "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())
