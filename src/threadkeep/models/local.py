"""The embedded model."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from threadkeep.errors import ThreadkeepError
from threadkeep.models.hosted import HostedModel
from threadkeep.models.llama import Llama, State
from threadkeep.models.protocol import Completion, Request

SHARED_FOLDER = "THREADKEEP_INTERNAL_MODELS"
"""Set by a parent process that runs the model for its workers."""
PATIENCE = 600.0
QUIET_SECONDS = 1.0
_SAMPLING = {"temperature": 0.2, "extra_body": {"repeat_penalty": 1.05}}


class LocalModel:
    def __init__(self, name: str, cache_dir: Path, context: int, *, capable: bool) -> None:
        self.name, self.capable = name, capable
        self._source, self._cache_dir, self._context = name.partition(":")[2], cache_dir, context
        self._llama: Llama | None = None
        self._client: HostedModel | None = None
        self._replies = 0
        self._side_work: set[asyncio.Task[Completion]] = set()

    @property
    def state(self) -> State:
        if self._llama:
            return self._llama.state
        shared = self._state_file(Path(os.environ[SHARED_FOLDER])) if SHARED_FOLDER in os.environ else None
        return State.model_validate_json(shared.read_bytes()) if shared and shared.exists() else State()

    @property
    def problem(self) -> str | None:
        return self.state.problem

    def share(self, folder: Path) -> None:
        """Run it here, for the processes that find this folder in `SHARED_FOLDER`."""
        self._llama = Llama(self._source, self._cache_dir, self._context, self._state_file(folder))

    async def load(self) -> None:
        if not self._llama and SHARED_FOLDER not in os.environ:
            self._llama = Llama(self._source, self._cache_dir, self._context)
        while not ((state := self.state).url or state.problem):
            await asyncio.sleep(0.1)
        if state.url and not self._client:
            self._client = HostedModel(self.name, state.key, PATIENCE, state.url, options=_SAMPLING)
            await self._client.load()

    async def close(self) -> None:
        if self._client:
            await self._client.close()
        if self._llama:
            self._llama.stop()
        self._llama = self._client = None

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if not self._client:
            await self.load()
        if not (client := self._client):
            raise ThreadkeepError("model_not_found", hint=self.problem)
        if request.purpose == "summary":
            return await self._when_idle(client, request)
        self._replies += 1
        try:
            for work in self._side_work:
                work.cancel()
            return await client.complete(request, on_text)
        finally:
            self._replies -= 1

    async def _when_idle(self, client: HostedModel, request: Request) -> Completion:
        """Side work gives way to any reply, and starts again afterwards; llama.cpp keeps what it had read."""
        while True:
            await asyncio.sleep(QUIET_SECONDS)
            if self._replies or self._side_work:
                continue
            work = asyncio.create_task(client.complete(request, lambda _: None))
            self._side_work.add(work)
            try:
                await asyncio.wait([work])
            finally:
                self._side_work.discard(work)
                work.cancel()
            if not work.cancelled():
                return work.result()

    def _state_file(self, folder: Path) -> Path:
        return folder / f"{hashlib.sha256(self.name.encode()).hexdigest()[:16]}.json"
