"""Makes the reader for a task, with the encoders that the task's key and its state call for."""

import logging
import os
from collections.abc import Collection
from pathlib import Path

from epical.errors import UsageError, missing_extra
from epical.events.settings import AUTO, NONE, InputSettings
from epical.features.encoders import EncoderChoice, FieldEncoder, ImagesEncoder
from epical.features.reader import Encoding, EventReader
from epical.features.vector_file import VectorFile

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
DEFAULT_IMAGE_ENCODER = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
AUTO_VARIABLE = "EPICAL_AUTO_EMBEDDINGS"
"""Names what `auto` stands for on this machine, in place of the default: a model, or `none`."""

log = logging.getLogger(__name__)


class EncoderError(UsageError):
    """Its message is the cause alone."""


def build_reader(
    settings: InputSettings, hidden: Collection[str] = (), origins: Collection[str] = ()
) -> EventReader:
    """A model that a key names, and that of images, is loaded at once.

    `auto` waits for an engine to say what its state has chosen. A reader that is used before that
    chooses as for a new state.
    """
    return _TaskReader(settings, hidden, origins)


def auto_model() -> str | None:
    model = os.environ.get(AUTO_VARIABLE) or DEFAULT_ENCODER
    return None if model == NONE else model


class _TaskReader(EventReader):
    def __init__(self, settings: InputSettings, hidden: Collection[str], origins: Collection[str]):
        super().__init__(settings, hidden, origins=origins)
        self._of_images = [_images_encoder(settings)] if settings.images else []
        if self.images:
            self.images.store.was_encoded = self._of_images[0].has_encoded
        self._plain = Encoding(self._of_images)
        """Without a sentence encoder."""
        self._loaded: dict[str, Encoding] = {}
        self._chosen: Encoding | None = None if settings.chooses_encoder else self._named()
        self._default: Encoding | None = None

    @property
    def encoding(self) -> Encoding:
        return self._chosen or self._new_default()

    def choose_encoder(self, stored: EncoderChoice | None, *, gains: bool = True) -> EncoderChoice:
        key = self._settings.embeddings
        if not self._settings.chooses_encoder:
            return EncoderChoice(key, self.encoding.model)
        # To spell out `auto` asks for an encoder where there is none, and changes nothing where there is one.
        if stored and (stored.key == key or (stored.model and stored.key in (None, AUTO))):
            self._chosen = self._stored(stored.model) if stored.model and self._settings.text else self._plain
            return EncoderChoice(key, stored.model)
        self._chosen = self._new_default() if gains else self._plain
        return EncoderChoice(key, self._chosen.model)

    def keep_vectors_in(self, state: Path | None) -> None:
        for encoder in self._of_images:
            encoder.file = VectorFile(state, encoder.fingerprint) if state else None

    def _named(self) -> Encoding:
        model = self._settings.embeddings
        try:
            return self._load(model) if model and model != NONE else self._plain
        except EncoderError as cause:
            raise UsageError(
                f"input.embeddings: cannot load {model!r}, which must be a Hugging Face model or a folder "
                f"with tokenizer.json and onnx/model.onnx: {cause}"
            ) from None

    def _stored(self, model: str) -> Encoding:
        try:
            return self._load(model)
        except EncoderError as cause:
            raise UsageError(
                f"this task's model reads text with the encoder {model}, which cannot be loaded: {cause}\n"
                "Try again where Hugging Face can be reached, or copy its cache here. Or set "
                f'input.embeddings = "{NONE}", and the model is rebuilt from its answers without the encoder.'
            ) from None

    def _new_default(self) -> Encoding:
        """It is tried only once."""
        if self._default is None:
            self._default, model = self._plain, auto_model()
            try:
                self._default = self._load(model) if model and self.reads_text else self._default
            except EncoderError as cause:
                log.warning(
                    "Going on without a sentence encoder, which takes more answers: cannot load %s (%s). "
                    'A state keeps this choice until you set input.embeddings = "%s"',
                    *(model, cause, model),
                )
        return self._default

    def _load(self, model: str) -> Encoding:
        if model not in self._loaded:
            try:
                from epical.features.embeddings import SentenceEncoder  # Its libraries are slow to load.

                encoder = SentenceEncoder(model)
            except Exception as error:  # these libraries' errors share no other base class
                raise EncoderError(_cause(error)) from None
            encoding = Encoding([FieldEncoder(encoder, self._settings.text), *self._of_images], encoder.name)
            self._loaded[model] = self._loaded[encoder.name] = encoding
        return self._loaded[model]


def _images_encoder(settings: InputSettings) -> ImagesEncoder:
    try:
        from epical.features.image_encoder import ImageEncoder
    except ImportError:
        raise missing_extra("input.images", "images") from None
    model = settings.image_encoder or DEFAULT_IMAGE_ENCODER
    try:
        return ImagesEncoder(ImageEncoder(model), settings.images)
    except Exception as error:  # these libraries' errors share no other base class
        raise UsageError(
            f"cannot load {model}, the encoder of images: {_cause(error)}\n"
            "Try again where Hugging Face can be reached, or set input.image_encoder to a folder with a "
            "DINOv2 model's config.json and model.safetensors."
        ) from None


def _cause(error: Exception) -> str:
    return f"{type(error).__name__}: {error}".strip().partition("\n")[0]
