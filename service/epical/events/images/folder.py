"""A folder as a table, with a row for each image in it or in the folders below."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from epical.compact_json import pack
from epical.errors import UsageError
from epical.events.event import Message, Rejection
from epical.events.lines import as_bytes
from epical.events.settings import InputSettings
from epical.events.table import OnUnfinished, Row
from epical.events.table_rows import Layout, WithCells

IMAGE_FIELD, FOLDER_FIELD = "image", "folder"
IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jfif .png .webp .gif .avif .heic .heif .hif .tif .tiff .bmp".split()  # noqa: SIM905
)

_ROWS_IN_A_BLOCK = 500
_SYSTEM_FOLDERS = ("@eaDir", "__MACOSX")
"""They hold thumbnails and metadata under the names of the photos."""
_LAYOUT = Layout(["path", "bytes"], (), None)


class _FolderRow(Message, WithCells):
    pass


class FolderTable:
    def __init__(self, folder: Path, settings: InputSettings, named: Collection[str]):
        """The name of an image's own folder is often its label, so a row has it only if it is `named`."""
        if not (settings.images and settings.image_root):
            raise UsageError(
                "a folder is read as images, so the task needs input.images and input.image_root. "
                "`epical init FOLDER` writes them"
            )
        if not folder.resolve().is_relative_to(root := settings.image_root.resolve()):
            raise UsageError(f"it lies outside input.image_root, {root}. Set that to a folder that holds it")
        self._folder, self._within = folder, folder.resolve().relative_to(root)
        self._id, self._image = settings.id or "id", settings.images[0]
        self._names_folders = FOLDER_FIELD in named
        self.columns = [self._id]

    def blocks(self, on_unfinished: OnUnfinished) -> Iterator[Sequence[Row]]:
        paths = self._paths()
        for first in range(0, len(paths), _ROWS_IN_A_BLOCK):
            some = enumerate(paths[first : first + _ROWS_IN_A_BLOCK], first + 1)
            yield [self._row(path, str(number)) for number, path in some]

    def originals(self) -> Iterator[dict[str, Any]]:
        return ({self._id: as_bytes(path).decode(errors="replace")} for path in self._paths())

    def _paths(self) -> list[str]:
        if not (paths := sorted(_images_under(self._folder, ""))):
            raise UsageError("this folder holds no image")
        return paths

    def _row(self, path: str, origin: str) -> Row:
        name = (self._within / path).as_posix()
        if as_bytes(name).decode(errors="replace") != name:
            return Rejection(origin, "bad_encoding", "the file's name is not UTF-8", as_bytes(path))
        fields = {self._id: path, self._image: name}
        if self._names_folders and "/" in path:
            fields[FOLDER_FIELD] = path.split("/")[-2]
        # A file is recognised under any task by these cells. The size shows most photos that were replaced.
        row = _FolderRow(pack(fields), origin)
        row.cells = [path, str(os.lstat(self._folder / path).st_size)]
        row.layout, row.text = _LAYOUT, ",".join(row.cells)
        return row


def _images_under(folder: Path, prefix: str) -> Iterator[str]:
    """A link to a folder is not followed, and what is hidden is left out."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _images_under(folder / entry.name, f"{prefix}{entry.name}/")
            elif Path(entry.name).suffix.lower() in IMAGE_SUFFIXES:
                yield prefix + entry.name
