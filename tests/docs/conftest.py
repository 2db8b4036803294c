import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.manual import ROOT


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """An environment that finds Epical in its wheel's files, and its libraries where the tests do."""
    target, uv = tmp_path_factory.mktemp("wheel"), Path(sys.executable).with_name("uv")
    install = [uv, "pip", "install", "--quiet", "--system-certs", "--no-deps", "--python", sys.executable]
    subprocess.run([*install, "--target", target, ROOT], check=True)
    assert [(target / each / "py.typed").exists() for each in ("epical", "oracle_adapters")] == [True, True]
    return os.environ | {
        "PYTHONPATH": str(target),
        "PATH": f"{target / 'bin'}{os.pathsep}{os.environ['PATH']}",
    }
