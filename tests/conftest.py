import os

import pytest

from tests.support.provider import FakeProvider


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    """No test sees the developer's keys, settings or `.env`."""
    for name in list(os.environ):
        if name.startswith(("THREADKEEP_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def running_provider():
    with FakeProvider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.reset()
    return running_provider
