"""Tables of messages, written compactly: split at bars and line ends."""

import pytest


def split(block):
    return [text.strip() for text in block.strip().replace("\n", "|").split("|")]


def cases(yes, no):
    """Runs a test with each `text` of both blocks, and whether it is `expected` to be a yes."""
    rows = [(text, True) for text in split(yes)] + [(text, False) for text in split(no)]
    return pytest.mark.parametrize(("text", "expected"), rows)
