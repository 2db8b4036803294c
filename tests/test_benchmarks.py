"""The benchmarks are too long to run here, but each must at least load."""

import pkgutil
from importlib import import_module

import pytest

import benchmarks

NEED_PEERS = {"peers", "fewest_queries"}
NAMES = [each.name for each in pkgutil.iter_modules(benchmarks.__path__) if each.name not in NEED_PEERS]


@pytest.mark.parametrize("name", NAMES)
def test_it_loads_and_says_what_it_measures(name):
    assert import_module(f"benchmarks.{name}").__doc__
