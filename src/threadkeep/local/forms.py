"""Having llama.cpp fill in a JSON object: code writes the keys, and the model only the values.

On a CPU a token that the model writes costs several times one that it reads, so it is asked for as few as possible.
"""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2

from threadkeep.core.conversation import Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.models.markup import escaped, unescaped
from threadkeep.models.protocol import Completion, Request

CONFIDENCE = "_confidence"
"""A key that is added to each answer: the probability that the model gave to its choices."""
ODDS = "_odds"
"""Another such key: the probability that it gave to each choice of the last field, as far as one token tells."""
TOKENS_RANKED = 8
VALUE_TOKENS = 48
# Were a bare number forbidden, a model that was about to write one would write null instead.
_VALUE = r'" null" | " " "-"? [0-9]+ ("." [0-9]+)? [,}] | " \"" [^"\\\x00-\x1f]+ "\"" [,}]'
_ENDS = ('",', '"}', " null")


class FormFiller:
    """One request whose schema has only choices (`enum`), and strings that may be null. `maxLength` is kept roughly."""

    def __init__(self, server: httpx2.AsyncClient, request: Request) -> None:
        self._server, self._request = server, request
        self._read = self._cached = self._written = 0
        self._confidence = 1.0
        self._odds: dict[str, float] = {}

    async def fill(self) -> Completion:
        prompt = await prompt_of(self._server, self._request)
        answer: dict[str, Any] = {}
        for name, field in (self._request.schema or {})["properties"].items():
            begun = prompt + json.dumps({**answer, name: None}, ensure_ascii=False).removesuffix(" null}")
            if "enum" in field or field.get("type") == "boolean":
                answer[name] = await self._choose(begun, field.get("enum", (True, False)))
            else:
                answer[name] = await self._quote(begun, field.get("maxLength"))
        usage = Usage(self._read, self._cached, self._written, 0.0)
        answer |= {CONFIDENCE: self._confidence, ODDS: self._odds}
        return Completion(json.dumps(answer, ensure_ascii=False), usage)

    async def _choose(self, prompt: str, choices: Sequence[Any]) -> Any:
        """A token at a time, until only one choice begins so."""
        left = {f" {json.dumps(choice, ensure_ascii=False)},": choice for choice in choices}
        written = ' "' if all(isinstance(choice, str) for choice in choices) else ""
        while len(left) > 1:
            grammar = " | ".join(json.dumps(text.removeprefix(written), ensure_ascii=False) for text in left)
            # A character outside ASCII can take several tokens.
            piece = await self._write(prompt + written, grammar, 1 if grammar.isascii() else VALUE_TOKENS)
            if not piece["content"]:
                return None
            token = piece["completion_probabilities"][0]
            if len(left) == len(choices):
                self._odds = {str(choice): _odds_of(text.removeprefix(written), token) for text, choice in left.items()}
            written += piece["content"]
            self._confidence *= math.exp(token["logprob"])
            left = {text: choice for text, choice in left.items() if text.startswith(written)}
        return next(iter(left.values()), None)

    async def _quote(self, prompt: str, longest: int | None) -> str | None:
        """Stopping at the value's last token saves the one that would say that the answer is over."""
        piece = await self._write(prompt, _VALUE, 1 + longest // 4 if longest else VALUE_TOKENS, _ENDS)
        text = unescaped(piece["content"]) if longest or piece["stop_type"] != "limit" else ""
        return (text.removeprefix(' "') if text.startswith(' "') else text.strip(" ,}")) or None

    async def _write(self, prompt: str, grammar: str, most: int, ends: Sequence[str] = ()) -> Any:
        options = {"grammar": f"root ::= {grammar}", "n_predict": most, "stop": ends, "temperature": 0}
        piece = await post(self._server, "/completion", {"prompt": prompt, **options, "n_probs": TOKENS_RANKED})
        self._cached = self._cached if self._read else piece["timings"]["cache_n"]
        self._read = self._read or piece["tokens_evaluated"]
        self._written += piece["tokens_predicted"]
        return piece


def _odds_of(text: str, token: Mapping[str, Any]) -> float:
    """The probability of the tokens that would have begun this text, where the model wrote that one."""
    beginnings = (each for each in token["top_logprobs"] if each["token"] and text.startswith(each["token"]))
    return sum(math.exp(each["logprob"]) for each in beginnings)


async def prompt_of(server: httpx2.AsyncClient, request: Request) -> str:
    """The request's lines in the model's own chat format."""
    lines = [{"role": line.role, "content": escaped(line.text)} for line in request.lines]
    return str((await post(server, "/apply-template", {"messages": lines}))["prompt"])


async def post(server: httpx2.AsyncClient, path: str, body: Mapping[str, Any]) -> Any:
    try:
        response = await server.post(path, json=body)
    except httpx2.HTTPError as error:
        raise ThreadkeepError("model_unavailable", hint=f"the embedded model: {type(error).__name__}") from None
    if response.is_error:
        code = "model_overflow" if "exceed_context_size_error" in response.text else "model_bad_request"
        raise ThreadkeepError(code, hint=f"the embedded model: HTTP {response.status_code}")
    return response.json()
