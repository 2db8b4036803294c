import re
from importlib.metadata import distribution

from tests.deploy.compose import DEPLOY, REPOSITORY

ATTRIBUTION = (
    "Llama 2 is licensed under the LLAMA 2 Community License, "
    "Copyright (c) Meta Platforms, Inc. All Rights Reserved."
)


def test_the_last_stage_of_the_image_gets_llama_2s_notice():
    last_stage = (DEPLOY / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    (folder,) = re.findall(r"^COPY LICENSE (\S+) /licenses/$", last_stage, re.MULTILINE)
    assert f"!{folder}" in (REPOSITORY / ".dockerignore").read_text().splitlines()
    assert ATTRIBUTION in (REPOSITORY / folder / "NOTICE").read_text()


def test_it_names_each_library_that_the_images_extra_bundles_under_the_gpl():
    bundled = distribution("pillow-heif").read_text("licenses/LICENSES_bundled.txt")
    libraries = re.findall(r"^Name: (\S+)\nLicense: L?GPL", bundled, re.MULTILINE)
    notice = (DEPLOY / "licenses" / "NOTICE").read_text()
    assert libraries
    assert [library for library in libraries if library not in notice] == []
