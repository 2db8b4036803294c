"""The model in use as one file, which needs no task file and no state.

It is a zip of `predictor.json` and the predictor's parts. Nothing in it is code, and zip's checksums show
any damage.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo, is_zipfile

import orjson
from pydantic import BaseModel

from epical.errors import UsageError
from epical.events.event import Message
from epical.events.settings import NONE, InputSettings
from epical.features.build import build_reader
from epical.features.reader import EventReader
from epical.label_space import LabelSpace
from epical.models.boundary import ModelSettings, Parts
from epical.models.kernel.predictor import with_kernels_folded
from epical.models.novelty import without_landmarks
from epical.models.registry import trainer_class
from epical.runtime.prediction import Model
from epical.runtime.usual_fields import FieldKind
from epical.task.file import input_from_environment
from epical.task.schema import Task
from oracle_adapters import Form

# Raise this whenever the last release would misread a new file, and go on reading every earlier format.
FORMAT = 1

_HEADER, _PARTS = "predictor.json", "parts/"
_HEADER_NAME_AT = 30
"""A zip names its first member at this byte, so even the start of a file tells what it is."""
_AS_TEXT = "\ufeffPK".encode("utf-16-le")
_FEATURE_KEYS = ("id", "text", "images", "fields", "ignore", "show_only")
"""The other keys of `[input]` say how a file is written, or where encoders and images are, and may differ."""


class _Header(BaseModel):
    format: int
    release: str
    labels: list[str]
    questions: dict[str, bool] = {"": False}
    """By name: whether it takes several labels."""
    input: InputSettings
    """Its `embeddings` names the encoder."""
    hidden_fields: list[str]
    image_origins: list[str] = []
    usual_fields: dict[str, FieldKind]
    encoder_fingerprint: str | None
    family: str
    parts: list[str]
    """Zip has no checksum of its own list."""


@dataclass(frozen=True, slots=True)
class PredictorFile:
    labels: list[str]
    input: InputSettings
    hidden_fields: list[str]
    model: Model

    @property
    def form(self) -> Form:
        return self.model.labels.form


def pack_predictor(model: Model, task: Task) -> bytes:
    """The same model always gives the same bytes."""
    parts = with_kernels_folded(without_landmarks(model.predictor.parts()))
    header = _Header(
        format=FORMAT,
        release=version("epical"),
        labels=task.labels,
        questions=task.form.multiple,
        input=model.reader.settings,
        hidden_fields=task.hidden_fields,
        image_origins=task.web.image_origins if task.input.images else [],
        usual_fields=model.usual_fields,
        encoder_fingerprint=model.reader.encoding.fingerprint,
        family=task.learner.rule.model,
        parts=sorted(parts),
    )
    with ZipFile(file := BytesIO(), "w") as archive:
        archive.writestr(ZipInfo(_HEADER), header.model_dump_json(indent=2))
        for name in header.parts:
            archive.writestr(ZipInfo(_PARTS + name), parts[name], ZIP_DEFLATED, compresslevel=1)
    return file.getvalue()


def read_predictor(path: Path, image_root: Path | None = None) -> PredictorFile:
    try:
        with path.open("rb") as file:
            header, parts = _members(str(path), file if file.seekable() else BytesIO(file.read()))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    return _loaded(str(path), header, parts, image_root)


def unpack_predictor(name: str, content: bytes, image_root: Path | None) -> PredictorFile:
    return _loaded(name, *_members(name, BytesIO(content)), image_root)


def _loaded(path: str, header: _Header, parts: Parts, image_root: Path | None) -> PredictorFile:
    """Variables such as EPICAL_INPUT__ENCODING override its `[input]`, as they do a task file's."""
    settings = input_from_environment(under=header.input)
    settings = settings.model_copy(update={"image_root": image_root or settings.image_root})
    for key in _FEATURE_KEYS:
        if getattr(settings, key) != getattr(header.input, key):
            raise UsageError(
                f"{path} has learned with another input.{key}. Unset EPICAL_INPUT__{key.upper()}"
            )
    reader = _reader(path, header, settings)
    with _as_damage(path):
        labels = LabelSpace(Form.of(header.labels, header.questions))
        predictor = trainer_class(header.family).load_predictor(ModelSettings(labels.coding), parts)
        if predictor.logits(reader.read([Message(b"{}", "trial")]).views).shape[1] != len(header.labels):
            raise ValueError("its model has other labels")
    model = Model(labels, reader, predictor, header.usual_fields)
    return PredictorFile(header.labels, settings, header.hidden_fields, model)


def begins_as_predictor(file: IO[bytes]) -> bool:
    file.seek(0)
    start = file.read(_HEADER_NAME_AT + len(_HEADER))
    return start.startswith(b"PK") and start[_HEADER_NAME_AT:] == _HEADER.encode()


def _members(path: str, file: IO[bytes]) -> tuple[_Header, Parts]:
    with _as_damage(path):
        if file.read(len(_AS_TEXT)) == _AS_TEXT:
            raise UsageError(f"{path} was saved as text, as PowerShell's > does. Export it with --output")
        if not begins_as_predictor(file) and not (is_zipfile(file) and _HEADER in ZipFile(file).namelist()):
            raise UsageError(
                f"{path} is no predictor file. Write one with `epical export --format predictor`"
            )
        with ZipFile(file) as archive:
            fields = orjson.loads(archive.read(_HEADER))
            if fields["format"] > FORMAT:
                raise UsageError(
                    f"{path} has format {fields['format']}, from Epical {fields['release']}. "
                    f"This release reads up to format {FORMAT}: upgrade Epical"
                )
            header = _Header.model_validate(fields)
            return header, {name: archive.read(_PARTS + name) for name in header.parts}


def _reader(path: str, header: _Header, settings: InputSettings) -> EventReader:
    wanted = f"{path} needs the encoder {header.input.embeddings}"
    try:
        reader = build_reader(settings, header.hidden_fields, header.image_origins)
    except UsageError as error:
        if not header.input.embeddings or header.input.embeddings == NONE:
            raise
        raise UsageError(
            f"{error}\n{wanted}. EPICAL_INPUT__EMBEDDINGS can name a folder that holds it"
        ) from None
    if reader.encoding.fingerprint != header.encoder_fingerprint:
        if settings.images:
            raise UsageError(f"{path} needs the encoders of its images and text as they were when it learned")
        if not header.encoder_fingerprint:
            raise UsageError(f"{path} has learned without an encoder. Unset EPICAL_INPUT__EMBEDDINGS")
        raise UsageError(
            f"{wanted} as it was when the model learned, and {settings.embeddings} has other files"
        )
    return reader


@contextmanager
def _as_damage(path: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # zip's, JSON's, numpy's and LightGBM's errors share no other base class
        cause = str(error).partition("\n")[0]
        raise UsageError(
            f"{path} is damaged or cut short ({type(error).__name__}: {cause}). Copy or export it again"
        ) from None
