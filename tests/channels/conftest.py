import pytest

from tests.support import cancelling


@pytest.fixture
def folder(write_bot, model):
    model.respond = cancelling.respond
    return write_bot(cancelling.TOML, cancelling.TOOLS)
