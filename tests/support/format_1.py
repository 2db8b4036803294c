"""Unpacks the state that the first release wrote. tests/state/format_1/README.md describes it."""

import gzip
from pathlib import Path

import orjson

FIXTURES = Path(__file__).parents[1] / "state" / "format_1"


def unpack(name, folder):
    """Return what the first release read from it."""
    for packed in (FIXTURES / name).rglob("*.gz"):
        path = folder / packed.relative_to(FIXTURES / name).with_suffix("")
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.decompress(packed.read_bytes()))
    return orjson.loads((folder / "expected.json").read_bytes())
