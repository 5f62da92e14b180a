"""Fetching from one site as a guest should: within an address, by its robots.txt, slowly, and never too much."""

import posixpath
import time
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit, urlunsplit

import httpx2
from protego import Protego

from threadkeep.core.retry_after import retry_after
from threadkeep.knowledge.articles import absolute

AGENT = "Threadkeep"
_TIMEOUT_SECONDS, _LONGEST_FETCH_SECONDS, _LONGEST_PAUSE_SECONDS = 20, 120, 60
_REDIRECTS, _TRIES = 5, 3
_ROBOTS_BYTES = 1_000_000


class FetchError(Exception):
    """A page could not be had this time, which says nothing of whether it is still there."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    body: bytes = b""

    @property
    def kind(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def location(self) -> str:
        """Where it redirects to, if it does."""
        return self.headers.get("location", "") if self.status in (301, 302, 303, 307, 308) else ""


def normal(address: str) -> str:
    """One spelling for each page: no fragment, dot segments or campaign tags. Empty if it is no web address."""
    try:
        parts = urlsplit(str(httpx2.URL(address)))
    except (httpx2.InvalidURL, ValueError):
        return ""
    query = "&".join(part for part in parts.query.split("&") if not part.startswith("utm_"))
    whole = urlunsplit((parts.scheme, parts.netloc, parts.path or "/", query, ""))
    return whole if parts.scheme in ("http", "https") and parts.hostname else ""


class Site:
    """All that lies at or below one address. Only a redirect of its robots.txt is followed to another host."""

    def __init__(self, start: str, client: httpx2.Client, rate: float) -> None:
        parts = urlsplit(start)
        self.start = start
        self.origin = f"{parts.scheme}://{parts.netloc}"
        is_page = parts.path.lower().endswith((".html", ".htm", ".php", ".aspx", ".xml", ".xml.gz", ".txt"))
        self.root = self.origin + (posixpath.dirname(parts.path) if is_page else parts.path).rstrip("/")
        self._client = client
        self._pause = 1 / rate
        self._next = 0.0
        self._robots = Protego.parse("")

    def read_robots(self) -> list[str]:
        """Obey the site's robots.txt from now on, and return the sitemaps that it names.

        By RFC 9309, a missing file allows all, a failing one nothing, and a redirect is followed to any host.
        """
        try:
            response = self.follow(f"{self.origin}/robots.txt", _ROBOTS_BYTES, to_any_host=True)
        except (FetchError, ValueError) as error:
            raise FetchError(f"robots.txt: {error}") from None
        self._robots = Protego.parse(response.body.decode("utf-8-sig", "replace"))
        self._pause = max(self._pause, self._robots.crawl_delay(AGENT) or 0)
        return [normal(absolute(self.origin, sitemap)) for sitemap in self._robots.sitemaps]

    def holds(self, address: str) -> bool:
        return address == self.root or address.startswith((f"{self.root}/", f"{self.root}?"))

    def allows(self, address: str) -> bool:
        return address.startswith(f"{self.origin}/") and self._robots.can_fetch(address, AGENT)

    def follow(self, address: str, most_bytes: int, *, to_any_host: bool = False) -> Response:
        """Fetch through redirects. Raises `ValueError` at one that may not be followed."""
        for _ in range(_REDIRECTS + 1):
            response = self.get(address, {}, {"": most_bytes})
            if not response.location:
                return response
            address = normal(absolute(address, response.location))
            if not (address and (to_any_host or self.allows(address))):
                raise ValueError(f"it leads to {address or response.location}, which may not be fetched")
        raise ValueError(f"it redirects more than {_REDIRECTS} times")

    def get(self, address: str, headers: Mapping[str, str], limits: Mapping[str, int]) -> Response:
        """`limits` has the most bytes for each content type whose body is wanted, or under "" for any."""
        for tries in range(1, _TRIES + 1):
            time.sleep(max(0, self._next - time.monotonic()))
            self._next = time.monotonic() + self._pause
            try:
                response = self._get(address, headers, limits)
            except httpx2.HTTPError as error:
                cause = str(error) or type(error).__name__
                wait = None
            else:
                if response.status < 500 and response.status not in (408, 429):
                    return response
                cause = f"the site answered {response.status}"
                wait = retry_after(response.headers)
            seconds = self._pause * 2**tries if wait is None else wait
            self._next = time.monotonic() + min(seconds, _LONGEST_PAUSE_SECONDS)
        raise FetchError(cause)

    def _get(self, address: str, headers: Mapping[str, str], limits: Mapping[str, int]) -> Response:
        deadline = time.monotonic() + _LONGEST_FETCH_SECONDS
        body = bytearray()
        headers = {"User-Agent": AGENT, **headers}
        with self._client.stream("GET", address, headers=headers, timeout=_TIMEOUT_SECONDS) as stream:
            head = Response(stream.status_code, stream.headers)
            most = limits.get(head.kind, limits.get("", 0)) if head.status == 200 else 0
            for chunk in stream.iter_bytes() if most else ():
                body += chunk
                if len(body) > most:
                    raise ValueError(f"it is larger than {most // 1_000_000} MB")
                if time.monotonic() > deadline:
                    raise FetchError(f"it took more than {_LONGEST_FETCH_SECONDS} seconds")
        return Response(head.status, head.headers, bytes(body))
