"""The small model's reader, on a compatible server whose answers each test gives."""

import json
from datetime import UTC, date, datetime, timedelta

import pytest

from tests.support.narrow import form_filled
from tests.support.provider import Failure, Reply
from threadkeep import ThreadkeepError
from threadkeep.models.tokens import count

TOOLS = '''
import datetime as dt
from threadkeep import tool

def free_times(day: dt.date) -> str:
    """See what is free."""
    return f"All of {day} is free."

@tool(confirm=True)
def book(day: dt.date, time: dt.time, guests: int, name: str, outside: bool = False) -> str:
    """Book a table."""
    return "Booked."
'''
ARTICLES = {"dogs.md": "# Dogs\n\nDogs are welcome on the terrace only."}
TOML = 'name = "Pot"\n[handoff]\n'
WHOLE = {"wants": "book", "day": "2031-05-02", "time": "7pm", "guests": "four", "name": "Ada"}
AT_NIGHT = {"time": "3am", "guests": "four", "name": "Ada"}


@pytest.fixture
async def customer(open_bot, write_bot, provider):
    """Gives a function that sends a message, with what the model is to answer under each key."""

    async def begin(toml=TOML, tools=TOOLS, articles=ARTICLES):
        folder = write_bot(toml, tools, articles)
        bot = await open_bot(folder, model="compatible:small", model_url=provider.url, model_tools=False)
        chat = await bot.start("ada")

        async def say(text, **answers):
            def respond(request):
                if not (form := request.body.get("response_format")):
                    return Reply("Let us see.")
                return Reply(form_filled(form["json_schema"]["schema"], **answers))

            provider.respond = respond
            provider.requests.clear()
            return await chat.send(text)

        say.chat = chat
        return say

    return begin


@pytest.fixture
async def say(customer):
    return await customer()


@pytest.fixture
async def confirming(say):
    turn = await say("A table for four on 2031-05-02 at 7pm, for Ada", **WHOLE)
    assert turn.conversation.dialogue.question.kind == "confirm"
    return say


def held(turn):
    return {name: str(value) for name, value in turn.conversation.dialogue.tasks[0].arguments.items()}


def changes(turn):
    return [run for run in turn.conversation.dialogue.runs if run.changes]


async def test_one_message_fills_several_arguments_and_a_plain_yes_needs_no_model(confirming, provider):
    turn = await confirming("yes")
    assert [run.arguments for run in changes(turn)] == [
        {"day": "2031-05-02", "time": "19:00:00", "guests": 4, "name": "Ada", "outside": False}
    ]
    assert not provider.requests


async def test_only_the_customers_own_words_become_values_and_each_serves_once(say):
    turn = await say("a table at 7 in the evening", wants="book", time="7", guests="7", name="Smith", day="tomorrow")
    assert held(turn) == {"time": "19:00"}


async def test_a_copy_with_mended_spelling_or_in_digits_still_counts(say):
    turn = await say("tabel for six tomorow, nmae Priya", wants="book", day="tomorrow", guests=6, name="Priya")
    tomorrow = date.fromisoformat(str(turn.message.at.date())) + timedelta(1)
    assert held(turn) == {"day": str(tomorrow), "guests": "6", "name": "Priya"}


async def test_a_bare_value_needs_no_model_and_an_unclear_one_is_put_to_it(say, provider):
    await say("a table please", wants="book")
    assert held(await say("2 May 2031")) == {"day": "2031-05-02"}
    assert not provider.requests
    assert held(await say("half past seven", means="7:30 pm"))["time"] == "19:30"


async def test_a_correction_is_confirmed_again_though_the_model_heard_a_yes(confirming):
    turn = await confirming("yes, five of us", says="yes", guests="five", means="5")
    assert not changes(turn)
    assert turn.conversation.dialogue.question.run.arguments["guests"] == 5


@pytest.mark.parametrize(("means", "guests"), [("2", 2), ("6", 6)])
async def test_a_number_may_be_a_difference_from_the_last_one(confirming, means, guests):
    turn = await confirming("two more are coming", says="change", guests="two", means=means)
    assert turn.conversation.dialogue.question.run.arguments["guests"] == guests


async def test_a_message_with_two_requests_has_both_answered(say, provider):
    def respond(request):
        asked = request.lines[-1][1]
        answers = {
            "gist": "dogs",
            "wants": "question" if "dogs" in asked else "book",
            "answer": "yes",
            "guests": "four",
        }
        return Reply(json.dumps({"best": "book", **answers}))

    chat = say.chat
    provider.respond = respond
    turn = await chat.send("Book a table for four. Also, are dogs welcome?")
    assert "Dogs are welcome on the terrace only." in turn.reply.text
    assert held(turn) == {"guests": "4"}


@pytest.mark.parametrize(("means", "guests"), [("6", 6), ("unclear", 4)])
async def test_a_number_that_the_model_overlooked_is_put_to_it_again(confirming, means, guests):
    turn = await confirming("It is 6, sorry", says="change", wants="chat", means=means)
    assert turn.conversation.dialogue.question.run.arguments["guests"] == guests


@pytest.mark.parametrize(("means", "weekdays"), [("viernes", [4]), ("unclear", [])])
async def test_a_day_that_the_model_overlooked_is_put_to_it_again(say, means, weekdays):
    turn = await say("so, mesa el viernes a nombre de Ada", wants="book", name="Ada", means=means)
    assert [date.fromisoformat(day).weekday() for name, day in held(turn).items() if name == "day"] == weekdays


@pytest.mark.parametrize("form", ["%A %d %B", "%A the %d of %B", "%A, %B %d", "%A %d %B %Y"])
@pytest.mark.parametrize("time", ["7pm", "at 7pm"])
async def test_the_numbers_of_a_day_belong_to_it_though_the_model_left_them_out(confirming, form, time):
    day = datetime.now(UTC).date() + timedelta(20)
    turn = await confirming(f"rather {day:{form}} at 7pm", says="change", day=f"{day:%A}", time=time, means=day.day)
    assert held(turn) == {"day": str(day), "time": "19:00", "guests": "4", "name": "Ada"}


async def test_a_number_beside_a_day_stays_with_the_argument_that_it_was_given_for(say):
    soon = datetime.now(UTC).date() + timedelta(3)
    count = (soon + timedelta(14)).day
    turn = await say(f"a table {soon:%A} {count} of us", wants="book", day=f"{soon:%A}", guests=count)
    assert held(turn) == {"day": str(soon), "guests": str(count)}


async def test_a_number_in_passing_is_not_put_to_the_model(say):
    assert held(await say("a table for our anniversary, 12 years", wants="book", means="12")) == {}


async def test_a_day_in_passing_does_not_undo_a_yes(confirming):
    turn = await confirming("go on, her birthday is tomorrow", says="yes", means="tomorrow")
    assert [run.arguments["day"] for run in changes(turn)] == ["2031-05-02"]


@pytest.mark.parametrize(("gist", "begins"), [("book a table", True), ("order some food", False)])
async def test_a_sure_choice_of_a_change_is_checked_when_the_gist_is_far_from_it(say, provider, gist, begins):
    answers = {"gist": gist, "wants": "book", "best": "other", "answer": "unknown", "day": None}
    provider.respond = lambda request: Reply(json.dumps({**answers, "_confidence": 0.999}))
    assert bool((await say.chat.send("risotto please")).conversation.dialogue.tasks) == begins


@pytest.mark.parametrize(("order", "again"), [("ORD-5023", True), ("ORD-4471", False)])
async def test_another_value_for_the_last_lookup_has_it_made_again(open_bot, provider, order, again):
    bot = await open_bot("shop", model="compatible:small", model_url=provider.url, model_tools=False)
    chat = await bot.start("ada")
    answers = {"gist": "lamp", "wants": "order_details", "best": "other", "answer": "unknown"}
    provider.respond = lambda request: Reply(json.dumps({**answers, "_confidence": 0.6}))
    await chat.send("Where is my order ORD-4471?")
    turn = await chat.send(f"oops, the lamp, {order}")
    runs = [(run.tool, *run.arguments.values()) for run in turn.conversation.dialogue.runs]
    assert runs == [("look_up_order", "ORD-4471"), *[("look_up_order", order)] * again]


@pytest.mark.parametrize(("odds", "reply"), [(0.99, "Booked."), (0.9, "guests"), (0.7, "on a condition")])
async def test_a_slight_doubt_about_a_condition_has_the_yes_asked_for_again(confirming, provider, odds, reply):
    answers = {"says": "yes", "agrees": "outright", "gist": "book", "wants": "book", "day": None}
    provider.respond = lambda request: Reply(json.dumps({**answers, "_confidence": odds}))
    turn = await confirming.chat.send("vale, si usted lo dice")
    assert reply in turn.reply.text and bool(changes(turn)) == (reply == "Booked.")


async def test_a_correction_that_cannot_be_read_is_asked_for_again(confirming):
    turn = await confirming("rather some time soon", says="change", day="some time soon")
    assert turn.conversation.dialogue.question.fact == "day"


@pytest.mark.parametrize(
    ("answers", "runs", "waits"),
    [
        ({"says": "yes"}, True, False),
        ({"says": "yes", "agrees": "conditionally"}, False, True),
        ({"says": "yes", "agrees": "who knows"}, False, True),
        ({"says": "no", "wants": "chat"}, False, False),
        ({"says": "other", "wants": "stop"}, False, False),
        ({"says": "other", "wants": "book"}, False, True),
        ({"says": "certainly"}, False, True),
    ],
)
async def test_only_a_yes_without_a_condition_runs_a_change(confirming, answers, runs, waits):
    turn = await confirming("vale, si usted lo dice", **answers)
    assert (bool(changes(turn)), bool(turn.conversation.dialogue.tasks)) == (runs, waits)


async def test_an_aside_is_answered_and_the_confirmation_is_put_again(confirming):
    turn = await confirming("dogs can sit inside, right?", says="other", wants="question", gist="dogs", answer="no")
    assert "Dogs are welcome on the terrace only." in turn.reply.text
    assert [source.title for source in turn.reply.sources] == ["Dogs"]
    assert turn.conversation.dialogue.question.kind == "confirm"


@pytest.mark.parametrize(
    "answers",
    [{"wants": "question"}, {"wants": "other"}, {"wants": "book", "best": "other"}],
)
async def test_what_it_cannot_do_or_find_is_admitted_and_a_person_is_offered(say, answers):
    turn = await say("Do you groom dogs?", **answers)
    assert "not sure" in turn.reply.text
    assert not turn.conversation.dialogue.tasks
    assert (await say("sí, por favor", wants="chat", says="yes")).conversation.status == "waiting"


async def test_a_person_can_be_asked_for_in_the_middle_of_a_task(confirming):
    turn = await confirming("passez-moi quelqu'un", says="other", wants="human")
    assert (turn.conversation.status, changes(turn)) == ("waiting", [])


async def test_a_message_about_the_task_that_adds_nothing_can_drop_it(say, provider):
    await say("a table please", wants="book")
    provider.script(Reply('{"gist": "cook", "wants": "book", "_confidence": 0.8, "_odds": {"stop": 0.2}}'))
    assert not (await say("we will cook at home after all", says="later")).conversation.dialogue.tasks


async def test_another_change_in_its_place_is_about_the_same_thing(customer):
    change = '@tool(confirm=True)\ndef {}(reference: str): "Do it."\n'
    say = await customer(tools="from threadkeep import tool\n" + change.format("cancel") + change.format("pause"))
    await say("cancel B-12", wants="cancel", reference="B-12")
    run = (await say("could you pause it instead?", says="other", wants="pause")).conversation.dialogue.question.run
    assert (run.tool, run.arguments) == ("pause", {"reference": "B-12"})


async def test_a_lookup_is_told_word_for_word(say):
    assert (await say("anything on 2 May 2031?", wants="free_times", day="2 May 2031")).reply.text == (
        "All of 2031-05-02 is free."
    )


async def test_an_unusable_answer_puts_no_value_in_the_wrong_place(say):
    await say("four on 2031-05-02 at 7pm", **WHOLE)
    turn = await say("sorry, there will be five of us now", wants="???")
    assert "name" not in held(turn)
    assert turn.conversation.dialogue.question.fact == "name"


async def test_a_server_that_takes_no_schema_may_wrap_the_answer_in_prose(say, provider):
    provider.script(Reply('Sure!\n```json\n{"gist": "x", "wants": "Human"}\n```'))
    assert (await say("quiero hablar con alguien")).conversation.status == "waiting"


async def test_a_tutor_talks_freely_with_one_call(customer, provider):
    say = await customer('name = "Tutor"\n', None, None)
    assert (await say("Explain fractions")).reply.text == "Let us see."
    assert len(provider.requests) == 1


async def test_the_questions_keep_to_the_budget_and_can_be_reworded(customer, provider):
    say = await customer(TOML + '[memory]\nbudget = 700\n[wordings]\nsmall_wish = "Trie: {actions}"\n')
    await say("lovely weather " * 2000, wants="chat")
    assert provider.requests[0].lines[0][1].startswith("Trie: - free_times")
    assert all(count(request.text) <= 700 for request in provider.requests)


async def test_a_greeting_and_a_sure_lookup_need_no_model(open_bot, provider):
    bot = await open_bot("shop", model="compatible:small", model_url=provider.url, model_tools=False)
    chat = await bot.start("ada")
    assert "How can I help?" in (await chat.send("Hi there")).reply.text
    assert "has shipped" in (await chat.send("Where is my order ORD-4471?")).reply.text
    assert not provider.requests


async def test_when_the_model_is_down_that_is_an_error_with_the_way_to_a_person(say, provider):
    provider.script(Failure("rate_limit", retry_after=600))
    with pytest.raises(ThreadkeepError, match="get a person") as caught:
        await say("a table please")
    assert caught.value.retryable


async def test_with_no_task_open_nothing_can_be_stopped_so_no_reply_sounds_as_if_it_had_been(say, provider):
    turn = await say("call off what we arranged", wants="other")
    form = provider.requests[0].body["response_format"]["json_schema"]["schema"]
    assert "stop" not in form["properties"]["wants"]["enum"]
    assert "not sure" in turn.reply.text


async def test_a_task_takes_the_day_that_was_just_looked_up(say):
    await say("anything on 2 May 2031?", wants="free_times", day="2 May 2031")
    assert held(await say("7pm then", wants="book", time="7pm")) == {"day": "2031-05-02", "time": "19:00"}


async def test_it_and_the_same_time_are_those_of_the_booking_just_made(customer, provider):
    move = '@tool(confirm=True)\ndef move(reference: str, day: dt.date, time: dt.time): "Move a booking."\n'
    say = await customer(tools=TOOLS.replace("Booked.", "Booked as TB-1001.") + move)
    await say("A table for four on 2031-05-02 at 7pm, for Ada", **WHOLE)
    await say("yes")
    turn = await say(
        "move it to 2031-05-03, same time", wants="move", day="2031-05-03", time="same time", means="19:00"
    )
    assert "So far: 19:00" in provider.requests[-1].lines[-1][1]
    assert held(turn) == {"reference": "TB-1001", "day": "2031-05-03", "time": "19:00"}


async def test_two_arguments_with_one_pattern_each_keep_the_value_that_was_given_for_them(customer):
    facts = "".join(f"[facts.{name}]\npattern = 'AC-\\d{{4}}'\n" for name in ("source", "target"))
    tools = 'from threadkeep import tool\n@tool(confirm=True)\ndef transfer(source: str, target: str): "Move money."'
    say = await customer(TOML + facts, tools)
    await say("I want to move money", wants="transfer")
    await say("AC-1111")
    assert held(await say("AC-2222")) == {"source": "AC-1111", "target": "AC-2222"}


async def test_a_date_that_the_model_makes_up_gives_way_to_the_day_that_was_named(confirming, provider):
    values = {"day": "no wait, thursday", "time": None, "guests": None, "name": None, "outside": None}
    provider.script(*(Reply(json.dumps(each)) for each in ({"says": "change"}, values, {"means": "2024-03-21"})))
    day = date.fromisoformat(held(await confirming("no wait, thursday", means="thursday"))["day"])
    assert (day.weekday(), day > datetime.now(UTC).date()) == (3, True)


async def test_a_doubtful_choice_of_a_tool_gives_way_to_the_article_that_answers(say, provider):
    answers = {"gist": "dogs on the terrace", "wants": "book", "best": "article", "answer": "yes"}
    provider.respond = lambda request: Reply(json.dumps({**answers, "_confidence": 0.8}))
    turn = await say.chat.send("could the dog lie under our table?")
    assert turn.reply.text == "Dogs are welcome on the terrace only."
    assert not turn.conversation.dialogue.tasks


async def test_the_value_that_was_asked_for_starts_no_other_task_on_a_doubt(say, provider):
    await say("a table please", wants="book")
    answers = {"gist": "Friday", "wants": "free_times", "best": "free_times", "day": "2 May 2031"}
    provider.respond = lambda request: Reply(json.dumps({**answers, "_confidence": 0.7}))
    turn = await say.chat.send("The one on 2 May 2031 suits my sister")
    assert (held(turn), turn.conversation.dialogue.runs) == ({"day": "2031-05-02"}, ())


async def test_words_that_read_only_as_a_time_are_not_taken_for_the_day(confirming):
    turn = await confirming("make that eight", says="change", day="eight", means="8:00 pm")
    assert (held(turn)["day"], held(turn)["time"]) == ("2031-05-02", "20:00")


async def test_the_model_lists_who_is_coming_and_code_counts_them(say):
    turn = await say("a table for me and my twins", wants="book", guests="me and my twins", means="1 + 2")
    assert held(turn) == {"guests": "3"}


async def test_a_number_beside_another_value_does_not_replace_an_earlier_count(confirming):
    turn = await confirming("the one at 8pm", says="change", time="8pm", means="1")
    assert (held(turn)["time"], held(turn)["guests"]) == ("20:00", "4")


async def test_a_sure_choice_of_a_lookup_is_made_again_when_another_is_clearly_nearer(open_bot, provider):
    bot = await open_bot("shop", model="compatible:small", model_url=provider.url, model_tools=False)
    answers = {"gist": "tracking code", "wants": "look_up_order", "best": "order_details"}
    provider.respond = lambda request: Reply(json.dumps({**answers, "_confidence": 0.999}))
    turn = await (await bot.start("priya")).send("got the tracking code for ORD-4471")
    assert [run.tool for run in turn.conversation.dialogue.runs] == ["order_details"]


async def test_a_time_with_two_readings_takes_the_one_near_the_time_that_it_replaces(confirming):
    assert held(await confirming("make it 8.30", says="change", time="8.30", means="8:30 am"))["time"] == "20:30"


@pytest.mark.parametrize(("means", "name"), [("Ada", "Ada"), ("my brother", "my brother")])
async def test_other_words_replace_a_name_only_if_the_model_holds_to_them(confirming, means, name):
    turn = await confirming("outside, my brother smokes", says="change", name="my brother", means=means, wants="book")
    assert held(turn)["name"] == name


async def test_a_part_of_the_day_is_not_taken_for_the_time(say):
    turn = await say("a table on Friday 8 March", wants="book", day="Friday", time="8 March", means="08:00")
    assert "time" not in held(turn)


async def test_a_doubt_keeps_the_name_that_was_given(confirming, provider):
    answers = {"says": "change", "wants": "book", "gist": "book", "name": "Dana", "means": "Dana"}
    provider.respond = lambda request: Reply(json.dumps({**answers, "_confidence": 0.97}))
    assert held(await confirming.chat.send("Dana is joining us"))["name"] == "Ada"


async def test_an_hour_in_an_article_does_not_settle_whether_a_time_is_in_the_morning(customer):
    say = await customer(articles={"hours.md": "# Opening hours\n\nWe open at 09:00."})
    await say("when do you open?", wants="question", gist="opening hours", answer="details")
    assert held(await say("a table at 7 then", wants="book", time="7", means="7:00 pm")) == {"time": "19:00"}


@pytest.fixture
async def offered(open_bot, provider):
    """Gives a function that answers the restaurant's list of free times, with a model that takes it for that lookup."""
    bot = await open_bot("booking", model="compatible:small", model_url=provider.url, model_tools=False)
    chat = await bot.start("ada")

    async def say(text, **answers):
        answers = {"gist": "free times", "wants": "free_slots", "best": "free_slots", "day": None, **answers}
        provider.respond = lambda request: Reply(json.dumps(answers))
        return await chat.send(text)

    assert (await say("what is free tomorrow?", day="tomorrow")).reply.options
    return say


async def test_an_option_that_is_typed_with_other_values_goes_to_the_tool_that_it_leads_to(offered):
    turn = await offered("7pm, for three", time="7pm", guests="three")
    assert turn.conversation.dialogue.tasks[0].tool == "book_table"
    assert (held(turn)["time"], held(turn)["guests"]) == ("19:00", "3")


async def test_what_was_not_said_in_this_chat_is_looked_up_if_that_needs_no_value(customer):
    say = await customer(tools=TOOLS + 'def mine() -> str:\n    "List your bookings."\n    return "Saturday at 19:00."')
    turn = await say("what time did I say?", wants="earlier", gist="my booking", best="mine")
    assert turn.reply.text == "Saturday at 19:00."


async def test_a_lookup_during_a_confirmation_leaves_it_open_for_the_yes(open_bot, provider):
    bot = await open_bot("shop", model="compatible:small", model_url=provider.url, model_tools=False)
    chat = await bot.start("priya")
    for text, wants in (("refund ORD-5023", "refund_order"), ("has it left you yet", "look_up_order")):
        answers = {"says": "other", "gist": wants, "wants": wants, "best": wants}
        provider.respond = lambda request, answers=answers: Reply(json.dumps(answers))
        turn = await chat.send(text)
    assert "being packed" in turn.reply.text and "Shall I refund" in turn.reply.text
    assert changes(await chat.send("yes"))


async def test_a_yes_after_a_refusal_is_told_that_nothing_was_changed(offered):
    await offered("four of us at 3am, for Ada", wants="book_table", best="book_table", **AT_NIGHT)
    assert "haven't changed" in (await offered("yep")).reply.text


async def test_digits_that_could_be_a_day_or_a_time_are_the_time(confirming):
    turn = await confirming("6.30 would be better", says="change", day="6.30")
    assert (held(turn)["day"], held(turn)["time"]) == ("2031-05-02", "18:30")


async def test_the_same_day_is_the_one_that_the_bot_has_just_named(customer):
    mine = (
        'def mine() -> str:\n    "List your bookings."\n    return "You have TB-1001 on Friday 2 May 2031 at 19:00."\n'
    )
    move = '@tool(confirm=True)\ndef move(reference: str, day: dt.date, time: dt.time): "Move a booking."\n'
    say = await customer(tools=TOOLS + mine + move)
    await say("list my bookings", wants="mine")
    turn = await say("move it to 9pm", wants="move", time="9pm", means="2031-05-02")
    assert held(turn) == {"reference": "TB-1001", "day": "2031-05-02", "time": "21:00"}


async def test_a_value_can_be_asked_back_by_the_name_that_its_tool_has_for_it(customer, provider):
    say = await customer(tools='def check(ticket: str) -> str:\n    "Check a repair."\n    return "It is ready."\n')
    await say("is R-1042 ready?", wants="check", ticket="R-1042")
    await say("what was my ticket?", wants="earlier")
    assert any("gave: ticket R-1042" in request.text for request in provider.requests)
