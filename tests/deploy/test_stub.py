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
