"""What anonymous web visitors may cost when nobody has set a cap."""

import pytest

from tests.support.databases import contents
from tests.support.events import begin
from tests.support.mail import MailServer
from tests.support.server import Server
from tests.support.webhook import receiver
from threadkeep import Completion, Usage
from threadkeep.chatbot import runtime_of

HOME = "192.0.2.1"


@pytest.fixture
def dear(model):
    """Each reply costs $3."""

    async def complete(request, on_text=None):
        return Completion("Gladly.", Usage(10, 0, 10, 3.0 * (request.purpose == "reply")))

    model.complete = complete


async def ask(client, text="Tell me a story"):
    response = await client.post(f"{await begin(client)}/messages", json={"text": text})
    return response.json().get("error", {}).get("code", "answered")


@pytest.mark.usefixtures("dear")
async def test_new_guests_at_one_address_share_five_dollars_and_it_is_not_stored(open_api, write_bot, visitor):
    api = await open_api(write_bot("[handoff]"))
    assert [await ask(await visitor(api, address=HOME)) for _ in range(3)] == ["answered", "answered", "spend_cap"]
    guest = await visitor(api, address=HOME, **{"X-Forwarded-For": "192.0.2.7"})
    body = {"model": "any", "messages": [{"role": "user", "content": "Tell me a story"}]}
    assert (await guest.post("/v1/chat/completions", json=body)).status_code == 429
    assert await ask(guest, "I want a human") == "answered"
    assert await ask(await visitor(api, address="192.0.2.2")) == "answered"
    assert b"192.0.2" not in contents("sqlite:///threadkeep.db")


@pytest.mark.usefixtures("dear")
async def test_all_guests_share_fifty_dollars_and_the_team_is_told_once_of_each_step(open_api, visitor, stranger):
    with MailServer() as mail:
        async with receiver("204 No Content", events := []) as webhook:
            workers = [await open_api(**mail.settings, **webhook) for _ in range(2)]
            ends = [await ask(await visitor(workers[n % 2], address=f"192.0.2.{n // 2}")) for n in range(19)]
            for api in workers:
                await api.bot.settle()
    assert ends == ["answered"] * 17 + ["spend_cap"] * 2
    assert sorted((each["type"], *each["data"].values()) for each in events) == [
        ("spend.cap_reached", "address", 5, 6),
        ("spend.cap_reached", "guests", 50, 51),
        ("spend.near_cap", "guests", 50, 42),
    ]
    emails = [each.get_content() for each in mail.to("desk@shop.test")]
    assert len(emails) == 3
    assert any("$42.00 today, of the $50.00" in text for text in emails)

    token = (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"]
    assert await ask(stranger(api, token, address=HOME)) == "answered"
    assert (await (await api.bot.start("guest:chatwoot-1-7")).send("Tell me a story")).reply.text == "Gladly."


@pytest.mark.usefixtures("dear")
@pytest.mark.parametrize(("cap", "answered"), [("20", 1), ("Off", 4)])
async def test_a_setting_changes_the_cap(open_api, visitor, cap, answered):
    guest = await visitor(await open_api(guest_spend_cap=cap))
    assert [await ask(guest) for _ in range(4)].count("answered") == answered


@pytest.mark.parametrize(
    ("signed_in", "price", "counted"), [(True, "5,5", False), (False, None, False), (False, "5,5", True)]
)
async def test_the_store_is_asked_only_for_a_guest_on_a_priced_model(
    open_api, visitor, stranger, provider, monkeypatch, signed_in, price, counted
):
    api = await open_api(model="compatible:main", model_url=provider.url, model_price=price)
    token = (await api.post("/v1/tokens", json={"user_id": "ada"})).json()["token"]
    client = stranger(api, token) if signed_in else await visitor(api)
    store, asked = runtime_of(api.bot).store, []
    count = store.count
    monkeypatch.setattr(store, "count", lambda name, *rest: asked.append(name) or count(name, *rest))
    assert [await ask(client), await ask(client)] == ["answered"] * 2
    assert bool(asked) == counted


def test_the_banner_shows_the_caps(tmp_path, provider):
    with Server(tmp_path, provider, bot="study-buddy", memory="window", model_price="2,10") as server:
        assert "$50 a day for all guests (THREADKEEP_GUEST_SPEND_CAP), $5 a day for one address" in server.output
