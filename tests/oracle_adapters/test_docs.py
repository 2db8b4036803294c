import re
import tomllib
from pathlib import Path

import pytest

from oracle_adapters.crowd.prolific.settings import ProlificSettings
from oracle_adapters.registry import settings_class

DOCS = Path(__file__).parents[2] / "docs/oracles"
PAGES = {
    settings_class("crowd"): ["crowd"],
    settings_class("label_studio"): ["label-studio"],
    settings_class("llm"): ["llm"],
    settings_class("simulated"): ["simulated"],
    settings_class("simulated_crowd"): ["simulated", "crowd"],
    ProlificSettings: ["prolific"],
}


@pytest.mark.parametrize("table", PAGES)
def test_each_key_is_documented_as_it_is_defined(table):
    text = "".join((DOCS / f"{page}.md").read_text() for page in ["README", *PAGES[table]])
    rows = set(re.findall(r"^\| `(\w+)` \|[^|]*\| (.*) \|$", text, re.MULTILINE))
    assert {(key, field.description) for key, field in table.model_fields.items()} - rows == set()


@pytest.mark.parametrize("page", ["README", "crowd", "label-studio", "llm", "prolific", "simulated"])
def test_the_example_is_valid(page):
    (example,) = re.findall(r"```toml\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    for table in tomllib.loads(example)["oracles"]:
        assert settings_class(table["kind"]).model_validate(table).kind == table["kind"]
