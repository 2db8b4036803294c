"""Files that people take for tables, and that are none. Each is refused by its name."""

import re

from epical.errors import UsageError

_REFERENCES = "Export the references as CSV, as Zotero and EndNote can"
_TABLE = "Save or export its rows as CSV, xlsx or JSON Lines"
# Catalogues write comments, or lines such as `Provider: ...`, above the first reference.
_PREAMBLE = r"(?:(?:[%#].*|[\w -]+:.*|\d+\.|\s*)\n)*+"
_FORMATS = [
    ("a RIS file", _PREAMBLE + r"TY  ?- ", _REFERENCES),
    ("a BibTeX file", _PREAMBLE + r"\s*@[A-Za-z]+\s*\{", _REFERENCES),
    ("a PubMed file", r"PMID- ", _REFERENCES),
    ("an EndNote file", r"%0 ", _REFERENCES),
    ("a Web of Science file", r"FN .*\nVR ", _REFERENCES),
    (
        "a web page",
        r"(?is:(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|meta|table)\b)",
        _TABLE,
    ),
    ("an XML file", r"<\?xml|<!DOCTYPE |<[\w:.-]+(\s[^<>]*)?>\s*<\w", _TABLE),
    ("a PDF file", r"%PDF-", _TABLE),
    ("an RTF document", r"\{\\rtf", _TABLE),
    ("an ARFF file", _PREAMBLE + r"(?i:@relation )", _TABLE),
    ("a YAML file", r"(---\n)?- [\w-]+: .*\n  [\w-]+:", _TABLE),
    (
        "an SQL dump",
        r"(?:(?:--.*|/\*.*|SET .*|\s*)\n)*+(CREATE TABLE|INSERT INTO|DROP TABLE|PRAGMA) ",
        _TABLE,
    ),
    ("a mailbox", r"From \S+ .*\d{4}\n[\w-]+: ", _TABLE),
    ("a calendar or an address book", r"BEGIN:V(CALENDAR|CARD)\n", _TABLE),
    ("a file of subtitles", r"WEBVTT|1\n[\d:,]+ --> ", _TABLE),
    ("an SQLite database", "SQLite format 3\0", _TABLE),
]
_BINARY = re.compile("[\x00-\x08]")


def refuse_other_formats(beginning: str) -> None:
    for name, pattern, remedy in _FORMATS:
        if re.match(pattern, beginning):
            raise UsageError(f"this is {name}, and not a table. {remedy}")


def require_text(line: str) -> None:
    if _BINARY.search(line):
        raise UsageError(
            "this is not CSV, xlsx, Parquet or JSON, plain or packed with gzip or zstd. "
            "For UTF-16 with no byte order mark, set input.encoding"
        )
