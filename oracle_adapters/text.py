"""Turns the bytes of any user's file into text."""

import io

from charset_normalizer.utils import identify_sig_or_bom


def text_stream(
    source: io.BufferedReader, encoding: str = "utf-8", errors: str = "strict"
) -> io.TextIOWrapper:
    """A byte order mark overrides `encoding` and is dropped. Every kind of line end becomes a newline."""
    marked, mark = identify_sig_or_bom(source.peek(4))
    if marked not in ("utf_16", "utf_32"):  # these two read the mark themselves
        source.read(len(mark))
    return io.TextIOWrapper(source, marked or encoding, errors)


def decode(content: bytes) -> str:
    r"""
    >>> decode("café\r\n".encode("utf-16")), decode("café".encode("utf-8-sig"))
    ('café\n', 'café')
    """
    return text_stream(io.BufferedReader(io.BytesIO(content))).read()
