"""Builds the Dockerfile with buildah, on a base made by debootstrap: no engine and no registry."""

import os
import shutil
import subprocess

from tests.deploy.compose import add_plug_in, copy_clone
from tests.support.servers import installed, unavailable

CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"


class Image:
    def __init__(self, store):
        self._store = store
        self._container = None
        self.clone = copy_clone(store / "clone")
        self._packages = f".[images,msk,registry] {add_plug_in(self.clone)}"

    def build(self, *options):
        if not (shutil.which("buildah") and shutil.which("debootstrap") and os.geteuid() == 0):
            unavailable("needs buildah, debootstrap and root")
        root = installed("bookworm-python", _bootstrap)
        base = self._buildah("from", "scratch")
        self._buildah("add", base, root, "/")
        hub = {name: value for name, value in os.environ.items() if name.startswith("HF_HUB_")}
        settings = {"SSL_CERT_FILE": CERTIFICATES} | {
            name: hub[name] for name in hub.keys() - {"HF_HUB_CACHE"}
        }
        self._buildah("config", *(f"--env={name}={value}" for name, value in settings.items()), base)
        self._buildah("commit", "--rm", base, "localhost/base")
        self.build_again(*options)
        return self

    def build_again(self, *options):
        """Return the log. Only `--layers` keeps a cache, which makes a first build much slower."""
        log = self._buildah(
            *("build", *options, "--pull-never", "--tag", "localhost/epical"),
            *("--build-arg", "BASE=localhost/base", "--build-arg", f"PACKAGES={self._packages}"),
            *("--volume", f"{CERTIFICATES}:{CERTIFICATES}:ro", "--file", self.clone / "deploy/Dockerfile"),
            self.clone,
        )
        self._container = self._buildah("from", "--pull-never", "localhost/epical")
        return log

    def inspect(self):
        return self._buildah("inspect", self._container)

    def run(self, *command, options=()):
        return self._buildah("run", *options, self._container, "--", *command)

    def remove(self):
        if (self._store / "root").exists():
            self._buildah("rm", "--all")
        shutil.rmtree(self._store)

    def _buildah(self, *arguments):
        storage = ["--storage-driver", "overlay", "--storage-opt", "overlay.skip_mount_home=true"]
        folders = ["--root", self._store / "root", "--runroot", self._store / "run"]
        done = subprocess.run(
            ["buildah", *storage, *folders, *arguments],
            env=os.environ | {"BUILDAH_ISOLATION": "chroot"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()


def _bootstrap(folder):
    """What python:3.11-slim-bookworm offers, with a pip that trusts the system's certificates."""
    command = ["debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", folder]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    for unneeded in ("var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale", "dev"):
        shutil.rmtree(folder / unneeded)
    (folder / "etc/pip.conf").write_text(f"[global]\ncert = {CERTIFICATES}\n")
