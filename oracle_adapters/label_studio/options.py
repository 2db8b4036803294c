"""The keys that the `label_studio` oracle adds to its table."""

from pydantic import Field

from oracle_adapters.credentials import Address, Credentials


class LabelStudioOptions(Credentials):
    url: Address = Field(description="The server, such as https://label-studio.example.org.")
    project: int | None = Field(
        None, ge=1, description="The number of a project to adopt; by default, one is made for the task."
    )
    annotations: int = Field(
        1, ge=1, le=100, description="How many people annotate each query. Several are combined as votes."
    )
    annotation_cost: float = Field(0, ge=0, description="The cost of each annotation.")
    poll_seconds: float = Field(5, ge=0, description="How often to look for annotations.")
