"""What a message would lead to, without storing it or calling a model or a tool."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from threadkeep.conversations import transcript
from threadkeep.core.conversation import OTHER, Conversation, Message, Quote, Source
from threadkeep.engine.certain import certain
from threadkeep.engine.incoming import first_look
from threadkeep.engine.moves import HandOver
from threadkeep.engine.notes import beside_the_message
from threadkeep.engine.outline import Outline
from threadkeep.engine.step import Stepper
from threadkeep.language.detection import language_after
from threadkeep.local.decide import decide
from threadkeep.memory.prompt import Prompt
from threadkeep.memory.results import recent
from threadkeep.models.protocol import Line
from threadkeep.runtime import Runtime
from threadkeep.tools.hooks import offered_to


@dataclass(frozen=True)
class Preview:
    """How the reader that needs no model sees the message, and the first prompt that a model would get."""

    intent: str
    escalate: bool
    sources: tuple[Source, ...]
    prompt: tuple[Line, ...]
    tokens: int


async def preview(runtime: Runtime, conversation: Conversation, text: str) -> Preview:
    [message] = transcript.append(conversation, "user", transcript.checked(text, runtime.bot.clean)).messages
    conversation = conversation.with_customer(language=language_after(runtime.config, conversation, message.text))
    return (await foresee(runtime, conversation, message))[0]


async def foresee(
    runtime: Runtime, conversation: Conversation, message: Message
) -> tuple[Preview, Prompt, Conversation, Sequence[Quote]]:
    """A turn's steps that have no effects, with the conversation as the message leaves it and what it recalls."""
    whole, earlier = await runtime.conversations.with_whole_results(conversation), await runtime.recent(conversation)
    tokens = runtime.composers.of(conversation).budget.articles
    config = await offered_to(await runtime.attributes.user_of(conversation), runtime.config)
    incoming = await first_look(config, runtime.indexes, whole, earlier, message, tokens)
    state, decision = incoming.conversation, certain(incoming, mail=False)
    decided = await asyncio.to_thread(decide, incoming) if decision is None else decision
    outline, made = (decided, ()) if isinstance(decided, Outline) else (Outline(), decided)
    dialogue = Stepper(incoming.config, message, incoming.question)
    effects = [effect for move in made for effect in dialogue.step(state, move)[1]]

    beside = outline.beside
    if runtime.models.main.capable:
        beside = (
            await asyncio.to_thread(beside_the_message, incoming, state, ())
            if runtime.model_leads
            else replace(beside, results=recent(state.dialogue.runs, message))
        )
    context = runtime.context(incoming)
    prompt = await context.prompt(state, beside)
    sources = tuple(dict.fromkeys(passage.source for passage in outline.passages))
    escalate = any(isinstance(effect, HandOver) for effect in effects)
    seen = Preview(state.intent or OTHER, escalate, sources, prompt.request.lines, prompt.tokens)
    return seen, prompt, state.with_memory(window_start=context.window_start), context.quotes
