"""Whatever a reader, the tools and staff do, the step runs a change only on terms that had a yes, and only once."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.leading import LEADS, TOOLS
from threadkeep import Conversation, Message
from threadkeep.bot.config import load_config
from threadkeep.conversations.runs import with_runs
from threadkeep.core.conversation import Approval, Terms, now
from threadkeep.engine import moves
from threadkeep.engine.effects import LookUp, Propose, Recheck, RunChange, ToolEffect
from threadkeep.engine.step import Stepper

CALLS = st.builds(
    moves.Call,
    st.sampled_from(["cancel", "cancel", "top_up", "free_slots"]),
    st.fixed_dictionaries({"reference": st.sampled_from("ABC")}, optional={"amount": st.sampled_from([1, "1", "x"])}),
    whole=st.booleans(),
)
OTHERS = st.sampled_from([moves.Agree(), moves.Decline(), moves.Decline("cancel"), moves.Resume(), moves.OfferPerson()])
TURNS = st.just([moves.Agree()]) | st.lists(CALLS | CALLS | OTHERS, max_size=4) | st.sampled_from(["approve", "price"])


class World:
    """Carries out the step's effects as a turn does, with outcomes that `draw` chooses."""

    def __init__(self, config, draw, together):
        self.config, self.draw, self.together = config, draw, together
        self.state = Conversation("c", "ada", now(), now())
        self.price = 0
        self.agreed, self.ran = [], []

    def terms(self, run):
        return f"{run.tool} {run.arguments} for {self.price}"

    def turn(self, message, made):
        self.question = self.state.dialogue.question
        self.state = self.state.with_dialogue(question=None)
        self.stepper = Stepper(self.config, message, None if message.is_news else self.question, self.together)
        for move in (*made, moves.Gather()):
            if move == moves.Agree() and self.question:
                self.agreed = list(self.question.terms)
            self.step(move)
        question = self.state.dialogue.question
        assert not question or all(terms in question.text for terms in question.terms)

    def step(self, move):
        self.state, effects = self.stepper.step(self.state, move)
        self.carry_out(effects)

    def carry_out(self, effects):
        for effect in effects:
            if isinstance(effect, moves.Next | moves.Gather):
                self.step(effect)
            elif isinstance(effect, ToolEffect):
                self.state, following = self.stepper.after(self.state, effect, self.outcome_of(effect))
                self.carry_out(following)

    def outcome_of(self, effect):
        run, changes = effect.run, isinstance(effect, RunChange)
        assert isinstance(effect, LookUp) != bool(self.config.tools[run.tool].confirm)
        if changes:
            assert run.terms.digest == self.terms(run) and run.id not in self.ran
            assert run.approval.approved if run.arguments.get("reference") == "C" else not run.approval
            if not run.approval:
                self.agreed.remove(run.terms.digest)
            self.ran.append(run.id)
        outcome = self.draw(st.sampled_from(["ok"] * 6 + ["refused", "unknown" if changes else "failed"]))
        run = replace(run, outcome=outcome, changes=changes)
        if isinstance(effect, Propose | Recheck):
            run = replace(run, terms=Terms(self.terms(run), self.terms(run)))
        if isinstance(effect, Recheck):
            run = replace(run, approval=Approval("", now(), now()) if run.arguments.get("reference") == "C" else None)
        return run


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(turns=st.lists(TURNS, min_size=4, max_size=12), together=st.booleans(), data=st.data())
def test_a_change_runs_once_on_the_terms_that_were_agreed_and_approved(config, turns, together, data):
    world = World(config, data.draw, together)
    for number, made in enumerate(turns, 1):
        if made == "price":
            world.price += 1
        elif made != "approve":
            world.turn(Message(number, "user", "", now()), made)
        for run in world.state.waiting_changes[:1] if made == "approve" else ():
            world.state = with_runs(world.state, [replace(run, approval=replace(run.approval, approved=True))])
            world.turn(Message(number, "assistant", "", now(), news_of=run.id), [moves.FollowUp(run.id)] * 2)
    standing = [run for run in world.state.dialogue.runs if run.changes and run.outcome in ("ok", "unknown", "waiting")]
    cancelled = [run.arguments["reference"] for run in standing if run.tool == "cancel"]
    assert len(cancelled) == len(set(cancelled))


@pytest.fixture
def config(write_bot):
    return load_config(write_bot(LEADS, TOOLS))
