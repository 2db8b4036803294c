"""The `[input]` table."""

from pydantic import Field

from service.settings import Table

DEEPEST_NESTING = 100


class InputSettings(Table):
    id: str = Field("id", description="The field that identifies an event.")
    text: list[str] = Field([], description="Fields to split into words and word pairs.")
    ignore: list[str] = Field([], description="Fields that reach neither the learner nor a labeller.")
    embeddings: str | None = Field(
        None,
        min_length=1,
        description="A Hugging Face model, or a folder that holds one, to add a dense vector of the text.",
    )
    # Escaping can make bytes six times as long, and a Kafka record holds 1 MiB.
    max_bytes: int = Field(131_072, ge=2, le=2**26, description="The size of the largest event accepted.")
    max_depth: int = Field(
        16, ge=1, le=DEEPEST_NESTING, description="How deeply an event's objects and arrays may nest."
    )
    max_id_length: int = Field(256, ge=1, le=4096, description="The longest id accepted, in characters.")
    max_features: int = Field(20_000, ge=1, description="The most features that one event may have.")
