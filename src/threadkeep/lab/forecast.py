"""The monthly bill for a kind of traffic, under the full history and each strategy."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, get_args

from threadkeep.begin import PastMessage
from threadkeep.bot.folder import Folder
from threadkeep.conversation import Trace, now
from threadkeep.errors import ThreadkeepError
from threadkeep.lab.bill import Tariff, Tokens, full_history, replayed, total
from threadkeep.lab.blank import BlankSummariser, blank
from threadkeep.lab.replay import Replay
from threadkeep.lab.sandbox import Recorder, sandbox
from threadkeep.memory.budget import LEAST_ROOM
from threadkeep.memory.prompt import Composer
from threadkeep.models.choose import Models
from threadkeep.models.tokens import LINE_OVERHEAD, count
from threadkeep.settings import Settings, Strategy
from threadkeep.stores.protocol import Store
from threadkeep.stores.reading import each_conversation, each_message
from threadkeep.stores.records import decode
from threadkeep.understanding.built_in import built_in_tools

FULL = "full"
DAYS_A_MONTH = 30
MAX_TURNS = 2000
MAX_SAMPLED = 2000


@dataclass(frozen=True)
class Traffic:
    """A message's or a reply's tokens are as billed, with the few that frame it."""

    turns: int = 20
    message_tokens: int = 60
    reply_tokens: int = 90
    notes_tokens: int = 0
    question_share: float = 0.9
    conversations_per_day: float = 1000
    system_tokens: int | None = None
    summary_tokens: int | None = None
    billed_share: float = 1
    """A turn's billed input over our estimate of one prompt. Tokenizers count less, and some turns take more calls."""

    def messages(self) -> list[PastMessage]:
        said = []
        for turn in range(self.turns):
            asks = int((turn + 1) * self.question_share) > int(turn * self.question_share)
            size = self.message_tokens - LINE_OVERHEAD
            text = blank(size, 2 * turn) if asks else blank(size, opening="the " * size)  # Which matches nothing.
            reply = blank(self.reply_tokens - LINE_OVERHEAD, 2 * turn + 1)
            said += [PastMessage(role="user", text=text), PastMessage(role="assistant", text=reply)]
        return said


async def measure(store: Store) -> Traffic:
    """The means over the newest conversations of the last month."""
    sizes: dict[str, list[float]] = {
        name: [] for name in ("turns", "user", "assistant", "notes", "asks", "billed", "estimated")
    }
    oldest = now()
    async for conversation in each_conversation(store):
        if len(sizes["turns"]) == MAX_SAMPLED or (now() - conversation.created_at).days >= DAYS_A_MONTH:
            break
        if not conversation.turns:
            continue
        oldest = conversation.created_at
        sizes["turns"].append(conversation.turns)
        async for message in each_message(store, conversation):
            sizes["user" if message.role == "user" else "assistant"].append(count(message.text) + LINE_OVERHEAD)
        for data in (await store.derived(conversation, "trace", 1, conversation.last_id)).values():
            if (trace := decode(Trace, data)).parts:
                sizes["asks"] += [bool(trace.recalled)] if trace.window_start > 1 else []
                sizes["billed"].append(trace.usage.input)
                sizes["estimated"].append(sum(trace.parts.values()) + LINE_OVERHEAD)
            sizes["notes"].append(sum(trace.parts.get(part, 0) for part in ("notes", "facts", "results")))
    if not sizes["turns"]:
        raise ThreadkeepError("invalid_request", f"the store has no conversation from the last {DAYS_A_MONTH} days")
    mean = {name: sum(values) / max(len(values), 1) for name, values in sizes.items()}
    return Traffic(
        turns=min(round(mean["turns"]), MAX_TURNS),
        message_tokens=round(mean["user"]),
        reply_tokens=round(mean["assistant"]) or Traffic.reply_tokens,
        notes_tokens=round(mean["notes"]),
        billed_share=round(mean["billed"] / mean["estimated"], 3) if mean["billed"] else 1,
        question_share=round(mean["asks"], 2) if sizes["asks"] else Traffic.question_share,
        conversations_per_day=round(len(sizes["turns"]) / max((now() - oldest) / timedelta(days=1), 1), 1),
    )


async def forecast(folder: Folder, settings: Settings, traffic: Traffic, tariff: Tariff) -> dict[str, Any]:
    """Ready for JSON. It loads no model, the embedder included."""
    capable = bool(settings.model_tools) if tariff.model.startswith("local:") else settings.model_tools is not False
    messages, heading = traffic.messages(), count(folder.say("prompt_notes", notes="", text=""))
    notes = [blank(traffic.notes_tokens - heading)] if traffic.notes_tokens else []
    by_turn: dict[str, list[Tokens]] = {}
    for strategy in get_args(Strategy):
        summariser = BlankSummariser(0, capable)
        recorder, chosen = Recorder(summariser), settings.model_copy(update={"memory": strategy})
        async with sandbox(folder, chosen, Models(chosen, context=0, model=recorder), search=False) as runtime:
            persona = runtime.bot.default_persona
            leads = capable and folder.definition.routing.by != "examples"
            built_in = built_in_tools(folder, recall=strategy == "recall") if leads else None
            served = Composer.of(folder, persona, runtime.memory, capable=capable, built_in=built_in)
            composer = runtime.composers.by_persona[persona] = _with_system(served, traffic.system_tokens)
            summariser.tokens = traffic.summary_tokens or composer.budget.summary
            by_turn[strategy] = await replayed(await Replay.begin(runtime), messages, recorder, notes)
    front = composer.budget.fixed
    by_turn = {FULL: full_history(front, messages, traffic.notes_tokens), **by_turn}
    rows = {name: _row(turns, traffic, tariff) for name, turns in by_turn.items()}
    bills = {name: row["monthly_cost_with_caching"] for name, row in rows.items()}
    return {
        "model": tariff.model,
        "fast_model": tariff.fast_model,
        "traffic": vars(replace(traffic, system_tokens=front, summary_tokens=summariser.tokens)),
        "strategies": rows,
        "cheapest": min(bills, key=bills.__getitem__) if all(bills.values()) else None,
        "missing_price": "--price" if bills[FULL] is None else "--fast-price" if None in bills.values() else None,
    }


def _with_system(composer: Composer, tokens: int | None) -> Composer:
    if tokens is None:
        return composer
    if (room := composer.budget.rules.budget - tokens) < LEAST_ROOM:
        raise ThreadkeepError("invalid_request", "--system-tokens leaves no room in the bot's memory.budget")
    budget = replace(composer.budget, room=room)
    return replace(
        composer, instructions=blank(tokens - LINE_OVERHEAD), examples=(), tools=(), built_in=(), budget=budget
    )


def _row(turns: list[Tokens], traffic: Traffic, tariff: Tariff) -> dict[str, Any]:
    scaled = ("input", "cached", "written")
    turns = [
        replace(turn, **{kind: round(vars(turn)[kind] * traffic.billed_share) for kind in scaled}) for turn in turns
    ]
    row: dict[str, Any] = {f"{kind}_tokens": sum(vars(turn)[kind] for turn in turns) for kind in vars(turns[0])}
    row["input_tokens_by_turn"] = [turn.input for turn in turns]
    for suffix, caching in (("", False), ("_with_caching", True)):
        costs = row[f"cost_by_turn{suffix}"] = [tariff.cost(turn, caching=caching) for turn in turns]
        each = total(costs)
        row[f"monthly_cost{suffix}"] = each and round(each * traffic.conversations_per_day * DAYS_A_MONTH, 6)
    return row
