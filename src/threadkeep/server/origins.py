"""Telling which site a web address is on."""

import contextlib

import httpx2

MAX_PAGE_CHARACTERS = 2000


def own_page(page: str | None, sites: list[str]) -> str | None:
    """The page's address, if it is on one of these sites. An email in the owner's name must link to no other."""
    if not page or len(page) > MAX_PAGE_CHARACTERS or not page.isprintable() or " " in page:
        return None
    origin = origin_of(page)
    return page.partition("#")[0] if origin and origin in map(origin_of, sites) else None


def origin_of(address: str) -> str | None:
    """As a browser sends it: in lower case and ASCII, without a path or the scheme's usual port."""
    with contextlib.suppress(httpx2.InvalidURL):
        url = httpx2.URL(address)
        if url.host and not url.userinfo and "*" not in url.host:
            return f"{url.scheme}://{url.netloc.decode()}"
    return None
