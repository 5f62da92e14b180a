"""What a message says to the bot's open question, when it is no plain yes or no."""

from threadkeep.engine.incoming import Incoming
from threadkeep.engine.verdict import MAX_YES_CHARACTERS
from threadkeep.local.questions import Ask, Questions
from threadkeep.memory.window import last_words

# The probabilities that the model must give its choice.
SURE_OF_A_YES = 0.8
SURE_OF_NO_CONDITION = 0.95
_ANSWERS = ("yes", "no", "later", "pause", "change", "other")


async def answer(incoming: Incoming, questions: Questions, ask: Ask) -> str:
    """Yes, if, no, pause, change or other. The model sees only the two, so nothing else can give a yes."""
    question, text = incoming.question, incoming.message.text
    asked = (
        incoming.config.say("offer_person") if question and question.kind == "person" else question and question.text
    )
    request = questions.about("answer", {"says": _ANSWERS}, question=asked or last_words(incoming.earlier), text=text)
    verdict = await ask(request)
    says: str = verdict["says"]
    if says != "yes":
        return "no" if says == "later" else says
    manner = await ask(questions.about("condition", {"agrees": ["outright", "conditionally"]}, text=text))
    if not (manner["agrees"] == "outright" and manner.is_sure(SURE_OF_A_YES)):
        return "if"
    # A slight doubt costs the customer a second yes, where the other mistake makes a change.
    is_sure = verdict.is_sure(SURE_OF_A_YES) and manner.is_sure(SURE_OF_NO_CONDITION)
    return "yes" if is_sure and len(text) <= MAX_YES_CHARACTERS else "other"
