"""Remedies for the failures that come of running in Epical's image. Elsewhere each is empty."""

import os
from urllib.parse import urlsplit

HOST = "host.docker.internal"
_LOOPBACK = "localhost", "127.0.0.1", "::1"


def remedy_for_connection(url: str) -> str:
    parts = urlsplit(url)
    if not (_is_in_image() and parts.hostname in (HOST, *_LOOPBACK)):
        return ""
    return (
        f". From a container, the host is {parts.scheme}://{HOST}{f':{parts.port}' if parts.port else ''}. "
        "On Linux a server there must listen on Docker's bridge, usually 172.17.0.1, and not on 127.0.0.1"
    )


def remedy_for_permission(message: str) -> str:
    if not (_is_in_image() and "Permission denied" in message):
        return ""
    return (
        f"\nThis container runs as user {os.getuid()}. To work in a folder of yours, give `docker run` the "
        'option --user "$(id -u):$(id -g)". In the Compose stack, let that user read the file and its folder.'
    )


def _is_in_image() -> bool:
    return bool(os.environ.get("EPICAL_IN_IMAGE"))
