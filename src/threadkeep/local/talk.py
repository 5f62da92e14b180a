"""The replies of a bot that is no business, such as a tutor. They are shown as they are written."""

import re
from collections.abc import Sequence
from itertools import takewhile

from threadkeep.engine.attempt import Attempt
from threadkeep.engine.draft import Draft
from threadkeep.engine.moves import Speak
from threadkeep.language import cues
from threadkeep.local.drafting import Drafts
from threadkeep.local.evidence import Text
from threadkeep.local.support import Support
from threadkeep.memory.log import Round

_CLAUSE = re.compile(r"([^,.!]+)[,.!]")


async def talk(attempt: Attempt, support: Support, remarks: Sequence[str]) -> list[Speak]:
    """Nothing, if the guard stops two drafts.

    A small model that has begun with a yes bends the facts to it, so it is made to begin again by checking. Even then
    it tends to end with a yes, which is shown only if its own working bears that out.
    """
    say, question, drafts = attempt.incoming.config.say, attempt.incoming.message.text, Drafts(attempt)

    def agrees_at_once(draft: Draft) -> bool:
        opening = _CLAUSE.match(draft.heard)
        return bool(opening and cues.is_plain_yes(opening[1]) and cues.is_question(question))

    draft, answer = await drafts.write(drafts.notes(remarks), agrees_at_once)
    text = draft.text
    if agrees_at_once(draft):
        draft, answer = await drafts.write((), lambda draft: _working(draft) != draft.text, "small_opening")
        text = _working(draft)
        found = await support.find(question, [Text(text)]) if text != draft.text else None
        text = draft.text if found and found.says == "yes" and found.is_a_verdict else text
    if draft.stopped and draft.stopped.violation.rule != "instructions":
        attempt.reply.show()
        attempt.context.add(Round("…", fault=say("prompt_retry")))
        draft, answer = await drafts.write(())
        text = draft.text
    if draft.stopped or not text:
        attempt.reply.show()
        return drafts.refusal(draft)
    return [Speak(text, "model", "talk"), *[Speak(say("cut_short"), kind="talk")] * answer.truncated]


def _working(draft: Draft) -> str:
    """The draft up to the first sentence that agrees, unless it begins with that."""
    later = takewhile(lambda sentence: not any(map(cues.only_agrees, _CLAUSE.findall(sentence))), draft.sentences[1:])
    return "".join((*draft.sentences[:1], *later)).strip()
