"""CPU per turn beside LangGraph and the OpenAI Agents SDK, against one instant mock model.

    python -m venv PEERS && PEERS/bin/pip install -r benchmarks/peers.txt
    python -m benchmarks.overhead PEERS/bin/python

"Turn 10" is the mean of turns 6 to 14 in 20 conversations, and "turn 500" that of turns 481 to 520 in one, which also
gives the disk. A SQLite figure is the median of three rounds, in which the stacks take turns. Postgres has one,
and its own CPU is not counted. Without an argument, only Threadkeep runs.
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from statistics import median

from benchmarks.mock import mock_model
from benchmarks.stacks import STACKS
from tests.support.databases import Postgres

ON_POSTGRES = ("Threadkeep, window", "LangGraph", "LangGraph, exit")
RUNS = [(name, "SQLite") for name in STACKS] * 3 + [(name, "Postgres") for name in ON_POSTGRES]


def main(peers: str | None = None) -> None:
    runs: dict[tuple[str, str], list[dict]] = defaultdict(list)
    with mock_model() as model, Postgres() as postgres:
        for name, kind in RUNS:
            if python := sys.executable if name.startswith("Threadkeep") else peers:
                with tempfile.TemporaryDirectory() as folder:
                    store = f"sqlite:///{folder}/store.db" if kind == "SQLite" else postgres.new_url()
                    command = [python, "-m", "benchmarks.stacks", name, model, store, folder]
                    runs[name, kind].append(json.loads(subprocess.check_output(command)))
    print("| Stack | Store | CPU ms, turn 10 | Turn 500 | Disk MB | Memory MB |\n|---|---|---|---|---|---|")
    for (name, kind), each in runs.items():
        early, late, disk, memory = (median(run[figure] for run in each) for figure in each[0])
        print(f"| {name} | {kind} | {early:.1f} | {late:.1f} | {f'{disk:.1f}' if disk else ''} | {memory:.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
