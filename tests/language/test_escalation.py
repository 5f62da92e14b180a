from tests.support.cases import cases
from threadkeep.language.escalation import asks_if_bot, is_upset, wants_bot, wants_person


@cases(
    """
    gimme a human | agent!! | HUMAN | representative | real person please | operator operator operator
    customer service
    I want to speak to your manager | can i tlak to a huamn | get me someone who can actually help | live chat
    is there anyone I can talk to? | put me through to support | I need a human, now | please escalate this
    I don't want a bot, I want a person | why can't I talk to a human | no, a real person | I'd rather talk to someone
    I spoke to an agent yesterday, can I speak to someone again? | can someone call me | I don't want to talk to a robot
    this is useless. agent. | I need to speak with a represenative about my refund | I've been trying to reach a human
    could a member of staff look at this | are you a bot? if so get me a human | I said I want a human | hand me over
    I want a human being not a machine | need agent asap my order is lost | who can I speak to about this?
    I would like to be transferred to a supervisor | do you have any real people working there | just give me a person
    """,
    """
    I don't need a human | my travel agent booked it | are you a real person? | I spoke to an agent yesterday
    no need to transfer me to an agent | the agent said it would ship today | I'll talk to my manager and come back
    I don't want to talk to a person | can I collect it in person | someone stole my parcel | am I talking to a human?
    I need a two person tent | I was talking to someone about this | what does the modulo operator do | are you human
    can I send it to someone as a gift | is there a manager special | it's a gift for another person | no human needed
    is there an operator for powers | can a person use two coupons
    how does a human heart work | I need a password manager | what is an operator | thanks, you beat a human agent
    can you transfer my points to another person | where is my order | I have a manager who needs an invoice
    do I need to speak to someone to cancel? | your customer service is great | can you send me the support article
    """,
)
def test_a_request_for_a_person_is_told_from_talk_of_one(text, expected):
    assert wants_person(text) is expected


@cases(
    """Are you a bot? | r u human | am I talking to a real person | is this automated? | bot or human?
    you're a bot, right?""",
    "are you open today | is this real leather? | is this machine washable | I want a human | is this a computer desk",
)
def test_asking_whether_this_is_a_bot_is_noticed(text, expected):
    assert asks_if_bot(text) is expected


@cases(
    """
    this is ridiculous | wtf | you are useless | I'm so fed up | f*** this | what a waste of time
    I am really not happy
    worst service ever | you're not listening | for the third time, where is it | are you kidding me | stupid bot | 😡
    WHY IS NOBODY ANSWERING ME | this is a joke | I already told you that | Terrible. | still no answer, this is so bad
    """,
    """
    my parcel is late and the box was damaged | it doesn't work | I want a refund | I'm not angry, just curious
    the zip is broken | ORD-4471 | JO PARK | I have an upset stomach | damn that was fast, thanks | I need garbage bags
    sorry, stupid question | the cream irritated my skin | I ordered the wrong size | WHERE IS MY ORDER
    """,
)
def test_anger_is_told_from_an_account_of_a_problem(text, expected):
    assert is_upset(text) is expected


@cases(
    "back to the bot please | never mind | cancel the request | I don't need a human anymore | I don't want to wait",
    "cancel my order | I don't want to talk to the bot | is anyone there? | I don't want to go back to the bot",
)
def test_a_waiting_user_can_go_back_to_the_bot(text, expected):
    assert wants_bot(text) is expected
