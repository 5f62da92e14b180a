"""What a turn does about a message's attachments.

The model describes each new photo before it answers. That description is what the checks know of the photo, and what
stays after a compaction. It also shows whether the model can see: a photo that has none is never sent to it.
"""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import replace

from threadkeep.core.conversation import Attachment
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine.attempt import Attempt, Reader
from threadkeep.engine.incoming import Incoming
from threadkeep.engine.moves import OfferPerson, Speak
from threadkeep.memory.capture import capture
from threadkeep.memory.facts import values_to_apply, with_fact
from threadkeep.models.protocol import Line, Request, sees
from threadkeep.models.tokens import clip, count_photo, count_request

DESCRIPTION_TOKENS = 400
LOOKED_BACK = 4
"""A photo may have come with a turn that failed or needed no model, or while a person had the conversation."""
_NO_PICTURE = "NONE"
_SEARCHED_CHARACTERS = 5000


def with_identifiers_in(texts: Mapping[str, str], incoming: Incoming) -> Incoming:
    """The one order number in a receipt is a fact, as if it had been typed. A name or an address may be anyone's."""
    message, facts = incoming.message, incoming.conversation.facts
    text = "\n".join(texts.get(each.name, "")[:_SEARCHED_CHARACTERS] for each in message.attachments)
    if not text.strip():
        return incoming
    rules = {name: rule for name, rule in incoming.config.definition.facts.items() if rule.pattern}
    found = values_to_apply(facts, capture(rules, text), message)
    new = {name: values for name, values in found.items() if len(values) == 1 and name not in incoming.captured}
    for name, values in new.items():
        facts = with_fact(facts, name, values, message.id)
    state = replace(incoming.conversation, facts=facts)
    return replace(incoming, conversation=state, captured={**incoming.captured, **new})


async def read_with_attachments(attempt: Attempt, reader: Reader) -> None:
    """If the model can make nothing of an attachment, the reply begins by saying so, and ends by offering a person."""
    await _look_at_photos(attempt)
    unseen = attempt.context.attached.without_text(attempt.incoming.message.attachments)
    if unseen:
        names = ", ".join(attachment.name for attachment in unseen)
        await attempt.make(Speak(attempt.incoming.config.say("cannot_see", names=names)))
    await reader.read()
    if unseen and not (attempt.ending or attempt.changes or attempt.state.dialogue.question):
        await attempt.make(OfferPerson())


async def _look_at_photos(attempt: Attempt) -> None:
    incoming = attempt.incoming
    theirs = [message for message in (*incoming.earlier[-LOOKED_BACK:], incoming.message) if message.role == "user"]
    photos = dict.fromkeys(each for message in theirs for each in message.attachments if each.is_photo)
    unseen = attempt.context.attached.without_text(photos) if sees(attempt.calls.model) else []
    for failure in await asyncio.gather(*(_describe(attempt, photo) for photo in unseen), return_exceptions=True):
        if failure:
            raise failure


async def _describe(attempt: Attempt, photo: Attachment) -> None:
    config, context = attempt.incoming.config, attempt.context
    task = Line("system", config.say("prompt_describe", none=_NO_PICTURE))
    asked = Line("user", config.say("prompt_describe_this"))
    request = Request((task, asked), context.prefix.reply_tokens, purpose="photo")
    shown = await _within(await context.attached.with_data(photo), context.total - count_request(request))
    try:
        answer = await attempt.calls.complete(replace(request, lines=(task, replace(asked, photos=(shown,)))))
    except ThreadkeepError as error:
        if error.code not in ("model_bad_request", "model_refused", "model_overflow"):
            raise
        attempt.calls.report(error)
        return
    if answer.text.strip(" \n.") not in ("", _NO_PICTURE):
        context.attached.describe(photo, config.definition.clean(clip(answer.text.strip(), DESCRIPTION_TOKENS)))


async def _within(photo: Attachment, tokens: int) -> Attachment:
    """A small `memory.budget` gets a smaller picture."""
    if count_photo(photo) <= tokens:
        return photo
    from threadkeep.attachments.photos import scaled

    smaller = await asyncio.to_thread(scaled, photo.data, 0.9 * math.sqrt(max(tokens, 1) / count_photo(photo)))
    return replace(photo, data=smaller.data, width=smaller.width, height=smaller.height)
