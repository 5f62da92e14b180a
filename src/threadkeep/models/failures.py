"""Telling a provider's failures apart."""

import re
from typing import Any

from pydantic_ai import exceptions as provider

from threadkeep.conversation import Usage
from threadkeep.models.prices import FailedCall

# The first match wins, so subclasses come before their bases.
_CODES: tuple[tuple[type[Exception], str], ...] = (
    (provider.ModelQuotaExceededError, "model_out_of_credit"),
    (provider.ModelRateLimitError, "model_rate_limited"),
    (provider.ModelAuthenticationError, "model_key_rejected"),
    (provider.ModelNotFoundError, "model_not_found"),
    (provider.ModelContextWindowExceededError, "model_overflow"),
    (provider.ModelRequestRejectedError, "model_bad_request"),
    (provider.ModelUnavailableError, "model_overloaded"),
    (provider.ModelTimeoutError, "model_timeout"),
    (provider.ModelRequestTimeout, "model_timeout"),
    (provider.ContentFilterError, "model_refused"),
)
_POLICY_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_STATUSES: dict[int, Any] = {
    401: provider.ModelAuthenticationError,
    402: provider.ModelQuotaExceededError,
    429: provider.ModelRateLimitError,
    503: provider.ModelUnavailableError,
}
# Many servers answer all of these with a plain 400 or 404, and only the message tells them apart.
_TOLD_IN_WORDS = {
    "model_refused": re.compile(r"content filtering policy|flagged_input"),
    "model_overflow": re.compile(
        r"context[ _](?:length|window|size)|maximum model length|(?:prompt|input) is too long|input token count", re.I
    ),
    "model_key_rejected": re.compile(r"\bapi[ _-]?key", re.I),
    "model_bad_request": re.compile(r"support tool"),
}
_REMEDIES = {
    "model_key_rejected": "check {key}",
    "model_out_of_credit": "add credit or raise the spend limit of the account behind {key}",
    "model_not_found": "check the model's name and {url}",
    "model_overflow": "lower memory.budget in bot.toml, or give the model a larger context",
    "model_bad_request": "if the model cannot call tools, set THREADKEEP_MODEL_TOOLS=false",
    "model_unavailable": "check the network and {url}",
}

FAILURES = (provider.ModelAPIError, provider.UnexpectedModelBehavior)


def words(cause: Exception) -> str:
    """All that the provider said. Gemini wraps its error in a list, and OpenRouter another provider's in its own."""
    return str(getattr(cause, "body", None) or cause)[:4000]


def translate(cause: Exception, model: str, midway: bool, *, key: str, url: str) -> FailedCall:
    """The hint names the provider's status and code, never its message, which can quote the prompt or the key.

    `key` and `url` are the variables that the owner sets them with.
    """
    if isinstance(cause, provider.ModelInvalidResponseError) and (error := _error_in(cause.body)):
        cause = error
    status = getattr(cause, "status_code", None)
    named = [getattr(cause, name, None) for name in ("provider_error_type", "provider_error_code")]
    code = _code(cause, status, named) or ("model_cut_off" if midway else "model_unavailable")
    details = (
        ", ".join(str(each)[:60] for each in (status and f"HTTP {status}", *named) if each) or type(cause).__name__
    )
    remedy = (
        f"; {_REMEDIES[code].format(key=key, url=url)}" if code in _REMEDIES and not model.startswith("local:") else ""
    )
    usage = Usage() if not midway and _is_free(cause, status, code) else None
    return FailedCall(code, f"{model}: {details}{remedy}", usage, retry_after=getattr(cause, "retry_after", None))


def _error_in(body: object) -> Exception | None:
    """OpenRouter sends its 200 before it has an answer, and then an error with the true status in place of one."""
    match body:
        case {"error": {"code": int(status)} as error} if status >= 400:
            kind = _STATUSES.get(status)
            return provider.ModelHTTPError.for_category(kind, status_code=status, model_name="", body=error)
    return None


def _code(cause: Exception, status: int | None, named: list[str | None]) -> str | None:
    code = next((code for kind, code in _CODES if isinstance(cause, kind)), None)
    if any(name in _POLICY_CODES for name in named):
        return "model_refused"
    if code is None and status and 400 <= status < 500 and status != 409:
        code = "model_bad_request"
    if code in ("model_bad_request", "model_not_found"):
        return next((told for told, wording in _TOLD_IN_WORDS.items() if wording.search(words(cause))), code)
    return code


def _is_free(cause: Exception, status: int | None, code: str) -> bool:
    """Whether no model can have worked on the request. After a gateway's timeout or a filter, one may have."""
    if getattr(cause, "phase", None) in ("pool", "connect"):
        return True
    turned_away = status and not getattr(cause, "in_stream", False)
    return bool(turned_away) and status not in (408, 504, 524) and code != "model_refused"
