"""Malformed, oversized and deeply nested requests, against a server of our own on loopback under a memory cap.

python -m benchmarks.fuzz PATH_TO_SCHEMATHESIS
"""

import asyncio
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.growth import resident_megabytes
from benchmarks.mock import mock_model
from benchmarks.serving import serve
from tests.support.events import begin
from tests.support.server import API_KEY, Server

CAP = 2_000_000_000
BODIES = {
    "100 MB of text": b'{"text": "' + b"x" * 10**8 + b'"}',
    "500,000 nested lists": b"[" * 500_000 + b"]" * 500_000,
    "200,000 nested objects": b'{"a":' * 200_000 + b"1" + b"}" * 200_000,
    "a number of a million digits": b'{"text": ' + b"9" * 10**6 + b"}",
}


async def refusals(server: Server) -> str:
    async with server.client("ada") as client:
        path = await begin(client)
        for name, body in BODIES.items():
            started, headers = time.monotonic(), {"content-type": "application/json"}
            status = (await client.post(f"{path}/messages", content=body, headers=headers)).status_code
            print(f"{name}: {status} in {1000 * (time.monotonic() - started):.0f} ms", flush=True)
            assert status in (400, 413)
    return path[-32:]


def main(schemathesis: str, folder: Path) -> int:
    with mock_model() as model, serve(folder, model) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (CAP, CAP))
        id = asyncio.run(refusals(server))
        print(f"memory: {resident_megabytes(server.process.pid)} MB", flush=True)
        # With a real conversation, the routes get past their 404. Its events never end, and erasing it would end that.
        (folder / "schemathesis.toml").write_text(f'[parameters]\nid = "{id}"')
        left_out = [f"--exclude-operation-id={name}" for name in ("follow_events", "erase_conversation")]
        options = ["--checks=not_a_server_error", "--max-examples=100", f"--header=Authorization: Bearer {API_KEY}"]
        return subprocess.call([schemathesis, "run", f"{server.url}/openapi.json", *options, *left_out], cwd=folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(str(Path(sys.argv[1]).absolute()), Path(scratch)))
