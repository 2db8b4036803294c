import re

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
