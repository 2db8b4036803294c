"""A real Label Studio, in a virtual environment of its own."""

import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.support.servers import free_port, installed, running

VERSION = "1.23.2"
TOKEN = "0123456789abcdef0123456789abcdef01234567"
PASSWORD = "only-for-tests-1"
OFFLINE = {
    "COLLECT_ANALYTICS": "false",
    "LATEST_VERSION_CHECK": "false",
    "SENTRY_DSN": "",
    "FRONTEND_SENTRY_DSN": "",
}


@contextmanager
def label_studio(scratch):
    """Yields the URL of a server with one user and no project."""
    home = installed(f"label-studio-{VERSION}", _install)
    shutil.copytree(home / "data", scratch / "data")
    with _serve(home, scratch) as url:
        yield url


def _install(home):
    uv = [sys.executable, "-m", "uv", "--quiet", "--system-certs"]
    subprocess.run([*uv, "venv", "--python", sys.executable, home], check=True)
    subprocess.run([*uv, "pip", "install", "--python", home, f"label-studio=={VERSION}"], check=True)
    with _serve(home, home):
        pass  # The first start migrates the database, which takes most of the time. Later runs copy it.


@contextmanager
def _serve(home, folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [
        *(home / "bin/label-studio", "start", "--no-browser", "--data-dir", folder / "data"),
        *("--internal-host", "127.0.0.1", "--port", str(port)),
        *("--username", "labeller-1@example.com", "--password", PASSWORD),
        *("--user-token", TOKEN, "--enable-legacy-api-token"),
    ]
    with running(command, f"{url}/health", folder / "server.log", OFFLINE):
        yield url
