"""The tests' fake provider in a process of its own, so that its CPU is not counted as anyone else's."""

import contextlib
import random
import subprocess
import sys
from collections.abc import Iterator

WORDS = "the and you for day sun walk park tree road home warm rain song book lake hill town bird wind path".split()


def prose(tokens: int, seed: int | str) -> str:
    """Four characters to a token, in sentences."""
    chance, text = random.Random(seed), ""
    while len(text) < 4 * tokens:
        text += f"We saw the {' '.join(chance.choices(WORDS, k=11))}. "
    return text[: 4 * tokens - 1].rpartition(" ")[0].rstrip(".") + "."


@contextlib.contextmanager
def mock_model(*, pause: float = 0) -> Iterator[str]:
    """Its URL. It answers at once with 90 tokens, unless there is a `pause` between the words."""
    command = [sys.executable, "-m", __name__, str(pause)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process.stdout.readline().strip()


def _serve(pause: float) -> None:
    from tests.support.provider import FakeProvider, Reply

    chance = random.Random(0)
    with FakeProvider(record=False) as provider:
        provider.server = "plain"  # With reasoning in it, a peer's window may begin with a reply.
        provider.respond = lambda _: Reply(prose(90, str(chance.random())), pause=pause)
        print(provider.url, flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    _serve(*map(float, sys.argv[1:]))
