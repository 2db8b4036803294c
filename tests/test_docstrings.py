"""The examples in the source's docstrings give what they show."""

import doctest
from importlib import import_module

import pytest

from tests.support.manual import ROOT

MODULES = sorted(
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    for package in (ROOT / "service/epical", ROOT / "oracle_adapters")
    for path in package.rglob("*.py")
    if ">>>" in path.read_text(encoding="utf-8")
)


@pytest.mark.parametrize("name", MODULES)
def test_the_examples_hold(name):
    failed, attempted = doctest.testmod(import_module(name), verbose=False)
    assert attempted
    assert not failed
