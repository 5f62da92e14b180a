"""The pages that a site lists in its sitemaps."""

import zlib

from lxml import etree

from threadkeep.knowledge.site.client import FetchError, Site, normal

MAX_SITEMAPS, MAX_SITEMAP_BYTES = 100, 50_000_000
_GZIP = b"\x1f\x8b"


def listed(site: Site, named: list[str]) -> dict[str, str]:
    """Each page within the site's address, with the date of its last change if that is given."""
    usual = [site.start] * site.start.endswith(".xml") + [f"{site.root}/sitemap.xml", f"{site.origin}/sitemap.xml"]
    sitemaps, pages = list(dict.fromkeys([*named, *usual])), {}
    for number, address in enumerate(sitemaps):
        if number == MAX_SITEMAPS:
            raise FetchError(f"{site.origin} has more than {MAX_SITEMAPS} sitemaps")
        for entry in _entries(site, address) if site.allows(address) else ():
            location = normal(entry.findtext("{*}loc", "").strip())
            if etree.QName(entry).localname == "sitemap":
                sitemaps += [location] * (location not in sitemaps)
            elif site.holds(location):
                pages[location] = entry.findtext("{*}lastmod", "").strip()
    return pages


def _entries(site: Site, address: str) -> list[etree._Element]:
    try:
        body = site.follow(address, MAX_SITEMAP_BYTES).body
        if body.startswith(_GZIP):
            body = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, MAX_SITEMAP_BYTES)
    except (FetchError, ValueError, zlib.error) as error:
        raise FetchError(f"{address}: {error}") from None
    try:
        root = etree.fromstring(body.strip(), etree.XMLParser(resolve_entities=False))
    except etree.XMLSyntaxError:
        return []  # Many sites answer any address with a page.
    return list(root.iterchildren("{*}url", "{*}sitemap"))
