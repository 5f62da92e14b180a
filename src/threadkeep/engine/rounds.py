"""The calls that a model makes within one turn, and what it is told of each."""

from collections.abc import Awaitable, Callable, Sequence

from threadkeep.bot.wordings import Wordings
from threadkeep.engine.calls import MAX_CALLS_A_ROUND, BadCall, Calls
from threadkeep.engine.moves import Move, Result
from threadkeep.memory.results import CallResult, Round
from threadkeep.models.protocol import Completion, ToolCall


class Rounds:
    def __init__(self, calls: Calls, say: Wordings) -> None:
        self._calls, self._say = calls, say
        self.done: list[Round] = []
        self.said = ""
        """The checked words that came with the last calls."""
        self._reasoning = ""
        self._open: list[CallResult | ToolCall] = []

    async def begin(self, answer: Completion, read: Callable[[ToolCall], Awaitable[Move | CallResult]]) -> list[Move]:
        """The moves that its calls make. If they make none, the round is already over."""
        self.said, made = answer.text, list[Move]()
        self._reasoning = answer.reasoning
        for at, call in enumerate(answer.calls):
            try:
                if at >= MAX_CALLS_A_ROUND:
                    raise BadCall(f"a round may have {MAX_CALLS_A_ROUND} calls at most")
                move = await read(call)
            except BadCall as cause:
                move = CallResult(call, self._say("prompt_bad_call", cause=cause))
            self._open.append(move if isinstance(move, CallResult) else call)
            made += [] if isinstance(move, CallResult) else [move]
        if not made:
            self.end(())
        return made

    def end(self, results: Sequence[Sequence[Result]]) -> list[ToolCall]:
        """Give the round's moves their results, and return their calls: none, if the moves were not the model's."""
        each, called, self._open = iter(results), self._open, []
        if answers := [it if isinstance(it, CallResult) else self._calls.answer(it, next(each)) for it in called]:
            self.done.append(Round(self.said, answers, reasoning=self._reasoning))
        return [call for call in called if isinstance(call, ToolCall)]
