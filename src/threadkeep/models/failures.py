"""Telling a provider's failures apart."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from threadkeep.core.conversation import Usage
from threadkeep.core.errors import ThreadkeepError
from threadkeep.core.retry_after import retry_after

_POLICY_NAMES = ("content_filter", "content_policy_violation", "invalid_prompt")
# An error's own type or code says more than its status, and one that comes inside a stream has no status.
_BY_NAME = {
    "model_out_of_credit": re.compile(
        r"insufficient_quota|current_quota|balance_exhausted|(?:hard|spend|usage)_limit_(?:reached|exceeded)"
    ),
    "model_overflow": re.compile(r"context_length_exceeded|exceed_context_size"),
    "model_overloaded": re.compile(r"overloaded|service_unavailable"),
    "model_rate_limited": re.compile(r"rate_limit|too_many_requests"),
    "model_not_found": re.compile(r"model_not_found"),
    "model_key_rejected": re.compile(r"invalid_api_key"),
}
_BY_STATUS = {
    401: "model_key_rejected",
    402: "model_out_of_credit",
    403: "model_key_rejected",
    404: "model_not_found",
    408: "model_timeout",
    429: "model_rate_limited",
    503: "model_overloaded",
    529: "model_overloaded",
}
# Many servers answer all of these with a plain 400 or 404, and only the message tells them apart.
_BY_WORDS = {
    "model_refused": re.compile(r"content filtering policy|flagged_input"),
    "model_overflow": re.compile(
        r"context[ _](?:length|window|size)|maximum model length|(?:prompt|input) is too long|input token count"
        r"|length of the messages",
        re.I,
    ),
    "model_key_rejected": re.compile(r"\bapi[ _-]?key", re.I),
    "model_bad_request": re.compile(r"support tool"),
}
_TAKES_NO_PHOTOS = re.compile(r"support image input|image input is not supported|unsupported content part", re.I)
"""OpenRouter says so with a 404, and llama.cpp with a 500."""
_REMEDIES = {
    "model_key_rejected": "check {key}",
    "model_out_of_credit": "add credit or raise the spend limit of the account behind {key}",
    "model_not_found": "check the model's name and {url}",
    "model_overflow": "lower memory.budget in bot.toml, or give the model a larger context",
    "model_bad_request": "if the model cannot call tools, set THREADKEEP_MODEL_TOOLS=false",
    "model_unavailable": "check the network and {url}",
}


class FailedCall(ThreadkeepError):
    """A model's failure, with what the call used all the same. `usage` is None if the provider never said."""

    def __init__(self, code: str, hint: str, usage: Usage | None, *, retry_after: float | None = None) -> None:
        super().__init__(code, hint=hint, retry_after=retry_after)
        self.usage = usage


@dataclass(repr=False, eq=False)
class ProviderError(Exception):
    """A failed request, as the provider or the network told it."""

    names: tuple[str, ...] = ()
    """The error's type and its code."""
    status: int | None = None
    words: str = ""
    """All that the provider said, which can quote the prompt or the key."""
    code: str | None = None
    """Ours, if an SDK has already told what kind of failure it is."""
    retry_after: float | None = None
    turned_away: bool = False
    """It never reached the provider, or was refused before an answer began."""

    def __str__(self) -> str:
        return ", ".join(each[:60] for each in (self.status and f"HTTP {self.status}", *self.names) if each)

    @classmethod
    def of(cls, body: object, status: int | None = None, headers: Mapping[str, str] | None = None) -> "ProviderError":
        """An error in OpenAI's form. Gemini wraps it in a list, and OpenRouter gives the true status as its code."""
        error = body[0] if isinstance(body, list) and body else body
        error = error.get("error", error) if isinstance(error, dict) else None
        fields = error if isinstance(error, dict) else {}
        names = tuple(str(fields[key]) for key in ("type", "code") if fields.get(key))
        told = next((int(name) for name in names if re.fullmatch(r"[45]\d\d", name)), None)
        return cls(names, status or told, str(body)[:4000], retry_after=retry_after(headers or {}))


def translate(error: ProviderError, model: str, midway: bool, *, key: str, url: str) -> FailedCall:
    """Our error for a provider's. Its hint names the provider's status and code, and never its message.

    `key` and `url` are the variables that the owner sets them with.
    """
    code = _code(error) or ("model_cut_off" if midway else "model_unavailable")
    remedy = (
        f"; {_REMEDIES[code].format(key=key, url=url)}" if code in _REMEDIES and not model.startswith("local:") else ""
    )
    # After a gateway's timeout or a filter, a model may have worked on the request.
    free = error.turned_away and not midway and error.status not in (408, 504, 524) and code != "model_refused"
    hint = f"{model}: {str(error) or 'an error'}{remedy}"
    return FailedCall(code, hint, Usage() if free else None, retry_after=error.retry_after)


def _code(error: ProviderError) -> str | None:
    if any(name in _POLICY_NAMES for name in error.names):
        return "model_refused"
    if _TAKES_NO_PHOTOS.search(error.words):
        return "model_bad_request"
    status = error.status or 0
    code = error.code or _first_match(_BY_NAME, " ".join(error.names))
    if not code and status == 403 and _BY_WORDS["model_refused"].search(error.words):
        return "model_refused"
    code = code or _BY_STATUS.get(status) or ("model_bad_request" if 400 <= status < 500 and status != 409 else None)
    if code in ("model_bad_request", "model_not_found"):
        return _first_match(_BY_WORDS, error.words) or code
    return code or ("model_overflow" if _BY_WORDS["model_overflow"].search(error.words) else None)


def _first_match(patterns: Mapping[str, re.Pattern[str]], text: str) -> str | None:
    return next((code for code, pattern in patterns.items() if pattern.search(text)), None)
