"""What the commands show in a terminal: logs, the start's summary, and the model's progress."""

import asyncio
import contextlib
import json
import logging
import os
import re
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from threadkeep.core.errors import ThreadkeepError

if TYPE_CHECKING:
    from threadkeep.core.settings import Settings
    from threadkeep.models.choose import Models
    from threadkeep.runtime import Runtime

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS and value is not None
        }
        moment = datetime.fromtimestamp(record.created, UTC)
        text = record.getMessage()
        trace = self.formatException(record.exc_info) if record.exc_info else None
        if self._as_json:
            entry = {"time": moment.isoformat(), "level": record.levelname.lower(), "message": text, **fields}
            return json.dumps(entry | ({"traceback": trace} if trace else {}), default=str)
        line = " ".join((f"{moment:%H:%M:%S}", record.levelname, text, *(f"{k}={v}" for k, v in fields.items())))
        return printable(f"{line}\n{trace}" if trace else line)


def start_logging(format: str | None, level: int = logging.INFO) -> None:
    """Unless a format is set: text for a person at a terminal, JSON for anything else."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(format == "json" or (not format and not sys.stderr.isatty())))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("threadkeep").setLevel(level)
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")


def printable(text: str) -> str:
    """Without the control characters by which a model's or a user's text could drive the terminal."""
    return _CONTROL.sub("", text)


def summary(runtime: "Runtime") -> Iterator[str]:
    settings = runtime.settings
    models = runtime.models
    yield f"Model:  {models.main.name}" + (
        f" (side work: {models.fast.name})" if models.fast is not models.main else ""
    )
    if models.local and not settings.model:
        yield "        This embedded model is for trying things out; set OPENAI_API_KEY or ANTHROPIC_API_KEY to switch."
    yield f"Memory: {runtime.memory.strategy}, within {runtime.prefixes.of().budget.total:,} tokens"
    files = runtime.store.files
    yield f"Store:  {files[0] if files else re.sub(r'(?<=://).*@|[?].*', '', settings.store)}"
    yield f"TTL:    {_spelled(settings.ttl)} after a conversation's last write" if settings.ttl else "TTL:    never"


def spend_caps(settings: "Settings", models: "Models") -> Iterator[str]:
    from threadkeep.conversations.spend import ADDRESS_SHARE

    paid = [each for each in (models.main, models.fast, models.fallback) if each and each not in models.local]
    if not paid:
        return
    if models.estimate(models.main, 1, 1).cost is None:
        yield "Spend:  not capped, since this model's price is unknown. If it has one, set THREADKEEP_MODEL_PRICE."
        return
    guests = settings.guest_spend_cap if settings.guests else None
    caps = {
        "in all": settings.spend_cap,
        "for each user": settings.user_spend_cap,
        "for all guests (THREADKEEP_GUEST_SPEND_CAP)": guests,
        "for one address": guests and guests * ADDRESS_SHARE,
    }
    listed = ", ".join(f"${dollars:,.10g} a day {whose}" for whose, dollars in caps.items() if dollars)
    yield f"Spend:  at most {listed}" if listed else "Spend:  not capped"
    for role, model in (("FAST", models.fast), ("FALLBACK", models.fallback)):
        if listed and model and models.estimate(model, 1, 1).cost is None:
            yield f"        {model.name} counts at the main model's price: set THREADKEEP_{role}_MODEL_PRICE."


def show_progress(models: "Models") -> None:
    """Blocks until the embedded models have loaded or failed."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    said = None
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        # A step whose length is unknown gets a bar that pulses, and not one that stands at 0%.
        pulsing = progress.add_task("", total=None)
        measured = progress.add_task("", total=1, visible=False)
        while any(not (each.state.url or each.state.problem) for each in models.local):
            state = models.progress
            progress.update(pulsing, description=state.step, visible=not state.fraction)
            progress.update(measured, description=state.step, visible=bool(state.fraction), completed=state.fraction)
            line = state.step + (f": {state.fraction // 0.1 * 10:.0f}%" if state.fraction else "")
            if line != said and not console.is_terminal:
                print(line, flush=True)
                said = line
            time.sleep(0.2)


@contextlib.asynccontextmanager
async def loaded(models: "Models") -> AsyncIterator["Models"]:
    """Load them, showing the progress, and refuse to go on with one that cannot answer."""
    from threadkeep.tools.calling import call

    try:
        await asyncio.gather(models.load(), call(show_progress, None, models))
        if models.problems:
            raise ThreadkeepError("invalid_setup", models.problems[0])
        yield models
    finally:
        await models.close()


@contextlib.contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and the function that moves it on by one."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as shown:
        bar = shown.add_task(what, total=total)
        yield lambda: shown.advance(bar)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(header[0], *(Column(name, justify="right") for name in header[1:]), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    Console(markup=False).print(table)


def _spelled(time: timedelta) -> str:
    seconds = int(time.total_seconds())
    return next(
        f"{seconds // size}{unit}"
        for unit, size in zip(("d", "h", "min", "s"), (86400, 3600, 60, 1), strict=True)
        if not seconds % size
    )
