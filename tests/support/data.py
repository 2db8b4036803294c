"""Finds the public data sets, which are not part of the repository."""

import os
from pathlib import Path

import pytest

_DEFAULT_FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"


def data_file(name: str) -> Path:
    """The file in $EPICAL_DATA. Where it is absent, the calling test is skipped."""
    path = Path(os.environ.get("EPICAL_DATA") or _DEFAULT_FOLDER) / name
    if not path.is_file():
        pytest.skip(f"{name} is not in {path.parent}; set EPICAL_DATA to the folder of public data sets")
    return path
