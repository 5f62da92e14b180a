"""What a message would lead to, without storing it or calling a model or a tool."""

from dataclasses import dataclass

from threadkeep.conversation import OTHER, Conversation, Message, Source
from threadkeep.conversations import transcript
from threadkeep.models.protocol import Line
from threadkeep.runtime import Runtime
from threadkeep.turn.compose import Memory, remember
from threadkeep.turn.decide import decide
from threadkeep.turn.plan import Plan
from threadkeep.turn.run import recall_for
from threadkeep.turn.understand import understand


@dataclass(frozen=True)
class Preview:
    intent: str
    escalate: bool
    sources: tuple[Source, ...]
    prompt: tuple[Line, ...]
    tokens: int


async def preview(runtime: Runtime, conversation: Conversation, text: str) -> Preview:
    [message] = transcript.append(conversation, "user", transcript.checked(text)).messages
    plan, memory = await foresee(runtime, conversation, message)
    prompt, intent = memory.prompt(plan.notes), memory.reading.conversation.intent or OTHER
    return Preview(intent, plan.kind == "hand_over", plan.sources, prompt.request.lines, prompt.tokens)


async def foresee(runtime: Runtime, conversation: Conversation, message: Message) -> tuple[Plan, Memory]:
    """The steps of a turn that have no effects."""
    recent = await runtime.recent(conversation)
    reading = await understand(runtime, conversation, recent, message, ask_model=False)
    plan, memory = await recall_for(runtime, reading, decide(runtime.folder, reading, mail=False))
    if not plan.worded:  # No prompt would be sent; show the one that the model would otherwise get.
        memory = await remember(runtime, reading, plan.notes)
    return plan, memory
