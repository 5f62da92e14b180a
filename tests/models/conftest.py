import pytest

from threadkeep import Settings
from threadkeep.models.choose import Models


@pytest.fixture
async def connect(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", provider.origin)
    made = []

    def make(name, **settings):
        keys = {"openai_api_key": "sk-secret", "anthropic_api_key": "sk-secret"}
        made.append(Models(Settings(model=name, model_url=provider.url, **keys, **settings), context=0))
        return made[-1].main

    yield make
    for models in made:
        await models.close()
