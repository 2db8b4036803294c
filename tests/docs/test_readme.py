"""Runs the examples of the README and the Python page as written, from the wheel, outside the checkout."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.support.commands import eventually
from tests.support.formats import loaded, saved, tickets_in_two
from tests.support.labelling import Client
from tests.support.manual import ROOT, blocks
from tests.support.servers import free_port

pytestmark = pytest.mark.slow

(FRAME,) = blocks(ROOT / "README.md", "python")
(SPREADSHEET,) = (block for block in blocks(ROOT / "README.md", "sh") if "xlsx" in block)
TRUTH = {ticket["text"]: ticket["truth"] for ticket in tickets_in_two(20)}
ROWS = [{"text": text, "position": number} for number, text in enumerate(TRUTH)]


@pytest.fixture(scope="module")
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


def run_python(code, folder, environment):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_data_frame_is_labelled_in_ten_lines(installed, tmp_path):
    assert len(FRAME.splitlines()) <= 10
    (tmp_path / "tickets.csv").write_bytes(saved(ROWS, "csv"))
    person = f"input = lambda prompt: {TRUTH}[prompt.rpartition('\\n')[0]]\n"
    place, *labels = run_python(
        f"{person}{FRAME}print(epical.__file__, *tickets.label, sep='\\n')", tmp_path, installed
    )
    assert place.startswith(installed["PYTHONPATH"])
    assert labels == list(TRUTH.values())


def test_the_python_pages_example(installed, tmp_path):
    (example,) = blocks(ROOT / "docs/python.md", "python")
    assert run_python(example, tmp_path, installed)[0] == "['money', 'other']"


def test_a_spreadsheet_is_labelled_in_two_commands(installed, tmp_path):
    (tmp_path / "tickets.xlsx").write_bytes(saved(ROWS, "xlsx"))
    init, label = SPREADSHEET.splitlines()
    shell = {"cwd": tmp_path, "env": installed | {"EPICAL_WEB__PORT": str(free_port())}}
    subprocess.run(["bash", "-c", init], **shell, check=True)
    log = tmp_path / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(["bash", "-c", f"exec {label}"], **shell, stderr=errors) as run,
    ):
        try:
            link = eventually(lambda: re.search(r"(http://\S+)/#token=(\S+)", log.read_text()))
            with Client(link[1], link[2]) as page:
                eventually(lambda: answer_some(page) or run.poll() is not None)
        finally:
            run.kill()
    assert run.returncode == 0, log.read_text()
    back = loaded((tmp_path / "labelled.xlsx").read_bytes(), "xlsx")
    assert [(row["text"], row["position"], row["epical_label"]) for row in back] == [
        (*row.values(), TRUTH[row["text"]]) for row in ROWS
    ]


def answer_some(page):
    with suppress(httpx.TransportError):  # the page ends with the last answer
        for item in page.post("oracles/human/lease", json={"count": 3}).json().get("items", []):
            page.post(
                "oracles/human/answer", json={"item_id": item["id"], "label": TRUTH[item["fields"]["text"]]}
            )


def test_the_package_is_imported_beside_a_users_own_service_module(installed, tmp_path):
    (tmp_path / "service.py").write_text("PORT = 80\n")
    assert run_python("import epical.api.run, service; print(service.PORT)", tmp_path, installed) == ["80"]
    packages = {each.parent.name for each in Path(installed["PYTHONPATH"]).glob("*/__init__.py")}
    assert packages == {"epical", "oracle_adapters"}
