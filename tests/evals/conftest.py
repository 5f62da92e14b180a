import pytest


@pytest.fixture
def hosted(monkeypatch, provider):
    """The fake provider, as the model that the commands find in their settings."""
    monkeypatch.setenv("THREADKEEP_MODEL", "compatible:fake")
    monkeypatch.setenv("THREADKEEP_MODEL_URL", provider.url)
    return provider
