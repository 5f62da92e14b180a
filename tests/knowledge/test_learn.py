"""`threadkeep learn`, against a site on loopback."""

import gzip
import hashlib
import itertools
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from reportlab.pdfgen.canvas import Canvas

from tests.support.command import threadkeep
from threadkeep.knowledge import formats
from threadkeep.knowledge.site import client

VISITS = itertools.count()


def page(title, text, *links, head=""):
    nav = "".join(f'<a href="{link}">Go</a>' for link in links)
    return f"<head>{head}</head><nav>{nav}</nav><main><h1>{title}</h1><h2 id='more'>More</h2><p>{text}</p></main>"


class Site(ThreadingHTTPServer):
    """`pages` maps a path to its body, or to (status, headers, body)."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.pages, self.log, self.etags = f"http://127.0.0.1:{self.server_port}", {}, [], True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def sent(self):
        return {path for path, status in self.log if status == 200}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = self.server.pages.get(self.path, (404, {}, ""))
        status, headers, body = found if isinstance(found, tuple) else (200, {}, found)
        body = body if isinstance(body, bytes) else body.replace("VISIT", str(next(VISITS))).encode()
        tag = hashlib.sha256(body).hexdigest()
        status = 304 if self.headers["If-None-Match"] == tag else status
        self.server.log.append((self.path, status))
        self.send_response(status)
        usual = {"Content-Type": "text/html; charset=utf-8"} | ({"ETag": tag} if self.server.etags else {})
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if status == 304 else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def site():
    Path("bot.toml").write_text('name = "Help"')
    with Site() as site:
        site.pages = {
            "/help": (301, {"Location": "/help/"}, ""),
            "/help/": page("Help", "Welcome.", "returns#top", "/help/cars/parking?utm_source=a", "/helpless", "/blog"),
            "/help/returns": page("Returns", "Within 30 days, at the café.", "/help/"),
            "/help/cars/parking": page("Parking", "It is free."),
            "/helpless": page("Not help", "No."),
            "/blog": page("Blog", "No."),
        }
        yield site


def learn(site, *options, path="/help"):
    site.log.clear()
    return threadkeep("learn", site.url + path, "--rate", "1000", *options)


def saved():
    """Each file's name within the site's folder, with its bytes and its time."""
    files = (path for path in Path("knowledge").rglob("[!.]*") if path.is_file())
    return {"/".join(path.parts[2:]): (path.read_bytes(), path.stat().st_mtime_ns) for path in files}


def test_a_site_is_read_by_its_links_within_its_address_and_its_sources_lead_back(site, library_of, capsys):
    done = learn(site)
    assert done.code == 0
    assert "3 added, 0 changed, 0 unchanged, 0 removed" in done.output
    assert f"] {site.url}/help/returns" in capsys.readouterr().err
    assert saved().keys() == {"help.html", "help/returns.html", "help/cars/parking.html"}
    assert not site.sent() & {"/helpless", "/blog"}
    [found] = library_of({}).search("returns", [], None, 800)
    assert (found.text, found.source.url) == ("Within 30 days, at the café.", f"{site.url}/help/returns#more")


def test_a_page_that_redirects_by_a_meta_tag_is_followed_within_the_address(site):
    site.pages["/help/"] = """<meta http-equiv="Refresh" content="0; URL='cars/parking'">"""
    site.pages["/help/cars/parking"] += '<meta http-equiv="refresh" content="9;url=/blog">'
    assert learn(site).code == 0
    assert saved().keys() == {"help/cars/parking.html"}


@pytest.mark.parametrize("etags", [True, False])
def test_a_second_run_rewrites_what_changed_and_removes_what_has_gone(site, etags):
    site.etags = etags
    if not etags:
        site.pages["/help/"] += "<script>nonce = VISIT</script><!-- VISIT -->"
    learn(site)
    mine = next(Path("knowledge").iterdir()) / "mine.md"
    mine.write_text("My own notes")
    before = saved()
    site.pages["/help/returns"] = page("Returns", "Within 60 days.")
    del site.pages["/help/cars/parking"]
    assert "0 added, 1 changed, 1 unchanged, 1 removed" in learn(site).output
    after = saved()
    assert b"60 days" in after.pop("help/returns.html")[0]
    assert after == {name: before[name] for name in ("help.html", "mine.md")}
    assert (site.sent() == {"/help/returns"}) == etags


def test_a_sitemap_finds_pages_that_nothing_links_to_and_its_dates_spare_a_fetch(site):
    space = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'
    urls = "".join(f"<url><loc>{site.url}{at}</loc><lastmod>2026-01-01</lastmod></url>" for at in ("/help/a", "/blog"))
    site.pages |= {
        "/robots.txt": f"Sitemap: {site.url}/maps.xml",
        "/maps.xml": f"<sitemapindex {space}><sitemap><loc>{site.url}/map.gz</loc></sitemap></sitemapindex>",
        "/map.gz": gzip.compress(f"<urlset {space}>{urls}</urlset>".encode()),
        "/help/a": page("Alone", "Unlinked."),
    }
    learn(site)
    assert "help/a.html" in saved()
    assert "blog.html" not in saved()
    assert "4 unchanged" in learn(site).output
    assert "/help/a" not in dict(site.log)
    before, site.pages["/map.gz"] = saved(), (503, {}, "")
    done = learn(site)
    assert done.code and "map.gz: the site answered 503" in done.output
    assert saved() == before


@pytest.mark.parametrize(
    "sitemap",
    [
        "\ufeffURL/blog\r\n\r\nURL/help/a\r\n",
        "<rss><channel><item><link>URL/help/a</link></item></channel></rss>",
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="URL/help/a"/></entry></feed>',
    ],
)
def test_a_sitemap_may_be_text_or_a_feed_and_one_that_is_neither_is_named(site, sitemap):
    site.pages["/robots.txt"] = f"Sitemap: {site.url}/map\nSitemap: {site.url}/blog"
    site.pages |= {"/map": sitemap.replace("URL", site.url), "/help/a": page("Alone", "Unlinked.")}
    assert f"Skipped: {site.url}/blog: it is no sitemap" in learn(site).output
    assert "help/a.html" in saved()


def test_a_site_may_have_many_sitemaps(site):
    maps = "".join(f"<sitemap><loc>{site.url}/map{number}</loc></sitemap>" for number in range(110))
    site.pages["/sitemap.xml"] = f"<sitemapindex>{maps}</sitemapindex>"
    site.pages |= {f"/map{number}": f"{site.url}/blog" for number in range(110)}
    site.pages |= {"/map109": f"{site.url}/help/a", "/help/a": page("Alone", "Unlinked.")}
    assert learn(site).code == 0
    assert "help/a.html" in saved()


def test_a_failure_at_a_sitemaps_usual_address_stops_nothing_and_loses_nothing(site):
    site.pages |= {"/sitemap.xml": f"{site.url}/help/a", "/help/a": page("Alone", "Unlinked.")}
    learn(site)
    site.pages |= {"/sitemap.xml": (500, {}, ""), "/help/returns": page("Returns", "Within 60 days.")}
    done = learn(site)
    assert done.code == 0
    assert "0 added, 1 changed, 3 unchanged, 0 removed" in done.output


@pytest.mark.parametrize("query", ["/article/1", "id=1;lang=en", "q=a%20b&all", "t=caf%E9"])
def test_an_address_is_asked_for_as_the_site_wrote_it(site, query):
    site.pages["/help/"] = page("Help", "Welcome.", f"index.php?{query}&amp;utm_source=a")
    site.pages[f"/help/index.php?{query}"] = page("One", "The first.")
    assert "2 added" in learn(site).output


def test_a_page_is_read_in_the_encoding_that_it_names_and_never_in_a_guessed_one(site):
    body = page("Fee", "It is €4.").encode("cp1252")
    site.pages["/help/returns"] = (200, {"Content-Type": "text/html; charset=ISO-8859-1"}, body)
    site.pages["/help/cars/parking"] = (200, {"Content-Type": "text/html"}, body)
    assert "/help/cars/parking: line 1 is not UTF-8 text" in learn(site).output
    assert "€4" in saved()["help/returns.html"][0].decode()


def test_a_robots_txt_that_redirects_to_another_host_is_obeyed(site):
    with Site() as other:
        site.pages["/robots.txt"] = (301, {"Location": f"{other.url}/rules"}, "")
        other.pages["/rules"] = "User-agent: *\nDisallow: /help/cars/"
        learn(site)
        assert saved().keys() == {"help.html", "help/returns.html"}
        assert other.log == [("/rules", 200)]
        other.pages["/rules"] = (301, {"Location": "/rules"}, "")
        assert "robots.txt: it redirects more than 5 times" in learn(site).code


def test_robots_txt_and_a_pages_own_wishes_are_kept_to(site):
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /*/cars/"
    site.pages["/help/returns"] = page("Returns", "No.", head='<meta name="robots" content="noindex">')
    learn(site)
    assert saved().keys() == {"help.html"}
    assert "/help/cars/parking" not in dict(site.log)
    site.pages["/robots.txt"] = "User-agent: threadkeep\nDisallow: /"
    assert "robots.txt forbids" in learn(site).code
    assert site.log == [("/robots.txt", 200)]


def test_no_link_redirect_or_sitemap_leads_to_another_site(site):
    with Site() as other:
        site.pages["/robots.txt"] = f"Sitemap: {other.url}/sitemap.xml"
        site.pages["/sitemap.xml"] = site.pages["/help/returns"] = (302, {"Location": f"{other.url}/help/a"}, "")
        site.pages["/help/cars/parking"] = page("Parking", "Free.", f"{other.url}/help/b", "/help/../blog")
        assert f"/help/returns: it leads to {other.url}/help/a, which is outside" in learn(site).output
        assert other.log == []
    assert "/blog" not in site.sent()


@pytest.mark.parametrize("path", ["/robots.txt", "/help", "/help/", "/help/returns"])
@pytest.mark.parametrize("status", [500, 429])
def test_a_failed_run_loses_nothing(site, path, status):
    learn(site)
    before, site.pages[path] = saved(), (status, {}, "Down")
    done = learn(site)
    assert done.code
    assert f"the site answered {status}" in done.output + done.code
    assert saved() == before


@pytest.mark.parametrize(
    "instead", [(404, {}, ""), (403, {}, ""), (302, {"Location": "/login"}, ""), "<div></div>", "<p>Back soon!"]
)
def test_a_site_that_shows_nothing_any_more_takes_nothing_away(site, instead):
    learn(site)
    before, site.pages["/help/"] = saved(), instead
    learn(site)
    assert saved() == before


def test_an_interrupted_run_changes_nothing(site, monkeypatch):
    learn(site)
    before, site.pages["/help/returns"] = saved(), page("Returns", "Within 60 days.")
    get = client.Site.get

    def until_parking(self, address, *others):
        if address.endswith("parking"):
            raise KeyboardInterrupt
        return get(self, address, *others)

    monkeypatch.setattr(client.Site, "get", until_parking)
    assert learn(site).code != 0
    assert saved() == before


def test_the_limits_on_pages_size_and_rate_hold(site, monkeypatch):
    site.pages["/help/returns"] = page("Returns", "x" * formats.MAX_TEXT_BYTES)
    assert "/help/returns: it is larger than 5 MB" in learn(site).output
    before, pauses = saved(), []
    site.pages["/robots.txt"] = "User-agent: *\nCrawl-delay: 500"
    monkeypatch.setattr(time, "sleep", pauses.append)
    assert "--max-pages" in learn(site, "--max-pages", "2").output
    assert [path for path, _ in site.log if "." not in path] == ["/help", "/help/"]
    assert min(pauses[2:]) > 400
    assert saved() == before


def test_a_linked_pdf_is_saved_and_another_part_of_the_site_is_left_alone(site, library_of):
    canvas = Canvas(None)
    canvas.drawString(72, 400, "Descale it monthly.")
    site.pages["/blog"] = page("Blog", "News.", "/blog/Kettle%20Manual.pdf")
    site.pages["/blog/Kettle%20Manual.pdf"] = (200, {"Content-Type": "application/pdf"}, canvas.getpdfdata())
    learn(site)
    assert "2 added, 0 changed, 0 unchanged, 0 removed" in learn(site, path="/blog").output
    assert library_of({}).search("descale", [], None, 800)[0].source.url == f"{site.url}/blog/Kettle%20Manual.pdf"


@pytest.mark.parametrize(("arguments", "cause"), [(["help.test"], "such as https://"), (["x", "no"], "no bot.toml")])
def test_a_mistake_in_the_command_is_named(site, arguments, cause):
    assert cause in threadkeep("learn", *arguments).code


def test_a_page_that_is_nested_too_deeply_is_skipped_and_the_rest_is_saved(site):
    site.pages["/help/returns"] = "<div>" * 1200 + "Within 30 days."
    assert learn(site).code == 0
    assert saved().keys() == {"help.html", "help/cars/parking.html"}
