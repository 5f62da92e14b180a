"""The routes that the channels' services deliver to."""

from collections.abc import Awaitable, Callable
from functools import wraps

from fastapi import APIRouter
from pydantic import ValidationError

from threadkeep.chatbot import Bot, runtime_of
from threadkeep.core.errors import ThreadkeepError


def router_for(bot: Bot) -> APIRouter:
    router = APIRouter()
    for channel in runtime_of(bot).channels.values():
        for method, path, take in channel.webhooks():
            router.add_api_route(path, _endpoint(bot, take), methods=[method], response_model=None)
    return router


def _endpoint(bot: Bot, take: Callable[..., Awaitable[object]]) -> Callable[..., Awaitable[object]]:
    @wraps(take)
    async def endpoint(**arguments: object) -> object:
        try:
            await bot.open()
            return await take(**arguments) or {}
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"])) or "The body"
            raise ThreadkeepError("invalid_request", f"{where}: {first['msg']}") from None
        except ThreadkeepError as error:
            if error.retryable:
                error.status = 500  # Every service delivers again after a 500, and not every one after a 503.
            raise

    return endpoint
