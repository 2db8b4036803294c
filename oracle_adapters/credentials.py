"""The keys that say where a back end is and how to log in to it."""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Self

import httpx
from pydantic import AfterValidator, BaseModel, Field, SecretStr, model_validator

from oracle_adapters.contract import OracleError
from oracle_adapters.text import decode


def _without_secrets(url: str) -> str:
    try:
        parts = httpx.URL(url)
    except httpx.InvalidURL:
        parts = httpx.URL()
    if parts.scheme not in ("http", "https") or not parts.host:
        raise ValueError("should be an address that starts with http:// or https://")
    if parts.userinfo or parts.query or parts.fragment:
        raise ValueError("should have no user, password, query or fragment")
    return url.rstrip("/")


Address = Annotated[str, AfterValidator(_without_secrets)]
"""A URL that is safe to log and to append a path to."""


def read_secrets(path: Path) -> list[str]:
    """The words of a file. It is read at each use, so a secret can be replaced without a restart."""
    try:
        return decode(path.read_bytes()).split()
    except OSError as error:
        raise OracleError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise OracleError(f"cannot read {path}: save it as UTF-8") from None


class Credentials(BaseModel):
    needs_token: ClassVar[bool] = True

    token: SecretStr | None = Field(None, description="The API token. Set it from the environment.")
    token_file: Path | None = Field(None, description="A file that holds the token instead.")

    @model_validator(mode="after")
    def _one_token(self) -> Self:
        if self.token and self.token_file:
            raise ValueError("set either token or token_file")
        if self.needs_token and not self.token and not self.token_file:
            raise ValueError("set token, from the environment, or token_file")
        return self

    def read_token(self) -> str:
        """Empty if none is set."""
        inline = self.token.get_secret_value() if self.token else ""
        token = " ".join(read_secrets(self.token_file)) if self.token_file else inline.strip()
        if self.token_file and not token:
            raise OracleError(f"{self.token_file} is empty")
        # An HTTP library's own complaint about a header would quote it.
        if not re.fullmatch(r"[!-~]*", token):
            raise OracleError("the token must be one word of ASCII characters", retryable=False)
        return token
