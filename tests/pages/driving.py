"""What a person does on the pages."""

import asyncio
import shutil
import threading

from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from tests.support.server import API_KEY

BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
"""The first takes half as much CPU as the others."""
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}


def installed_browser():
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def box(page):
    return page.locator(".composer textarea")


def said(page):
    return page.locator(".from-user .bubble")


def replies(page):
    """The bot's stored messages: neither the greeting nor a draft."""
    return page.locator(".from-assistant[data-id] .bubble")


async def write(page, text):
    await box(page).fill(text)
    await box(page).press("Enter")


async def ask(page, text):
    """Send a message, and wait for the reply."""
    await box(page).wait_for()
    before = await replies(page).count()
    await write(page, text)
    await expect(replies(page)).to_have_count(before + 1)
    return replies(page).last


async def opened(page):
    await page.get_by_role("button", name="Chat with Larkspur support").click()
    return page


async def token_for(server, user, seconds=3600, **attributes):
    async with server.client() as owner:
        asked = {"user_id": user, "expires_in": seconds, "attributes": attributes}
        return (await owner.post("/v1/tokens", json=asked)).json()["token"]


async def sign_in(page, name="Dana"):
    await page.get_by_label("Owner’s key").fill(API_KEY)
    await button(page, "Sign in").click()
    await page.get_by_label("Your name").fill(name)
    return page


async def filter_by(page, label, value):
    await page.get_by_text("Dates and filters").click()
    await page.get_by_role("search").get_by_label(label).fill(value)
    await button(page, "Search").click()


async def conversation_of(server, user, *texts, status=None):
    """Begin a conversation through the API, and give its id."""
    async with server.client(user) as client:
        path = "/v1/conversations/" + (id := (await client.post("/v1/conversations")).json()["id"])
        for text in texts:
            (await client.post(f"{path}/messages", json={"text": text})).raise_for_status()
        if status:
            (await client.post(f"{path}/status", json={"status": status})).raise_for_status()
    return id


async def assert_accessible(page):
    """The dark scheme changes only colours, so only the rules about colour are run again."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(Axe().axe_script)
    for scheme, rules in (("light", {}), ("dark", {"runOnly": ["color-contrast", "link-in-text-block"]})):
        await page.emulate_media(color_scheme=scheme)
        options = {"resultTypes": ["violations"], **rules}
        violations = await page.evaluate("async options => (await axe.run(options)).violations", options)
        serious = [each for each in violations if each["impact"] in ("serious", "critical")]
        assert not [(scheme, each["id"], node["html"]) for each in serious for node in each["nodes"]]


class Held:
    """A step of the provider's script that answers only once it is released."""

    def __init__(self, reply):
        self._reply, self._released = reply, threading.Event()
        self.release = self._released.set

    async def __call__(self, _):
        await asyncio.to_thread(self._released.wait, 60)
        return self._reply
