"""A model that says what a test tells it to."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Self

from threadkeep.core.conversation import Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.protocol import Completion, Line, Request, ToolCall
from threadkeep.models.tokens import count_line, count_request

Outcome = str | ToolCall | Sequence[ToolCall] | Exception
Step = Outcome | Callable[[Request], Outcome]
Verdict = bool | str | Mapping[str, object] | Exception
Check = Verdict | Callable[[Request], Verdict]


class ScriptedModel:
    """Answers each call with the next step: a text, tool calls, an error to raise, or a function of the request.

    `summaries` and `intents` are the steps for those kinds of side work. `checks` are the verdicts of checks: true,
    false, or the whole answer. A check that has no step passes. `photos` describe the photos that it is sent, and with
    none it cannot see.

    Use it in a `with` block: leaving the block fails if a step was not used, or if a call came that had none.
    """

    name = "scripted"

    def __init__(
        self,
        *replies: Step,
        summaries: Iterable[Step] = (),
        intents: Iterable[Step] = (),
        checks: Iterable[Check] = (),
        photos: Iterable[Step] = (),
        capable: bool = True,
    ) -> None:
        self.capable = capable
        self.requests: list[Request] = []
        self._steps: dict[str, deque[Step | Check]] = {
            "reply": deque(replies),
            "summary": deque(summaries),
            "intent": deque(intents),
            "check": deque(checks),
            "photo": deque(photos),
        }
        self.sees = bool(self._steps["photo"])
        self._failures: list[AssertionError] = []

    @property
    def checks(self) -> list[Request]:
        """Those of the `requests` that were checks."""
        return [request for request in self.requests if request.purpose == "check"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # The turn reports a failed call as an internal error, or only logs it, so the cause is raised again here.
        if self._failures and isinstance(error, Exception | None):
            raise self._failures[0]
        unused = [f"{len(steps)} {purpose}" for purpose, steps in self._steps.items() if steps]
        if unused and error is None:
            raise AssertionError(f"The script has unused steps: {', '.join(unused)}.")

    async def complete(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        if request.purpose == "assessment":  # These come by the clock, so no script can foresee them.
            raise ThreadkeepError("model_bad_request", hint="a scripted model assesses no conversation")
        if request.purpose == "more":  # A script gives the changes of one request as one step.
            return Completion("", Usage())
        self.requests.append(request)
        outcome = self._next(request)
        if isinstance(outcome, Exception):
            raise outcome
        if isinstance(outcome, str):
            line = Line("assistant", outcome)
        else:
            line = Line("assistant", "", (outcome,) if isinstance(outcome, ToolCall) else tuple(outcome))
        if on_text:
            for piece in re.findall(r"\S+\s*|\s+", line.text):
                on_text(piece)
        return Completion(line.text, Usage(input=count_request(request), output=count_line(line)), line.calls)

    def _next(self, request: Request) -> Outcome:
        steps = self._steps[request.purpose]
        try:
            if not steps and request.purpose != "check":
                raise AssertionError(f"The script has no {request.purpose} step for call {len(self.requests)}.")
            step = steps.popleft() if steps else True
            outcome = step(request) if callable(step) else step
        except AssertionError as failure:
            self._failures.append(failure)
            raise
        if isinstance(outcome, bool):
            return json.dumps({"reason": "" if outcome else "The script refuses this.", "ok": outcome})
        return json.dumps(dict(outcome)) if isinstance(outcome, Mapping) else outcome
