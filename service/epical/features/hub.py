"""Finds the files of a Hugging Face model. The network is asked only for what this machine lacks."""

import logging
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from huggingface_hub import model_info, snapshot_download
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

BUILT_IN = Path(sys.prefix, "share/epical/models")
"""A cache that is only read. The image has the default encoder there."""
_REPLY_SECONDS = 4

log = logging.getLogger(__name__)


def cached(model: str, files: Sequence[str], without: str | None = None) -> Path | None:
    """`model` is `OWNER/NAME`, or `OWNER/NAME@REVISION`. The folder is named after its commit."""
    name, _, revision = model.partition("@")
    for cache in (BUILT_IN, None):
        with suppress(LocalEntryNotFoundError):
            return Path(
                snapshot_download(
                    name,
                    revision=revision or None,
                    cache_dir=cache,
                    allow_patterns=list(files),
                    ignore_patterns=without,
                    local_files_only=True,
                )
            )
    return None


def download(model: str, files: Sequence[str], without: str | None = None, *, quiet: bool = False) -> Path:
    name, _, revision = model.partition("@")
    # The download itself has no time limit, and would wait minutes behind a firewall that drops packets.
    model_info(name, revision=revision or None, timeout=_REPLY_SECONDS)
    if not quiet:
        log.info("Downloading the encoder %s. Later runs will find it on this machine", name)
    with nullcontext() if sys.stderr.isatty() and not quiet else disable_progress_bars():
        found = snapshot_download(
            name, revision=revision or None, allow_patterns=list(files), ignore_patterns=without
        )
    return Path(found)
