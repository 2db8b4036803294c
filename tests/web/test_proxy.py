"""The manual's recipe for a TLS proxy, with the real Caddy."""

import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.commands import epical, eventually
from tests.support.servers import free_port, running

pytestmark = pytest.mark.browser

MANUAL = Path(__file__).parents[2] / "docs" / "labelling.md"

# Keeps Caddy on loopback and out of the machine's trust store. The plain site says when it is up.
FOR_THE_TEST = """{{
    admin off
    local_certs
    skip_install_trust
    auto_https disable_redirects
    default_bind 127.0.0.1
}}
http://127.0.0.1:{port} {{
    respond 200
}}
"""


def test_a_colleague_labels_through_caddy(start, visit, tmp_path):
    if not shutil.which("caddy"):
        pytest.skip("caddy is not on the PATH")
    site, health_port = f"labels.localhost:{free_port()}", free_port()
    service = start(web=f'public_url = "https://{site}"')
    service.ask("what is the fee")
    recipe = re.search(r"```caddyfile\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    recipe = recipe.replace("labels.example.org", site).replace(":8080", f":{service.port}")
    (tmp_path / "Caddyfile").write_text(FOR_THE_TEST.format(port=health_port) + recipe)
    link = epical("labellers", "add", "colleague", "--task", service.task_file).stdout.decode().strip()
    assert link.startswith(f"https://{site}/#token=")

    caddy = ["caddy", "run", "--adapter", "caddyfile", "--config", tmp_path / "Caddyfile"]
    storage = {"XDG_DATA_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    with running(caddy, f"http://127.0.0.1:{health_port}", tmp_path / "caddy.log", storage):
        eventually(lambda: "certificate obtained" in (tmp_path / "caddy.log").read_text())
        page = visit(link, ignore_https_errors=True)
        page.get_by_role("button", name="money").click()
        expect(page.locator(".saving")).to_have_text("1 saved")
    assert service.current()["e0"]["label"] == "money"
