"""Having the small model write an answer, and testing that it says no more than what it was given."""

import contextlib
from collections.abc import Sequence

from threadkeep.checks.guard import Stopped
from threadkeep.core.conversation import ToolRun, Usage, Violation
from threadkeep.core.errors import ThreadkeepError
from threadkeep.engine import evidence
from threadkeep.engine.attempt import Attempt
from threadkeep.engine.draft import Draft
from threadkeep.engine.model_calls import Listener
from threadkeep.engine.moves import Speak
from threadkeep.memory.log import Note, Round
from threadkeep.memory.notes import stub
from threadkeep.memory.prompt import Prompt
from threadkeep.memory.window import last_words
from threadkeep.models.protocol import Completion
from threadkeep.search.terms import terms

MOST_OWN_WORDS = 0.34
_ECHO_CHARACTERS = 40
_MANNERS = frozenset(
    terms(
        "hello hi thanks please sorry apologise apologize hear understand frustration inconvenience patience happy "
        "glad help assist today currently expected according records asking mentioned told said"
    )
)


class _Enough(Exception):
    """Ends the call: a slow model is worth stopping at its first fault."""


class Answers:
    """A business's sentence must be harmless, or made mostly of words from the evidence. Any other bot talks freely."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._config = attempt.incoming.config
        self._to_tell: set[str] = set()
        """The words of the data that is being retold. A reply with none of them has told nothing."""
        self._by_a_rule = False

    async def talk(self, remarks: Sequence[str] = (), *, may_repeat: bool = False) -> list[Speak]:
        """Nothing, if two tries give no sentence that passes."""
        attempt, say = self._attempt, self._config.say
        notes = [Note("notes", remark) for remark in remarks]
        if "languages" in self._config.definition.model_fields_set:  # Without it, a persona may choose the language.
            notes.append(Note("notes", say("prompt_language", language=self._config.language.name)))
        if said := await self._write(notes, "talk", may_repeat=may_repeat):
            return said
        attempt.context.add(Round("…", fault=say("prompt_retry")))
        return await self._write((), "talk", may_repeat=may_repeat)

    async def follow(self, rule: str) -> list[Speak]:
        """Say what one of the bot's rules says to."""
        self._by_a_rule = True
        return await self.talk([self._config.say("prompt_rule", rule=rule)])

    async def retell(self, runs: Sequence[ToolRun], remarks: Sequence[str]) -> list[Speak]:
        """Put a lookup's data into words. Nothing, if they do not pass."""
        self._to_tell = {term for run in runs for term in terms(run.content)}
        share = self._attempt.context.prefix.budget.result // len(runs)
        notes = [stub(self._config, run, share) for run in runs]
        notes += [Note("notes", remark) for remark in (*remarks, self._config.say("prompt_lookup"))]
        return await self._write(notes, "lookup", may_repeat=True)

    async def _write(self, notes: Sequence[Note], kind: str, *, may_repeat: bool) -> list[Speak]:
        """The sentences ahead of the first that fails."""
        attempt = self._attempt
        while True:
            prompt = await attempt.context.prompt(attempt.state, notes)
            try:
                draft, answer = await self._draft(prompt, may_repeat)
                break
            except ThreadkeepError as error:
                if error.code != "model_overflow" or not attempt.context.halve():
                    raise
            notes = ()
        if draft.stopped and not (draft.stopped.violation.rule == "off_plan" and self._stands(draft)):
            attempt.violations.append(draft.stopped.violation)
            attempt.reply.show()
            recited = draft.stopped.violation.rule == "instructions"
            return [Speak(self._config.say("no_instructions"))] if recited else []
        said = [Speak(draft.text, "model", kind)] if self._stands(draft) else []
        return [*said, Speak(self._config.say("cut_short"), kind=kind)] if said and answer.truncated else said

    async def _draft(self, prompt: Prompt, may_repeat: bool) -> tuple[Draft, Completion]:
        attempt = self._attempt
        grounds = evidence.for_the_guard(attempt.incoming, attempt.state, prompt)
        told = [*(turn.asked for turn in prompt.window), prompt.message]
        # The clock's figures must not vouch for a number such as "within 30 days".
        told += [note.text for log in prompt.logs for note in log.every_note() if note.key != "today"]
        given = set(terms(" ".join(told)))
        last_reply = "" if may_repeat else last_words(attempt.incoming.earlier)

        def test(sentence: str) -> None:
            if self._config.is_business and self._strays(sentence, given, last_reply):
                raise Stopped(Violation("off_plan", sentence))

        def new_draft() -> Draft:
            attempt.reply.show()
            return Draft(grounds, self._config.definition.clean, attempt.reply.followed_by(), test)

        draft = new_draft()

        def hear(piece: str) -> None:
            draft.feed(piece)
            if draft.stopped:
                raise _Enough
            if self._stands(draft):
                attempt.reply.show(draft.text)

        def listen() -> Listener:
            nonlocal draft
            draft = new_draft()
            return hear

        answer = Completion("", Usage())
        with contextlib.suppress(_Enough):
            answer = await attempt.calls.complete(prompt.request, listen)
            if draft.heard.strip() != answer.text.strip():
                draft = new_draft()
            draft.finish(answer)
        return draft, answer

    def _strays(self, sentence: str, given: set[str], last_reply: str) -> bool:
        """Whether it echoes the last reply, tells of a deed, or brings a number or too many words of its own."""
        harmless = self._attempt.indexes.harmless
        if len(sentence) >= _ECHO_CHARACTERS and sentence.strip() in last_reply:
            return True
        if not sentence.strip() or (harmless and harmless.clears(sentence)):
            return False
        # What a rule says to say, such as "Call 999 now", can sound like a deed.
        if harmless and not (self._attempt.results or self._by_a_rule) and harmless.tells_of_a_deed(sentence):
            return True
        said = set(terms(sentence)) - _MANNERS
        own = said - given
        return len(own) > MOST_OWN_WORDS * len(said) or any(term.isdigit() for term in own)

    def _stands(self, draft: Draft) -> bool:
        if self._to_tell and self._to_tell.isdisjoint(terms(draft.text)):
            return False
        return bool(draft.text) and not draft.text.endswith(":")
