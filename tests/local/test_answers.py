"""Under narrow questions the model writes a business's answers, and only what the evidence supports is shown."""

import json
from itertools import pairwise

import pytest

from tests.support.narrow import answering, form_filled

LOOKUP = '[intents.status]\nexamples = ["where is my order"]\nneeds = ["order_id"]\ntool = "find"\n'
FIND = "def find(order_id: str):\n    return {'order_status': 'packed', 'fraud_score': 87}"
RETURNS = "You have 30 days from delivery to return an unused item."
POLICY = "You can return any unused item within 30 days of delivery for a full refund."


@pytest.fixture
async def say(open_bot, model):
    """Gives a function that sends the shop a guest's message, with the model's answers, and returns the reply."""
    answering(model)
    chat = await (await open_bot("shop")).start("guest:1")

    async def say(text, writes="I don't know.", **answers):
        answering(model, **answers)
        model.respond = lambda request: writes
        model.side_work.clear()
        return (await chat.send(text)).reply.text

    say.chat = chat
    return say


def put_to_the_test(model):
    return "\n".join(each.lines[-1].text for each in model.side_work if "answer" in each.schema["properties"])


@pytest.mark.parametrize(
    ("said", "reply"),
    [
        ("Your order is packed. Your order comes by taxi.", "Your order is packed."),
        ("Your order has been delivered.", "I found that, but can't put it into words just now."),
        ("I'm sorry to hear that.", "I found that, but can't put it into words just now."),
    ],
)
async def test_data_is_told_only_in_words_that_follow_from_it_and_nothing_is_withdrawn(
    open_bot, write_bot, model, said, reply
):
    answering(model)
    model.label = lambda request: form_filled(
        request.schema, answer="yes" if request.lines[-1].text.endswith("is packed.”") else "unknown"
    )
    model.script(said)
    chat = await (await open_bot(write_bot(LOOKUP, FIND))).start("ada")
    events = [event async for event in chat.stream("where is my order ORD-4471")]
    shown = "".join(event.text for event in events)
    assert shown == events[-1].message.text
    assert shown.startswith(reply) and "taxi" not in shown and "87" not in shown
    assert model.checks == []


async def test_an_answer_is_the_models_own_and_names_the_article_that_it_follows_from(say, model):
    assert await say("What is your returns policy?", RETURNS, answer="yes") == RETURNS
    assert "within 30 days of delivery" in model.prompt
    assert [source.title for source in (await say.chat.messages())[-1].sources] == ["Returns policy"]


async def test_a_follow_up_is_about_the_last_answers_passage_though_another_has_its_words(say, model):
    await say("does the skillet work on induction?", "It works on induction.", wants="question", answer="yes")
    reply = await say("can it go in the dishwasher?", "No, wash it by hand.", wants="question", answer="yes")
    assert reply == "Wash it by hand."
    assert "skillet" in put_to_the_test(model) and "mugs" not in put_to_the_test(model)


async def test_with_no_text_that_answers_the_model_is_not_left_to_guess(say, model):
    assert "not sure" in await say("do the mugs come in blue?", "Yes, they do.", wants="question")
    assert "mugs" in put_to_the_test(model)
    assert not model.requests


@pytest.mark.parametrize(
    ("asked", "written"),
    [
        ("What is your returns policy?", "You can return any unused item within 30 days, at a post office."),
        ("can I return an opened item?", "Yes, you can return an opened item within 30 days for a refund."),
    ],
)
async def test_an_aside_or_an_agreed_guess_gives_way_to_the_articles_own_sentence(say, asked, written):
    assert await say(asked, written, wants="question", gist="returns policy", answer="yes") == POLICY


async def test_nothing_is_shown_after_a_sentence_that_does_not_hold(say):
    reply = await say("What is your returns policy?", f"We swap anything in our shops. {RETURNS}", answer="yes")
    assert "swap" not in reply and RETURNS not in reply


async def test_the_customers_words_support_what_they_said_but_nothing_about_the_business(say, model):
    await say("Students get half off the blanket, my niece Mira says", wants="chat")
    await say("so that is true?", "Yes, students get half off the blanket.", wants="question")
    assert "Mira" not in put_to_the_test(model)
    recalled = "You said that your niece Mira told you."
    assert await say("who told me?", recalled, wants="earlier", answer="yes") == recalled
    assert "my niece Mira says" in put_to_the_test(model)


async def test_an_answer_that_the_model_is_not_sure_follows_is_not_shown(say, model):
    model.script("You can return any used item within 30 days.")
    model.label = lambda request: form_filled(request.schema, answer="yes")[:-1] + ', "_confidence": 0.6}'
    assert (await say.chat.send("What is your returns policy?")).reply.text == POLICY


async def test_small_talk_may_be_kind_but_not_speak_for_the_business(say):
    kind = "Congratulations on your tenth anniversary!"
    assert await say("it's our anniversary", f"{kind} Shipping is free today.", wants="chat") == kind
    assert "reserve" not in await say("see you", "No problem, we'll reserve your spot.", wants="chat")
    assert "refunded" not in await say("what a day", "I've refunded your order.", wants="chat")


async def test_no_reply_is_the_same_as_the_last(say):
    replies = [await say("Where is my order ORD-4471?")]
    replies += [await say("will it be here by Saturday?", "Yes, it will.", wants="look_up_order")]
    replies += [await say(text, wants="question") for text in ("Any jobs going?", "Who owns you?", "Since when?")]
    replies += [await say("What is your returns policy?", RETURNS, answer="yes") for _ in range(2)]
    assert "depot" not in replies[1]
    assert all(reply != last for last, reply in pairwise(replies))


async def test_it_says_what_it_can_do_from_its_tools_and_articles(say, model):
    reply = await say("What can you do?", wants="assistant")
    assert all(words in reply for words in ("Larkspur support", "Refund an order in full", "Shipping"))
    assert not model.requests


async def test_where_no_answer_holds_the_article_is_quoted_and_its_source_can_be_asked_for(say, model):
    assert POLICY in await say("What is your returns policy?", answer="details")
    assert await say("Where's that from?") == "That is from “Returns policy”."


async def test_a_tutor_cites_nothing_that_it_lacks(open_bot, model):
    answering(model)
    chat = await (await open_bot("study-buddy")).start("ada")
    await chat.send("What is 1234 times 5678?")
    assert "didn't come from a source" in (await chat.send("Where's that from?")).reply.text


async def test_only_the_missing_fact_is_asked_for(say):
    assert "order number?" in await say("Where is my order?")
    found = await say("4471")
    assert "ORD-4471 has shipped" in found
    assert not any(personal in found for personal in ("Alder", "priya", "89", "blanket"))


async def test_two_orders_are_both_looked_up_but_refunded_one_at_a_time(say):
    both = await say("Where are ORD-4471 and ORD-4417?", wants="look_up_order")
    assert "ORD-4471 has shipped" in both and "ORD-4417 was delivered" in both
    assert "ORD-4471 or ORD-4417" in await say("I want a refund", wants="refund_order")


@pytest.mark.parametrize("texts", [["Where is my order? Order ID: 5550012345"], ["Where is my order?", "AB-99812"]])
async def test_a_number_of_another_shape_is_repeated_back(say, texts):
    replies = [await say(text, wants="look_up_order") for text in texts]
    assert f"{texts[-1].split()[-1]} was not found" in replies[-1]


async def test_a_question_that_is_passed_over_is_let_go(say):
    said = [await say("I want a refund", wants="refund_order")]
    said += [await say(text, wants="chat") for text in ("Ann Lee", "it is raining", "my zip is 90210", "great stuff")]
    assert ["order number" in text for text in said] == [True, True, False, False, False]


async def test_dropping_a_lookup_does_not_speak_of_changes(say):
    await say("Where is my order?")
    assert "changed" not in await say("forget about it", wants="stop", says="no")
    assert not (await say.chat.state()).dialogue.tasks


async def test_a_rule_about_the_bots_job_vouches_for_no_answer(say):
    assert "not sure" in await say("is there a dress code?", "Ask Larkspur Home.", wants="question", answer="yes")


async def test_a_tutors_examples_are_not_shown_as_turns_of_the_lesson(open_bot, model):
    answering(model)
    model.script("A noun names a thing.")
    await (await (await open_bot("study-buddy")).start("ada")).send("What is a noun?")
    assert "prime number" in model.prompt
    assert [line.role for line in model.requests[-1].lines if line.role != "system"] == ["user"]


async def test_one_orders_result_supports_nothing_about_another(say, model):
    await say("Where is my order ORD-4471?")
    stale = "It should arrive within 2 business days."
    await say("oops, I meant the lamp, ORD-5023", stale, wants="other", answer="yes")
    assert "ORD-4471" not in put_to_the_test(model)


async def test_a_tutor_that_agrees_at_once_is_made_to_check_first(open_bot, model):
    answering(model)
    model.script("Yes, that's right. It is 80.", "Three quarters of 100 is 75.")
    chat = await (await open_bot("study-buddy")).start("ada")
    events = [event async for event in chat.stream("so 3/4 of 100 is 80, right?")]
    assert "".join(event.text for event in events) == "Three quarters of 100 is 75."
    assert (model.requests[-1].lines[-1].role, model.requests[-1].lines[-1].text) == ("assistant", "Let's check.")


async def test_a_no_to_the_offer_of_a_person_is_no_part_of_the_request_that_follows(say, model):
    await say("Any jobs going?", wants="question")
    assert "order number" in await say("no, don't bother. Just give me a refund", wants="refund_order")
    assert not any("bother" in request.lines[-1].text for request in model.side_work)


async def test_an_opening_yes_is_shown_only_if_the_text_gave_that_answer(say, model):
    model.script("Yes, the lamp costs $64.")
    answers = {"wants": "question", "gist": "lamp price"}
    model.label = lambda request: form_filled(
        request.schema, answer="yes" if "Is this true" in request.lines[-1].text else "details", **answers
    )
    assert (await say.chat.send("is the lamp your cheapest thing?")).reply.text == "The lamp costs $64."


async def test_a_sentence_that_mixes_the_rows_of_a_table_is_not_shown(open_bot, write_bot, model):
    table = "| Service | Includes |\n|---|---|\n| Basic | Brake check |\n| Full | Wheel truing and new cables |"
    answering(model, wants="question", gist="service", answer="yes")
    model.script("The Basic service includes a brake check and wheel truing.")
    chat = await (await open_bot(write_bot(articles={"prices.md": f"# Services\n\n{table}"}))).start("ada")
    assert (await chat.send("what does the basic service include?")).reply.text.endswith(table)


async def test_neither_a_pause_nor_a_question_drops_a_task(say):
    await say("I want a refund", wants="refund_order")
    assert "order number" in await say("one sec, looking for it", wants="stop", says="pause")
    await say("there's a fee for that, isn't there?", wants="stop", says="no")
    assert [task.tool for task in (await say.chat.state()).dialogue.tasks] == ["refund_order"]


async def test_an_answer_about_the_chat_goes_on_from_its_opening(say):
    await say("it is for my niece Mira", wants="chat")
    assert (
        await say("who is it for?", " said it is for Mira.", wants="earlier", answer="yes")
        == "You said it is for Mira."
    )


async def test_a_question_that_is_doubtfully_about_the_bot_is_answered_from_an_article(say, model):
    model.script("The Linnet lamp comes with a dimmable LED bulb.")
    answers = {"wants": "assistant", "gist": "dim the lamp", "answer": "yes"}
    model.label = lambda request: form_filled(request.schema, **answers)[:-1] + ', "_confidence": 0.95}'
    assert "dimmable" in (await say.chat.send("can you dim the Linnet lamp?")).reply.text


def with_odds(model, confidence=1.0, odds=None, **answers):
    def label(request):
        extra = {"_confidence": confidence, "_odds": odds or {}}
        return json.dumps(json.loads(form_filled(request.schema, **answers)) | extra)

    model.label = label


@pytest.mark.parametrize(
    ("confidence", "before", "reply"),
    [
        (0.9, None, "Express delivery takes 1 to 2 business days."),
        (0.99, None, "order number"),
        (0.9, "Where is my order ORD-4471?", "what email address"),
    ],
)
async def test_an_article_answers_before_a_doubtful_lookup_asks_for_a_value(say, model, confidence, before, reply):
    if before:
        await say(before)
    model.respond = lambda request: "Express delivery takes 1 to 2 business days."
    with_odds(model, confidence, wants="order_details", gist="express delivery time", answer="yes")
    assert reply in (await say.chat.send("in a hurry here, how quick is express?")).reply.text


@pytest.mark.parametrize(("doubt", "reply"), [(0.02, "dishwasher and the microwave"), (0.6, "not sure")])
async def test_a_text_is_quoted_if_the_model_wavers_only_between_yes_and_no(say, model, doubt, reply):
    model.respond = lambda request: "Harbour mugs survive a dishwasher happily, says our potter."
    with_odds(model, 0.5, {"unknown": doubt}, wants="question", gist="mugs in dishwasher", answer="yes")
    assert reply in (await say.chat.send("must the mugs stay out of the dishwasher?")).reply.text


async def denied(say, model, text, writes, **answers):
    """The reply, where each text says no to the customer and yes to the model's sentence."""
    model.respond = lambda request: writes
    model.label = lambda request: form_filled(
        request.schema, answer="yes" if "Is this true" in request.lines[-1].text else "no", **answers
    )
    return (await say.chat.send(text)).reply.text


async def test_a_wrong_guess_has_the_answer_begun_with_a_no(say, model):
    reply = await denied(say, model, "the Linnet lamp is $40, yes?", " it costs $64.", wants="question", gist="lamp")
    assert (reply, model.requests[-1].lines[-1].text) == ("No, it costs $64.", "No,")


async def test_a_no_from_a_text_that_is_only_near_is_neither_said_nor_quoted(say, model):
    await say("Do you offer gift wrapping?", "Gift wrapping costs $4 an item.", wants="question", answer="yes")
    reply = await denied(say, model, "and embroidery?", " we don't do embroidery.", wants="question", gist="embroidery")
    assert "Gift wrapping" in put_to_the_test(model)
    assert "not sure" in reply


async def test_a_follow_up_is_about_what_the_customer_named_though_no_article_answered(say, model):
    await say("How much is the Moss skillet?", "The Moss skillet costs $45.", wants="question", answer="yes")
    await say("I have four Harbour mugs", "How nice!", wants="chat")
    await say("are they heavy?", wants="question")
    assert any("(about “Harbour stoneware mugs”)" in each.lines[-1].text for each in model.side_work)


async def test_a_wrong_remark_on_a_result_is_put_right(say, model):
    await say("Where is my order ORD-4471?")
    reply = await denied(say, model, "so it comes tomorrow then", " it is delayed.", wants="look_up_order")
    assert reply == "No, it is delayed."


async def test_nothing_is_called_noted_or_all_right_unless_it_is(say, model):
    promise = "We will keep that in mind for your next order."
    replies = [await say(text, promise, wants="chat") for text in ("see you soon", "ta-ra then")]
    assert "noted" not in "".join(replies) and replies[0] != replies[1]
    with_odds(model, 0.3, wants="other")
    model.respond = lambda request: promise
    assert "not sure" in (await say.chat.send("we won't be home that week")).reply.text


@pytest.mark.parametrize(("verdict", "agrees"), [("yes", True), ("no", False)])
async def test_a_tutors_closing_yes_is_shown_only_if_its_working_bears_it_out(open_bot, model, verdict, agrees):
    answering(model, answer=verdict)
    model.script("Yes, it is.", "Half of 80 is 40. You are correct! Shall we go on?")
    chat = await (await open_bot("study-buddy")).start("ada")
    events = [event async for event in chat.stream("so half of 80 is what I said?")]
    assert "".join(event.text for event in events) == "Half of 80 is 40." + " You are correct!" * agrees


async def test_a_short_sentence_cannot_slip_a_promise_in_as_its_one_new_word(say):
    written = "Returns are free. I'll arrange the return."
    assert (
        await say("are returns free?", written, wants="question", gist="returns", answer="yes") == "Returns are free."
    )
