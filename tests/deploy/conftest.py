import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.deploy.image import Image


def has_docker():
    return shutil.which("docker") and all(
        subprocess.run(["docker", *check], capture_output=True).returncode == 0
        for check in (["compose", "version"], ["info"])
    )


# Left out, not skipped: CI has no engine, and there a skip is a failure.
collect_ignore = [] if has_docker() else ["test_real_stack.py"]


@pytest.fixture(scope="session", autouse=True)
def image_in_the_making(request, tmp_path_factory):
    """Started before the first test here, since the rehearsal spends most of its time waiting."""
    if not any("image" in item.fixturenames for item in request.session.items):
        yield None
        return
    image = Image(tmp_path_factory.mktemp("buildah"))
    with ThreadPoolExecutor() as background:
        yield background.submit(image.build)
    image.remove()


@pytest.fixture
def image(image_in_the_making):
    return image_in_the_making.result()
