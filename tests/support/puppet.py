"""A model whose every move a test can direct."""

import asyncio
import inspect
import json
from collections import deque

from threadkeep import Completion, ToolCall, Usage
from threadkeep.models.tokens import count, count_request


def text_of(request):
    return "\n".join(line.text for line in request.lines)


def said(request):
    """The user's newest message, without the notes beside it."""
    return [line.text for line in request.lines if line.role == "user"][-1].rpartition("[The user's message]\n")[2]


def verdict(ok):
    return json.dumps({"reason": "" if ok else "The judge refuses this.", "ok": ok})


class Pause:
    """A step that says `before`, waits to be released, and then says `after`."""

    def __init__(self, before="", after="Here you are."):
        self.before, self.after = before, after
        self.reached, self.release = asyncio.Event(), asyncio.Event()


class Puppet:
    """Replies come from `script`, then from `respond`; summaries from `summarise`; intent labels from `label`.

    The verdicts of checks come from `judge`: a bool, the answer's text, or an error. Checks are listed in `checks`.
    After a change that it has proposed alone, `more` may give a further call.
    Photos are described by `describe`, and those requests are listed in `photos`.
    """

    name = "puppet"
    capable = True
    sees = True

    def __init__(self):
        self.requests, self.side_work, self._steps = [], [], deque()
        self.respond = lambda request: "Of course."
        self.summarise = lambda request: "They talked."
        self.asked_for_more = []
        self.more = lambda request: ""
        self.checks = []
        self.judge = lambda request: True
        self.label = lambda request: "other"
        self.photos = []
        self.describe = lambda request: "A lamp whose glass shade is cracked."

    def script(self, *steps):
        self._steps.extend(steps)

    @property
    def prompt(self):
        return text_of(self.requests[-1])

    async def complete(self, request, on_text=None):
        if request.purpose == "reply":
            self.requests.append(request)
            step = self._steps.popleft() if self._steps else self.respond(request)
        elif request.purpose == "more":
            self.asked_for_more.append(request)
            step = self.more(request)
        elif request.purpose == "photo":
            self.photos.append(request)
            step = self.describe(request)
        elif request.purpose == "check":
            self.checks.append(request)
            step = self.judge(request)
        else:
            self.side_work.append(request)
            step = (self.summarise if request.purpose == "summary" else self.label)(request)
        step = await step if inspect.isawaitable(step) else step
        step = verdict(step) if isinstance(step, bool) else step
        on_text = on_text or (lambda _: None)
        if isinstance(step, Exception):
            raise step
        if isinstance(step, ToolCall | list):
            return Completion("", Usage(count_request(request)), tuple(step) if isinstance(step, list) else (step,))
        if isinstance(step, Pause):
            on_text(step.before)
            step.reached.set()
            await step.release.wait()
            on_text(step.after)
            step = step.before + step.after
        else:
            for start in range(0, len(step), 7):
                on_text(step[start : start + 7])
        return Completion(step, Usage(count_request(request), 0, count(step), 0.001))
