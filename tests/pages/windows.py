"""Browser windows for the tests. A new one costs three times as much as one that has been wiped, so they are reused."""

from collections import defaultdict
from urllib.parse import urlsplit


class Window:
    """`faults` lists its uncaught errors and its breaches of the content policy."""

    def __init__(self, page, kind):
        self.page, self.kind, self.faults, self._origins = page, kind, [], set()
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and self.faults.append(line.text))
        page.on("framenavigated", lambda frame: self._origins.add("{}://{}".format(*urlsplit(frame.url))))

    async def wipe(self):
        page, context = self.page, self.page.context
        for other in context.pages[1:]:
            await other.close()
        await page.goto("about:blank")
        await page.unroute_all(behavior="ignoreErrors")
        await page.emulate_media(color_scheme="light")
        await context.set_offline(False)
        await context.clear_cookies()
        devtools = await context.new_cdp_session(page)
        for origin in filter(lambda origin: origin.startswith("http"), self._origins):
            await devtools.send("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "local_storage"})
        await devtools.detach()
        self._origins.clear()
        self.faults.clear()


class Windows:
    def __init__(self, browser):
        self._browser, self._idle = browser, defaultdict(list)

    async def take(self, *, own_clock=False, **options):
        """With `own_clock`, the test may move the page's time. That cannot be undone, so the window is not reused."""
        kind = None if own_clock else repr(options)
        if self._idle[kind]:
            return self._idle[kind].pop()
        context = await self._browser.new_context(reduced_motion="reduce", **options)
        if own_clock:
            await context.clock.install()
        return Window(await context.new_page(), kind)

    async def give_back(self, window):
        if window.kind and not window.page.is_closed():
            await window.wipe()
            self._idle[window.kind].append(window)
        else:
            await window.page.context.close()
