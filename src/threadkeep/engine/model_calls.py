"""Every call that an attempt at a turn makes to a model: within one deadline, retried, counted, and with a fallback."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from threadkeep.checks.judging import Verdict, read_verdict
from threadkeep.conversations.spend import Meter
from threadkeep.core import telemetry
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.choose import Models
from threadkeep.models.protocol import Completion, Model, Request, sees
from threadkeep.models.retry import with_retries

T = TypeVar("T")

TIMEOUTS_A_TURN = 2
"""A turn's deadline, in model timeouts: enough for the main model to use up one, and the fallback another."""

Watch = Callable[[Coroutine[Any, Any, Any]], Awaitable[Any]]
Listener = Callable[[str], None]


def is_outage(error: ThreadkeepError) -> bool:
    """Whether a model has failed in a way that may pass. A wrong key or an empty account is no outage."""
    return error.retryable and error.code.startswith("model_")


class ModelCalls:
    """`model` is the one in the lead. `watch` runs a call, and ends it early if the turn is superseded or stopped."""

    def __init__(self, models: Models, model: Model, meter: Meter, watch: Watch, **where: str | int) -> None:
        self.model = model
        self.was_called = False
        self._models = models
        self._meter = meter
        self._watch = watch
        self._where = where
        self._deadline: float | None = None

    async def complete(self, request: Request, listen: Callable[[], Listener | None] = lambda: None) -> Completion:
        """Ask the model in the lead. `listen` is called before each try, and gives the listener for its text.

        In an outage the fallback model takes the lead for the rest of the turn, if it can do the same work.
        """
        fallback = self._models.fallback
        self.was_called = True
        try:
            return await self._as_it_can_see(self.model, request, listen)
        except ThreadkeepError as error:
            if not (is_outage(error) and fallback) or fallback is self.model or fallback.capable < self.model.capable:
                raise
            self.report(error)
        self.model = fallback
        return await self._as_it_can_see(fallback, request, listen)

    async def check(self, request: Request, *, fast: bool) -> Verdict:
        """Get a check's verdict. If its own model fails, the one in the lead is asked, and then the fallback."""
        models = self._models
        judges = {id(it): it for it in (models.fast if fast else None, self.model, models.fallback) if it}
        *earlier, last = judges.values()
        for model in earlier:
            try:
                # One that hangs must leave the next some of the turn's time.
                return read_verdict((await self._with_retries(model, request, share=1 / 3)).text)
            except ThreadkeepError as error:
                if not error.code.startswith("model_"):
                    raise
                self.report(error)
        return read_verdict((await self._with_retries(last, request)).text)

    def report(self, error: ThreadkeepError) -> None:
        """Log a failure that the turn goes on from."""
        telemetry.report(error, "model", **self._where)

    async def _as_it_can_see(self, model: Model, request: Request, listen: Callable[[], Listener | None]) -> Completion:
        """A model that will not take a prompt's photos answers from their descriptions."""
        try:
            if request.has_photos and not sees(model):
                raise ThreadkeepError("model_bad_request", hint=f"{model.name} cannot see photos")
            return await self._with_retries(model, request, listen)
        except ThreadkeepError as error:
            if not (error.code == "model_bad_request" and request.purpose != "photo" and request.has_photos):
                raise
            self.report(error)
        return await self._with_retries(model, request.without_photos(), listen)

    async def _with_retries(
        self, model: Model, request: Request, listen: Callable[[], Listener | None] = lambda: None, share: float = 1
    ) -> Completion:
        async def attempt() -> Completion:
            with telemetry.span("model", model=model.name):
                return await self._meter.complete(model, request, listen())

        async def call() -> Completion:
            await self._models.loaded.wait()
            moment = asyncio.get_running_loop().time()
            self._deadline = self._deadline or moment + TIMEOUTS_A_TURN * self._models.timeout
            if moment >= self._deadline:
                raise ThreadkeepError("model_timeout", hint="the turn ran out of time; see THREADKEEP_MODEL_TIMEOUT")
            return await with_retries(attempt, min(share * self._models.timeout, self._deadline - moment))

        completion: Completion = await self._watch(call())
        return completion
