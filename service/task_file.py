"""Loads a task from its TOML file and the environment."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from service.errors import UsageError
from service.task import Task


def load_task(path: Path | str, environ: Mapping[str, str] = os.environ) -> Task:
    try:
        return Task.model_validate(tomllib.loads(Path(path).read_text("utf-8-sig")))
    except (OSError, ValueError, ValidationError) as error:
        raise UsageError(f"{path}: {error}") from None
