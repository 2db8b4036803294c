import re

from epical.task.file import load_task
from oracle_adapters.registry import BUILT_IN
from tests.docs.key_tables import PAGE, with_current_tables
from tests.support.manual import blocks

TEXT = PAGE.read_text()


def test_every_key_is_listed_as_it_is_defined():
    assert with_current_tables(TEXT) == TEXT, "run python -m tests.docs.key_tables"


def test_every_kind_of_oracle_is_listed():
    table = TEXT.partition("| `kind` | Keys |")[2].partition("\n\n")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == set(BUILT_IN)


def test_each_variable_changes_the_example(tmp_path):
    path = tmp_path / "task.toml"
    path.write_text(blocks(PAGE, "toml")[0])
    variables = re.findall(r"`(EPICAL_\w+)=(\S+)`", TEXT)
    assert variables
    for name, value in variables:
        assert load_task(path, {name: value}) != load_task(path, {}), name
