import re
import subprocess
import sys
import tomllib

from tests.deploy.compose import DEPLOY, REPOSITORY


def test_only_a_change_of_the_libraries_spoils_their_cache(tmp_path):
    real = (REPOSITORY / "pyproject.toml").read_text()

    def stub(name, project):
        (tmp_path / "pyproject.toml").write_text(project)
        subprocess.run([sys.executable, DEPLOY / "stub.py", name, ".[msk]"], cwd=tmp_path, check=True)
        return (tmp_path / name / "pyproject.toml").read_text()

    first = stub("first", real)
    assert stub("next", real.replace('\nversion = "', '\nversion = "9', 1) + "\n[tool.new]\n") == first
    for key in ("dependencies", "optional-dependencies"):
        assert tomllib.loads(first)["project"][key] == tomllib.loads(real)["project"][key]


def test_the_libraries_are_installed_without_the_source_and_lie_under_it():
    stages = (DEPLOY / "Dockerfile").read_text().split("\nFROM ")
    (libraries,) = [stage for stage in stages if stage.startswith("${BASE} AS libraries")]
    copied = re.findall(r"^COPY (.*) \S+$", libraries, re.MULTILINE)
    assert copied == ["--from=stub /stub/pyproject.toml", "requirements-dev.txt", "deploy/plugins"]
    assert re.findall(r"--from=(\w+)", stages[-1]) == ["libraries", "release"]
