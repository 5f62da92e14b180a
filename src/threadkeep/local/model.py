"""The embedded model."""

import asyncio
import hashlib
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2

from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.tls import authorities
from threadkeep.local.forms import FormFiller
from threadkeep.local.llama import Llama, State
from threadkeep.local.warming import read, restore
from threadkeep.models.hosted import HostedModel
from threadkeep.models.protocol import Completion, Request
from threadkeep.models.sharing import Sharing, waiting

SHARED_FOLDER = "THREADKEEP_INTERNAL_MODELS"
"""Set by a parent process that runs the model for its workers."""
TIMEOUT = 600.0
_SAMPLING = {"temperature": 0, "repeat_penalty": 1.05}


class LocalModel:
    def __init__(self, name: str, cache_dir: Path, context: int, *, capable: bool) -> None:
        self.name, self.capable = name, capable
        self._source, self._cache_dir, self._context = name.partition(":")[2], cache_dir, context
        self._llama: Llama | None = None
        self._clients: tuple[HostedModel, httpx2.AsyncClient] | None = None
        self._prefixes: Sequence[Request] = ()
        self._warming = False
        self._warmer: asyncio.Task[None] | None = None
        self._sharing = Sharing()

    @property
    def state(self) -> State:
        state = self._server_state()
        return State(step="Warming up the model") if self._warming and state.url else state

    @property
    def problem(self) -> str | None:
        return self.state.problem

    def share(self, folder: Path) -> None:
        """Run it here, for the processes that find this folder in `SHARED_FOLDER`."""
        self._llama = Llama(self._source, self._cache_dir, self._context, self._state_file(folder))

    async def load(self, prefixes: Sequence[Request] = ()) -> None:
        """The first of `prefixes` is read now and the rest when nobody waits, which speeds up prompts that begin so."""
        if not self._llama and SHARED_FOLDER not in os.environ:
            self._llama = Llama(self._source, self._cache_dir, self._context)
        self._prefixes = prefixes or self._prefixes  # An early message also calls this, and may be first to go on.
        self._warming = self._warming or bool(prefixes and not self._clients)
        while not ((state := self._server_state()).url or state.problem):
            await asyncio.sleep(0.02)
        if not state.url or self._clients:
            return
        self._clients = (
            HostedModel(self.name, state.key, TIMEOUT, f"{state.url}/v1", options=_SAMPLING),
            httpx2.AsyncClient(
                verify=authorities(),
                base_url=state.url,
                headers={"Authorization": f"Bearer {state.key}"},
                timeout=TIMEOUT,
                trust_env=False,
            ),
        )
        server, first = self._clients[1], self._prefixes[:1]
        unread = await self._sharing.run(partial(restore, server, self._prefixes, state.saved), lambda: True)
        await self._warm(server, [each for each in unread if each in first], state.saved, urgent=True)
        self._warming = False
        rest = [each for each in unread if each not in first]
        self._warmer = asyncio.create_task(self._warm(server, rest, state.saved, urgent=False))
        await self._clients[0].load()

    async def _warm(
        self, server: httpx2.AsyncClient, prefixes: Sequence[Request], saved: Path, *, urgent: bool
    ) -> None:
        for prefix in prefixes:
            with suppress(ThreadkeepError):  # The turn that needs this prefix will meet the error, and report it.
                await self._sharing.run(partial(read, server, prefix, saved), lambda: urgent)

    async def warmed(self) -> None:
        """Returns when all the prefixes that `load` was given have been read."""
        if self._warmer:
            await asyncio.shield(self._warmer)

    async def close(self) -> None:
        if self._warmer:
            self._warmer.cancel()
        if self._clients:
            await self._clients[0].close()
            await self._clients[1].aclose()
        if self._llama:
            self._llama.stop()
        self._llama = self._clients = self._warmer = None

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if not self._clients:
            await self.load()
        if not self._clients:
            raise ThreadkeepError("model_not_found", hint=self.problem)
        chat, server = self._clients
        if request.schema:
            return await self._sharing.run(lambda: FormFiller(server, request).fill(), waiting())
        if request.purpose == "summary":
            return await self._sharing.run(lambda: chat.complete(request, lambda _: None), lambda: False)
        return await self._reply(chat, request, on_text or (lambda _: None))

    async def _reply(self, chat: HostedModel, request: Request, on_text: Callable[[str], None]) -> Completion:
        """Always streamed, since llama.cpp then notices at once when it is dropped."""
        someone_waits = waiting()
        watched, begun = someone_waits(), False

        def show(text: str) -> None:
            nonlocal begun
            if watched:
                begun = True
                on_text(text)

        async def attempt() -> Completion:
            if begun:  # The turn takes back what was shown, and asks again.
                raise ThreadkeepError("model_cut_off", hint=f"{self.name} was needed for someone who is waiting")
            return await chat.complete(request, show)

        completion = await self._sharing.run(attempt, someone_waits)
        if not watched:
            on_text(completion.text)
        return completion

    def _server_state(self) -> State:
        if self._llama:
            return self._llama.state
        shared = self._state_file(Path(os.environ[SHARED_FOLDER])) if SHARED_FOLDER in os.environ else None
        return State.model_validate_json(shared.read_bytes()) if shared and shared.exists() else State()

    def _state_file(self, folder: Path) -> Path:
        return folder / f"{hashlib.sha256(self.name.encode()).hexdigest()[:16]}.json"
