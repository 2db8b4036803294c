"""The file of named labellers. It holds the hashes of their tokens, never a token."""

import hashlib
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from epical.errors import UsageError
from oracle_adapters.text import decode

Name = Annotated[str, Field(pattern=r"^\w[\w .@+'-]{0,63}$")]


class Labeller(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    token_sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    decides: bool = False
    oracles: list[str] | None = None
    """The `human` oracles that they answer for; None for all."""


Labellers = dict[Name, Labeller]


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    labellers: Labellers = {}


def has_owner(labellers: Labellers) -> bool:
    """The owner stays until someone else may decide."""
    return not any(one.decides for one in labellers.values())


def new_token() -> str:
    return secrets.token_urlsafe(32)


def token_hash(token: str) -> str:
    """Tokens are 256 random bits, so a fast hash with no salt is enough."""
    return hashlib.sha256(token.encode()).hexdigest()


def read_labellers(path: Path) -> Labellers:
    try:
        return _File.model_validate_json(decode(path.read_bytes())).labellers
    except FileNotFoundError:
        return {}
    except (OSError, UnicodeError) as error:
        raise UsageError(f"cannot read the labellers in {path}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
        raise UsageError(f"{path} is not a labellers file of this release: {cause}") from None


@contextmanager
def editing_labellers(path: Path) -> Iterator[Labellers]:
    """Replace the file in one step. The draft is also the lock, so no edit can undo a revocation."""
    draft = path.with_name(f"{path.name}.lock")
    try:
        draft.touch(exist_ok=False)
    except FileExistsError:
        raise UsageError(f"{path} is being edited. If it is not, delete {draft}.") from None
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from error
    try:
        labellers = read_labellers(path)
        yield labellers
        draft.write_text(_File(labellers=labellers).model_dump_json(indent=2) + "\n", encoding="utf-8")
        draft.replace(path)
    except BaseException:
        draft.unlink()
        raise
