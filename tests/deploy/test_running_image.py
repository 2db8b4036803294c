"""Named to come after the rehearsal, during which the image is built."""

import json
import os
import re

import pytest

from epical.features.build import DEFAULT_ENCODER
from tests.support.servers import free_port
from tests.support.tickets import ticket_lines

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def test_the_demo_runs_inside_and_not_as_root(image):
    entrypoint = json.loads(image.inspect())["OCIv1"]["config"]["Entrypoint"]
    told = image.run(*entrypoint, "demo", "--events", "2000", "--port", "0")
    assert "It starts to label" in told
    assert "2,000" in told
    assert image.run("id", "-un") == "epical"


def test_it_has_the_default_encoder_and_needs_no_network_for_it(image):
    program = (
        "from epical.events.settings import InputSettings; from epical.features.build import build_reader; "
        "print(build_reader(InputSettings(text=['text'])).encoding.model)"
    )
    offline = "env", f"HF_ENDPOINT=http://127.0.0.1:{free_port()}", "HF_HUB_CACHE=/data/empty"
    assert image.run(*offline, "python", "-c", program).startswith(f"{DEFAULT_ENCODER}@")
    assert DEFAULT_ENCODER in image.run("cat", "/licenses/NOTICE")


def test_it_holds_no_installer_and_its_user_may_write_only_data(image):
    assert "pip" not in image.run("ls", "/opt/epical/bin")
    assert "source" not in image.run("ls", "/").split()
    assert image.run("find", "/opt/epical", "/data", "-type", "d", "-writable") == "/data"


def test_it_carries_llama_2s_notice(image):
    assert "LLAMA 2 Community License" in image.run("cat", "/licenses/NOTICE")


def test_it_has_the_plug_in_and_the_libraries_for_images(image):
    program = (
        "import PIL, onnx; from oracle_adapters.registry import settings_class as of; print(of('folder'))"
    )
    assert "FolderSettings" in image.run("python", "-c", program)


def test_init_in_a_users_own_folder_names_the_option_with_which_it_writes(image, tmp_path):
    (folder := tmp_path / "mine").mkdir(0o755)
    (folder / "events.jsonl").write_bytes(b"".join(ticket_lines(50)))
    os.chown(folder, 1234, 1234)
    init, mount = ("epical", "init", "events.jsonl"), ("--volume", f"{folder}:/data")
    with pytest.raises(AssertionError, match=re.escape('--user "$(id -u):$(id -g)"')):
        image.run(*init, options=mount)
    image.run(*init, options=[*mount, "--user", "1234:1234"])
    assert (folder / "task.toml").stat().st_uid == 1234
