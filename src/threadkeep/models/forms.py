"""Having llama.cpp fill in a JSON object: code writes the keys, and the model only the values.

On a CPU a token that the model writes costs several times one that it reads, so it is asked for as few as possible.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2

from threadkeep.conversation import Usage
from threadkeep.errors import ThreadkeepError
from threadkeep.models.protocol import Completion, Request

_TEXT = r'" \"" [^"\\\x00-\x1f]+ "\"" [,}]'
_ENDS = ('",', '"}', " null")


class Form:
    """One request whose schema has only choices (`enum`), and strings that may be null."""

    def __init__(self, server: httpx2.AsyncClient, request: Request) -> None:
        self._server, self._request = server, request
        self._read = self._cached = self._written = 0

    async def fill(self) -> Completion:
        # llama.cpp reads a template's token in a message as the start of a real turn; a joiner keeps it text.
        lines = [{"role": line.role, "content": line.text.replace("<|", "<\u2060|")} for line in self._request.lines]
        prompt = (await self._post("/apply-template", {"messages": lines}))["prompt"]
        answer: dict[str, Any] = {}
        for name, field in (self._request.schema or {})["properties"].items():
            begun = prompt + json.dumps({**answer, name: None}, ensure_ascii=False).removesuffix(" null}")
            answer[name] = await (self._choose(begun, field["enum"]) if "enum" in field else self._quote(begun))
        return Completion(json.dumps(answer, ensure_ascii=False), Usage(self._read, self._cached, self._written, 0.0))

    async def _choose(self, prompt: str, choices: Sequence[Any]) -> Any:
        """A token at a time, until only one choice begins so."""
        left = {f" {json.dumps(choice, ensure_ascii=False)},": choice for choice in choices}
        written = ' "' if all(isinstance(choice, str) for choice in choices) else ""
        while len(left) > 1:
            grammar = " | ".join(json.dumps(text.removeprefix(written), ensure_ascii=False) for text in left)
            # A character outside ASCII can take several tokens.
            piece = await self._write(prompt + written, grammar, 1 if grammar.isascii() else self._request.max_tokens)
            if not piece["content"]:
                return None
            written += piece["content"]
            left = {text: choice for text, choice in left.items() if text.startswith(written)}
        return next(iter(left.values()), None)

    async def _quote(self, prompt: str) -> str | None:
        piece = await self._write(prompt, f'" null" | {_TEXT}', self._request.max_tokens, _ENDS)
        return piece["content"].removeprefix(' "') or None if piece["stop_type"] == "word" else None

    async def _write(self, prompt: str, grammar: str, most: int, ends: Sequence[str] = ()) -> Any:
        options = {"grammar": f"root ::= {grammar}", "n_predict": most, "stop": ends, "temperature": 0}
        piece = await self._post("/completion", {"prompt": prompt, **options})
        self._cached = self._cached if self._read else piece["timings"]["cache_n"]
        self._read = self._read or piece["tokens_evaluated"]
        self._written += piece["tokens_predicted"]
        return piece

    async def _post(self, path: str, body: Mapping[str, Any]) -> Any:
        try:
            response = await self._server.post(path, json=body)
        except httpx2.HTTPError as error:
            raise ThreadkeepError("model_unavailable", hint=f"the embedded model: {type(error).__name__}") from None
        if response.is_error:
            code = "model_overflow" if "exceed_context_size_error" in response.text else "model_bad_request"
            raise ThreadkeepError(code, hint=f"the embedded model: HTTP {response.status_code}")
        return response.json()
