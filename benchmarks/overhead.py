"""CPU per turn beside LangGraph and the OpenAI Agents SDK, against one instant mock model.

    python -m venv PEERS && PEERS/bin/pip install -r benchmarks/peers.txt
    python -m benchmarks.overhead PEERS/bin/python

"Turn 10" is the mean of turns 6 to 14 in 20 conversations, and "turn 500" that of turns 481 to 520 in one, which also
gives the disk. Postgres's own CPU is not counted. Without an argument, only Threadkeep runs.
"""

import json
import subprocess
import sys
import tempfile

from benchmarks.mock import mock_model
from benchmarks.stacks import STACKS
from tests.support.databases import Postgres

ON_POSTGRES = ("Threadkeep, window", "LangGraph", "LangGraph, exit")


def main(peers: str | None = None) -> None:
    print("| Stack | Store | CPU ms, turn 10 | Turn 500 | Disk MB | Memory MB |\n|---|---|---|---|---|---|")
    with mock_model() as model, Postgres() as postgres:
        for name, kind in [*((name, "SQLite") for name in STACKS), *((name, "Postgres") for name in ON_POSTGRES)]:
            if python := sys.executable if name.startswith("Threadkeep") else peers:
                with tempfile.TemporaryDirectory() as folder:
                    store = f"sqlite:///{folder}/store.db" if kind == "SQLite" else postgres.new_url()
                    command = [python, "-m", "benchmarks.stacks", name, model, store, folder]
                    it = json.loads(subprocess.check_output(command))
                disk = f"{it['disk']:.2f}" if kind == "SQLite" else ""
                print(f"| {name} | {kind} | {it['early']:.1f} | {it['late']:.1f} | {disk} | {it['memory']:.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
