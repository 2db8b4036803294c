"""Named to come after the rehearsal, during which the image is built."""

import json

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def test_the_demo_runs_inside_and_not_as_root(image):
    entrypoint = json.loads(image.inspect())["OCIv1"]["config"]["Entrypoint"]
    told = image.run(*entrypoint, "demo", "--events", "2000", "--port", "0")
    assert "It starts to label" in told
    assert "2,000" in told
    assert image.run("id", "-un") == "epical"


def test_it_holds_no_installer_and_its_user_may_write_only_data(image):
    assert "pip" not in image.run("ls", "/opt/epical/bin")
    assert "source" not in image.run("ls", "/").split()
    assert image.run("find", "/opt/epical", "/data", "-type", "d", "-writable") == "/data"


def test_it_carries_llama_2s_notice(image):
    assert "LLAMA 2 Community License" in image.run("cat", "/licenses/NOTICE")
