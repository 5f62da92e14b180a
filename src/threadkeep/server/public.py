"""The routes that need no token: health, and the bot's profile."""

from fastapi import APIRouter, Response

from threadkeep.attachments import MAX_BYTES
from threadkeep.conversations.transcript import MAX_CHARACTERS
from threadkeep.conversations.uploads import MAX_IN_A_MESSAGE
from threadkeep.server import shapes
from threadkeep.server.access import TheGate, TheRuntime

router = APIRouter()


@router.get("/health", responses={503: {"model": shapes.Health}})
async def read_health(response: Response, runtime: TheRuntime) -> shapes.Health:
    """503, with the progress, while models load; then 200."""
    if runtime.models.loaded.is_set():
        return shapes.Health(status="ok")
    response.status_code = 503
    progress = runtime.models.progress
    return shapes.Health(status="loading", step=progress.step, fraction=progress.fraction)


@router.get("/health/live")
async def read_liveness() -> shapes.Health:
    """200 for as long as the process answers."""
    return shapes.Health(status="ok")


@router.get("/health/ready", responses={503: {"model": shapes.Health | shapes.Error}})
async def read_readiness(response: Response, runtime: TheRuntime) -> shapes.Health:
    """Like `/health`, and also 503 while the store cannot be reached, or is full."""
    await runtime.store.check()
    return await read_health(response, runtime)


@router.get("/v1/bot")
async def read_profile(runtime: TheRuntime, gate: TheGate, language: str | None = None) -> shapes.Profile:
    """Read what a chat page shows of the bot, in the first language that it serves of a list such as `pt-BR,en`."""
    config = runtime.config.speaking(runtime.config.served(language))
    bot = config.definition
    return shapes.Profile(
        name=bot.name,
        greeting=bot.greeting,
        suggestions=list(bot.suggestions),
        color=bot.color,
        personas=list(bot.personas),
        persona=runtime.bot.default_persona,
        handoff=bot.handoff is not None,
        max_characters=MAX_CHARACTERS,
        max_attachments=MAX_IN_A_MESSAGE,
        max_attachment_bytes=MAX_BYTES,
        guests=runtime.settings.guests,
        email=runtime.settings.smtp_url is not None,
        host_sign_in=gate.authenticate is not None,
        language=config.language.code,
        languages=list(bot.language_codes),
        direction="rtl" if config.language.right_to_left else "ltr",
        text=dict(config.language.page),
    )
