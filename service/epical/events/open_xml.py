"""Opens a workbook with openpyxl, and makes up for the parts of the format that it lacks."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.escape import unescape
from openpyxl.xml.constants import REL_NS, SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from epical.errors import UsageError

_STRICT_RELATIONSHIPS = b"http://purl.oclc.org/ooxml/officeDocument/relationships"
_STRICT_NAMESPACES = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": SHEET_MAIN_NS.encode(),
    _STRICT_RELATIONSHIPS: REL_NS.encode(),
}
_DECLARING_BYTES = 2**20

# It warns of each feature that it would lose if it saved the workbook, which it never does here.
warnings.filterwarnings("ignore", module="openpyxl")


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """As they are stored. The library undoes one escape, after which `_x0041_` would be taken for A."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as strings:
                for _, node in iterparse(strings):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(Text.from_tree(node).content)
                        node.clear()


def load_workbook(source: IO[bytes], *, formulas: bool) -> Any:
    reader = _Reader(source, read_only=True, data_only=not formulas, keep_links=False)
    reader.read()
    return reader.wb


def transitional(archive: ZipFile) -> IO[bytes] | None:
    """A copy with the usual namespaces, if the workbook is saved as Strict Open XML."""
    if "_rels/.rels" not in archive.namelist() or _STRICT_RELATIONSHIPS not in archive.read("_rels/.rels"):
        return None
    file = TemporaryFile()  # noqa: SIM115
    with ZipFile(file, "w") as copy:
        for name in archive.namelist():
            with archive.open(name) as old, copy.open(name, "w", force_zip64=True) as new:
                beginning = old.read(_DECLARING_BYTES)
                for strict, usual in _STRICT_NAMESPACES.items():
                    beginning = beginning.replace(b'="' + strict, b'="' + usual)
                new.write(beginning)
                shutil.copyfileobj(old, new)
    return file


def unescaped(text: str) -> str:
    """The escapes stand for UTF-16 units, so an emoji takes two.

    >>> unescaped("_xD83D__xDE00_ _x005F_x0041_")
    '😀 _x0041_'
    """
    if "_x" not in text:
        return text
    return str(unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:  # openpyxl lets through whatever its XML or the archive gives rise to
        raise UsageError(f"cannot read this workbook: {error}") from None
