"""The pages that a site lists in its sitemaps."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from lxml import etree

from threadkeep.knowledge.site.client import FetchError, Site, normal

MAX_SITEMAPS, MAX_SITEMAP_BYTES = 2000, 50_000_000
_GZIP = b"\x1f\x8b"


@dataclass
class Listing:
    dates: dict[str, str] = field(default_factory=dict)
    """Each page within the site's address, with the date of its last change if that is given."""
    skipped: list[str] = field(default_factory=list)
    """Sitemaps that cannot be read, each with the cause."""
    failed: list[str] = field(default_factory=list)
    """Sitemaps that the site names, and that could not be fetched this time."""


class _Entry(NamedTuple):
    address: str
    date: str = ""
    is_sitemap: bool = False


def listed(site: Site, named: list[str], max_pages: int) -> Listing:
    """Read the sitemaps that the site names and those at the usual addresses, until they give more than `max_pages`."""
    named = [*named, site.start] if site.start.endswith((".xml", ".xml.gz", ".txt")) else named
    guessed = {f"{site.root}/sitemap.xml", f"{site.origin}/sitemap.xml"} - set(named)
    queue = list(dict.fromkeys([*named, *sorted(guessed)]))
    seen = set(queue)
    listing = Listing()
    for number, address in enumerate(queue):
        if number == MAX_SITEMAPS or len(listing.dates) > max_pages:
            listing.skipped.append(f"{len(queue) - number:,} sitemaps: they are more than one run takes")
            break
        for entry in _entries(site, address, listing, is_guessed=address in guessed):
            if entry.is_sitemap and entry.address not in seen:
                seen.add(entry.address)
                queue.append(entry.address)
            elif not entry.is_sitemap and site.holds(entry.address):
                listing.dates[entry.address] = entry.date
    return listing


def _entries(site: Site, address: str, listing: Listing, *, is_guessed: bool) -> list[_Entry]:
    """What a sitemap lists. If it cannot be read, `listing` is told why, unless it may never have existed."""
    try:
        return _parsed(_fetched(site, address))
    except FetchError as error:
        (listing.skipped if is_guessed else listing.failed).append(f"{address}: {error}")
    except (ValueError, zlib.error) as error:
        if not is_guessed:
            listing.skipped.append(f"{address}: {error}")
    return []


def _fetched(site: Site, address: str) -> bytes:
    if not site.allows(address):
        raise ValueError("this sitemap is on another host, or robots.txt forbids it")
    response = site.follow(address, MAX_SITEMAP_BYTES)
    if response.status != 200:
        raise ValueError(f"the site answered {response.status}")
    if response.body.startswith(_GZIP):
        return zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(response.body, MAX_SITEMAP_BYTES)
    return response.body


def _parsed(body: bytes) -> list[_Entry]:
    """A sitemap is XML, an RSS or Atom feed, or text with an address on each line (sitemaps.org)."""
    try:
        entries = list(_in_xml(etree.fromstring(body.strip(), etree.XMLParser(resolve_entities=False))))
    except etree.XMLSyntaxError:
        lines = body.decode("utf-8-sig", "replace").splitlines()
        entries = [_Entry(normal(line.strip())) for line in lines]
    if not any(entry.address for entry in entries):
        raise ValueError("it is no sitemap, or lists nothing")
    return [entry for entry in entries if entry.address]


def _in_xml(root: etree._Element) -> Iterator[_Entry]:
    for entry in root.iterchildren("{*}url", "{*}sitemap"):
        address = normal(entry.findtext("{*}loc", "").strip())
        yield _Entry(address, entry.findtext("{*}lastmod", "").strip(), etree.QName(entry).localname == "sitemap")
    for link in (*root.iterfind("channel/item/link"), *root.iterfind("{*}entry/{*}link")):
        yield _Entry(normal(link.get("href", link.text or "").strip()))
