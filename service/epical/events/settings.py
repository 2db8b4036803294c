"""The `[input]` table."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from epical.settings import SettingsTable

DEEPEST_NESTING = 100
LARGEST_EVENT_BYTES = 2**26
AUTO, NONE = "auto", "none"
"""The values of `embeddings` that name no model."""


class InputSettings(SettingsTable):
    id: str = Field("id", description="The field that identifies an event, or empty if none does.")
    id_from: Literal["field", "key"] = Field(
        "field", description="On Kafka, whether the id is that field or the message's key."
    )
    text: list[str] = Field([], description="Fields to split into words and word pairs.")
    images: list[str] = Field(
        [], description="Fields that hold an image, or a list of them: a path, an address or a data URL."
    )
    image_root: Path | None = Field(
        None, description="The folder in which images' paths start. An event can name no file outside it."
    )
    image_encoder: str | None = Field(
        None,
        min_length=1,
        description="A DINOv2 model on Hugging Face, or its folder; by default, `facebook/dinov2-small`.",
    )
    fields: list[str] | None = Field(
        None,
        min_length=1,
        description="With `text` and `images`, the only fields that are content; by default, all.",
    )
    ignore: list[str] = Field([], description="Fields that reach neither the learner nor a labeller.")
    show_only: list[str] = Field([], description="Fields that labellers see and the learner does not.")
    main_source: str | None = Field(
        None, min_length=1, description="On Kafka, CloudEvents from any other source get the id `SOURCE#ID`."
    )
    embeddings: str | None = Field(
        None,
        min_length=1,
        description="The text's encoder: `auto` for a new state; `none`; a Hugging Face model; a folder.",
    )
    encoding: str = Field("utf-8", description="The encoding of a file that has no byte order mark.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark of numbers such as 1.234, which can be read in two ways."
    )
    sheet: str | None = Field(None, description="The sheet of a workbook; by default, the first that fits.")
    header_rows: int | None = Field(
        None, ge=0, le=10, description="How many rows name a table's columns, or 0; by default, it is found."
    )
    max_unpack_ratio: int = Field(
        200, ge=1, description="How many times its own size a packed file may unpack to, beyond 8 MiB."
    )
    # Escaping can make bytes six times as long, and a Kafka record holds 1 MiB.
    max_bytes: int = Field(
        131_072, ge=2, le=LARGEST_EVENT_BYTES, description="The size of the largest event accepted."
    )
    max_depth: int = Field(
        16, ge=1, le=DEEPEST_NESTING, description="How deeply an event's objects and arrays may nest."
    )
    max_id_length: int = Field(256, ge=1, le=4096, description="The longest id accepted, in characters.")
    max_features: int = Field(20_000, ge=1, description="The most features that one event may have.")

    @property
    def chooses_encoder(self) -> bool:
        return self.embeddings in (None, AUTO)

    @property
    def learned(self) -> list[str]:
        """The fields that the task names for the learner."""
        return [*self.text, *self.images, *(self.fields or ())]

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"unknown encoding {name!r}; Excel on Windows often writes 'cp1252'") from None
        return name

    @model_validator(mode="after")
    def _embeddings_need_text(self) -> Self:
        if self.embeddings not in (None, AUTO, NONE) and not self.text:
            raise ValueError("`embeddings` needs `text`, the fields to embed")
        return self

    @model_validator(mode="after")
    def _fields_are_read_one_way(self) -> Self:
        for read, other in (("text", "show_only"), ("images", "show_only"), ("images", "text")):
            if both := [name for name in getattr(self, other) if name in getattr(self, read)]:
                raise ValueError(f"{both[0]!r} is in `{read}`, which the learner reads, and in `{other}`")
        return self
