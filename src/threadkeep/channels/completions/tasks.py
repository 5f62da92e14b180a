"""A chat client's requests on its own behalf, for a title, tags or follow-ups. They reach no transcript or model."""

import json

from threadkeep.channels import threads
from threadkeep.channels.completions.exchange import chat_name
from threadkeep.channels.completions.shapes import OPEN_WEBUI_PROMPT, Answer, CompletionRequest
from threadkeep.runtime import Runtime

TITLE_MODEL = "threadkeep-titles"


def is_task(request: CompletionRequest, task: str | None) -> bool:
    """Whether the request is one of these. `task` is the client's word for it, which Open WebUI need not give."""
    said = request.said
    by_its_prompt = len(said) == 1 and not request.stream and said[0].text.lstrip().startswith(OPEN_WEBUI_PROMPT)
    return bool(task) or request.model == TITLE_MODEL or by_its_prompt


async def answer_task(runtime: Runtime, request: CompletionRequest, user: str | None, chat: str | None) -> Answer:
    """Open WebUI picks the key that it wants out of a JSON object. Other clients take the whole text as a title."""
    conversation = await threads.find(runtime.conversations, chat_name(user, chat)) if chat else None
    title = (conversation and user in (None, conversation.user) and conversation.title) or runtime.bot.name
    if request.model == TITLE_MODEL and OPEN_WEBUI_PROMPT not in request.said[-1].text:
        return Answer(title)
    return Answer(json.dumps({"title": title, "tags": [], "follow_ups": [], "queries": []}, ensure_ascii=False))
