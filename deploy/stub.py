"""Writes a project that needs Epical's libraries and has none of its code.

The image installs the libraries from this, so Docker's cache of them outlasts a change of the source.
"""

import json
import sys
import tomllib
from pathlib import Path

folder, *packages = sys.argv[1:]
project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
# A plug-in may ask for certain releases of Epical. Without one, a new version need not spoil the cache.
has_plug_ins = any(package.partition("[")[0] != "." for package in packages)
lines = [
    '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"',
    "[tool.hatch.build.targets.wheel]\nbypass-selection = true",
    f'[project]\nname = "epical"\nversion = "{project["version"] if has_plug_ins else 0}"',
    f"dependencies = {json.dumps(project['dependencies'])}",
    "[project.optional-dependencies]",
    *(f"{extra} = {json.dumps(needs)}" for extra, needs in project["optional-dependencies"].items()),
]
Path(folder).mkdir()
Path(folder, "pyproject.toml").write_text("\n".join(lines))
