"""Telling a provider's failures apart."""

from pydantic_ai import exceptions as provider

from threadkeep.errors import ThreadkeepError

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
_ANTHROPIC_FILTER = "content filtering policy"
_REMEDIES = {
    "model_key_rejected": "check {key}",
    "model_out_of_credit": "add credit or raise the spend limit of the account behind {key}",
    "model_not_found": "check the model's name and {url}",
    "model_overflow": "lower memory.budget in bot.toml, or give the model a larger context",
    "model_bad_request": "if the model cannot call tools, set THREADKEEP_MODEL_TOOLS=false",
    "model_unavailable": "check the network and {url}",
}

FAILURES = (provider.ModelAPIError, provider.UnexpectedModelBehavior)


def translate(cause: Exception, model: str, *, midway: bool, key: str, url: str) -> ThreadkeepError:
    """The hint names the provider's status and code, never its message, which can quote the prompt or the key.

    `key` and `url` are the variables that the owner sets them with.
    """
    status = getattr(cause, "status_code", None)
    named = [getattr(cause, name, None) for name in ("provider_error_type", "provider_error_code")]
    code = next((code for kind, code in _CODES if isinstance(cause, kind)), None)
    if "exceed_context_size_error" in named:  # llama.cpp's overflow, which pydantic-ai takes for any other 400.
        code = "model_overflow"
    elif any(name in _POLICY_CODES for name in named) or (status == 400 and _ANTHROPIC_FILTER in str(cause)):
        code = "model_refused"
    elif code is None and status and 400 <= status < 500 and status != 409:
        code = "model_bad_request"
    elif code is None:
        code = "model_cut_off" if midway else "model_unavailable"
    details = (
        ", ".join(str(each)[:60] for each in (status and f"HTTP {status}", *named) if each) or type(cause).__name__
    )
    remedy = (
        f"; {_REMEDIES[code].format(key=key, url=url)}" if code in _REMEDIES and not model.startswith("local:") else ""
    )
    return ThreadkeepError(code, retry_after=getattr(cause, "retry_after", None), hint=f"{model}: {details}{remedy}")
