"""The benchmarks take too long to run here. They use the package's inner names, so a rename must not break them."""

import importlib
from pathlib import Path

import pytest

NAMES = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", NAMES)
def test_a_benchmark_imports_and_says_what_it_is(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__
