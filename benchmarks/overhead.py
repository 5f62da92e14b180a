"""CPU per turn beside LangGraph and the OpenAI Agents SDK, against one instant mock model.

    python -m venv PEERS && PEERS/bin/pip install -r benchmarks/peers.txt
    python -m benchmarks.overhead PEERS/bin/python

"Turn 10" is the mean of turns 6 to 14 in 20 conversations, and "turn 500" that of turns 461 to 540 in one, which also
gives the disk. Each stack has a process, and they take turns every few messages, so that a busy moment on the machine
falls on all of them alike. Postgres's own CPU is not counted. Without an argument, only Threadkeep runs.
"""

import contextlib
import json
import subprocess
import sys
import tempfile

from benchmarks.mock import mock_model
from benchmarks.stacks import STACKS
from tests.support.databases import Postgres

ON_POSTGRES = ("Threadkeep, window", "LangGraph", "LangGraph, exit")
RUNS = [(name, "SQLite") for name in STACKS] + [(name, "Postgres") for name in ON_POSTGRES]


def main(peers: str | None = None) -> None:
    with mock_model() as model, Postgres() as postgres, contextlib.ExitStack() as stack:
        processes = {}
        for name, kind in RUNS:
            if python := sys.executable if name.startswith("Threadkeep") else peers:
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                store = f"sqlite:///{folder}/store.db" if kind == "SQLite" else postgres.new_url()
                command = [python, "-m", "benchmarks.stacks", name, model, store, folder]
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
                processes[name, kind] = stack.enter_context(process)
                process.stdout.readline()
                print(f"{name} on {kind} has had its first turns.", file=sys.stderr)
        said = dict.fromkeys(processes, b"\n")
        while b"\n" in said.values():
            for run, process in processes.items():
                process.stdin.write(b"\n")
                said[run] = process.stdout.readline()
    print("| Stack | Store | CPU ms, turn 10 | Turn 500 | Disk MB | Memory MB |\n|---|---|---|---|---|---|")
    for (name, kind), line in said.items():
        early, late, disk, memory = json.loads(line).values()
        print(f"| {name} | {kind} | {early:.1f} | {late:.1f} | {f'{disk:.1f}' if disk else ''} | {memory:.0f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
