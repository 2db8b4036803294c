"""Guesses which fields hold images that Epical may read, and what the folders of a folder of images mean."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from epical.events.content import is_blank
from epical.events.images.folder import IMAGE_SUFFIXES
from epical.events.images.sources import is_address
from oracle_adapters.spelling import LabelSpellings

_MOST = 0.8
_TRIED_FILES, _TRIED_FOLDERS = 20, 100
_INLINE = re.compile(r"data:image/(?!svg)[\w.+-]+;base64,")
_NO_LABEL = re.compile(
    r"\d{3}|^(train(ing)?|test(ing)?|val(id(ation)?)?|dcim|camera|images?|photos?|unsorted|unlabell?ed)$",
    re.IGNORECASE,
)
"""As cameras, dates and the parts of a data set name their folders."""


@dataclass(frozen=True, slots=True)
class ImageGuess:
    fields: list[str] = field(default_factory=list)
    root: Path | None = None
    elsewhere: list[str] = field(default_factory=list)
    """Fields that name images outside the table's folder. Only the user may allow those to be read."""


def guess_images(columns: Mapping[str, list[str]], folder: Path | None) -> ImageGuess:
    """`folder` is the table's. Paths may start there, or in a folder directly inside it."""
    fields, elsewhere, root = list[str](), list[str](), None
    for path, cells in columns.items():
        names = [cell for cell in cells if not is_blank(cell)][:_TRIED_FILES]
        if _mostly([bool(_INLINE.match(name)) for name in names]):
            fields.append(path)
        elif _mostly([Path(name.partition("?")[0]).suffix.lower() in IMAGE_SUFFIXES for name in names]):
            roots = [root] if root else _folders(folder) if folder and not is_address(names[0]) else []
            found = next((each for each in roots if _mostly([_holds(each, name) for name in names])), None)
            (fields if found else elsewhere).append(path)
            root = root or found
    return ImageGuess(fields, root, elsewhere)


def are_labels(folders: Sequence[str], labels: Sequence[str]) -> bool:
    """Whether the folders that hold the images are named after their labels."""
    if labels:
        return all(map(LabelSpellings(labels).find, set(folders)))
    return len(set(folders)) > 1 and not any(map(_NO_LABEL.search, set(folders)))


def _folders(folder: Path) -> list[Path]:
    return [folder, *sorted(filter(os.path.isdir, folder.glob("[!.]*")))[:_TRIED_FOLDERS]]


def _holds(root: Path, name: str) -> bool:
    return os.path.isfile(root / name) and (root / name).resolve().is_relative_to(root.resolve())  # noqa: PTH113


def _mostly(passed: list[bool]) -> bool:
    return bool(passed) and fmean(passed) >= _MOST
