"""Logs, metrics and traces. None of them ever holds a conversation's text."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from opentelemetry import trace
from prometheus_client import CollectorRegistry, Counter, Histogram

from threadkeep.core.conversation import Trace, Usage
from threadkeep.core.errors import ThreadkeepError

log = logging.getLogger("threadkeep")
_tracer = trace.get_tracer("threadkeep")
registry = CollectorRegistry()
_counted = ContextVar("counted", default=True)

_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)


def _counter(name: str, description: str, *labels: str) -> Counter:
    return Counter(f"threadkeep_{name}", description, labels, registry=registry)


TURN_SECONDS = Histogram("threadkeep_turn_seconds", "From message to stored reply", buckets=_SECONDS, registry=registry)
TOKENS = _counter("tokens", "Tokens, side work included", "kind")
COST = _counter("cost_dollars", "Spend, where the price is known")
ERRORS = _counter("errors", "Failures, by cause and by the work that met them", "code", "work")
INTENTS = _counter("intents", "Messages by intent; 'other' fitted none", "intent")
GUARD_EVENTS = _counter("guard_events", "Replies that the guard stopped", "rule")
HANDOFFS = _counter("handoffs", "Requests for a person", "reason")


@contextmanager
def uncounted() -> Iterator[None]:
    """What happens in this block, and in the tasks that it starts, is left out of the metrics."""
    token = _counted.set(False)
    try:
        yield
    finally:
        _counted.reset(token)


def span(name: str, **attributes: str | int) -> AbstractContextManager[trace.Span]:
    """Exceptions are left out of it, since their messages can quote a conversation."""
    named = {f"threadkeep.{key}": value for key, value in attributes.items()}
    return _tracer.start_as_current_span(name, attributes=named, record_exception=False, set_status_on_exception=False)


def hide_url() -> None:
    """Blank the URL on the current span, under its old and new names. It can hold a user's id or a search's words."""
    names = ("url.path", "url.query", "url.full", "http.target", "http.url")
    trace.get_current_span().set_attributes(dict.fromkeys(names, "REDACTED"))


def count_turn(seconds: float) -> None:
    if _counted.get():
        TURN_SECONDS.observe(seconds)


def count_usage(usage: Usage) -> None:
    if not _counted.get():
        return
    for kind, tokens in (("input", usage.input), ("cached", usage.cached), ("output", usage.output)):
        TOKENS.labels(kind).inc(tokens)
    COST.inc(usage.cost or 0)


def report(cause: Exception, work: str, hide: Callable[[str], str] = str, /, **where: object) -> ThreadkeepError:
    """Log and count a failure, and return it as the error that a caller may see. `hide` takes secrets out of text."""
    error = cause if isinstance(cause, ThreadkeepError) else ThreadkeepError("internal")
    if _counted.get():
        ERRORS.labels(error.code, work).inc()
    unexpected = error.code in ("internal", "model_bad_request")
    if unexpected and hide is not str and hide(told := "".join(traceback.format_exception(cause))) != told:
        cause = RuntimeError(f"a private attribute was taken out of this traceback:\n{hide(told)}")
    log.log(
        logging.WARNING if error.retryable else logging.ERROR,
        "%s failed: %s%s",
        work,
        error.code,
        f" ({error.hint})" if error.hint else "",
        exc_info=cause if unexpected else None,
        extra=where,
    )
    return error


def turn_ended(turn: Trace, handed_over: str | None, /, **details: object) -> None:
    if not _counted.get():
        return
    INTENTS.labels(turn.intent).inc()
    for violation in turn.violations:
        GUARD_EVENTS.labels(violation.rule).inc()
    if handed_over:
        HANDOFFS.labels(handed_over).inc()
    stopped = ",".join(violation.rule for violation in turn.violations) or None
    log.info("turn", extra={**details, "intent": turn.intent, "tokens": turn.usage.input, "guard": stopped})
