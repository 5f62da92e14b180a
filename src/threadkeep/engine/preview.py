"""What a message would lead to, without storing it or calling a model or a tool."""

import asyncio
from dataclasses import dataclass

from threadkeep.conversations import transcript
from threadkeep.core.conversation import OTHER, Conversation, Source
from threadkeep.engine import notes
from threadkeep.engine.certain import certain
from threadkeep.engine.moves import HandOver
from threadkeep.engine.step import Stepper
from threadkeep.engine.turn import Engine
from threadkeep.language.detection import after_message
from threadkeep.models.protocol import Line


@dataclass(frozen=True)
class Preview:
    """The likely intent, whether a person is sure to be fetched, and a model's first prompt with its articles."""

    intent: str
    escalate: bool
    sources: tuple[Source, ...]
    prompt: tuple[Line, ...]
    tokens: int


async def preview(engine: Engine, conversation: Conversation, text: str) -> Preview:
    config = engine.prefixes.config
    [message] = transcript.append(conversation, "user", transcript.checked(text, config.definition.clean)).messages
    conversation = after_message(config, conversation, message.text)
    _, incoming, context = await engine.look(conversation, message, engine.models.main)
    state = incoming.conversation
    stepper = Stepper(incoming.config, message, incoming.question)
    effects = [effect for move in certain(incoming, mail=False) or () for effect in stepper.step(state, move)[1]]
    passages = await asyncio.to_thread(incoming.passages)
    prompt = await context.prompt(state, notes.for_the_message(incoming, state, passages, engine.indexes))
    shown = (each for each in passages if context.is_held(notes.article(incoming.config, each, engine.indexes)))
    sources = tuple(dict.fromkeys(passage.source for passage in shown))
    escalate = any(isinstance(effect, HandOver) for effect in effects)
    return Preview(state.intent or OTHER, escalate, sources, prompt.request.lines, prompt.tokens)
