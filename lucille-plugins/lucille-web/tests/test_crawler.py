"""What one crawl finds, and what it leaves alone."""

import gzip
import hashlib

import pytest

from lucille import ConfigError
from lucille_testing.contracts import ConnectorContract
from lucille_testing.http_fakes import Response
from lucille_web import addresses
from lucille_web.crawler.connector import WebCrawler
from lucille_web.crawler.urls import Normalizer


def sitemap(*urls, kind="url"):
    root = "urlset" if kind == "url" else "sitemapindex"
    entries = "".join(f"<{kind}><loc> {url} </loc></{kind}>" for url in urls)
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'.encode()


def canonical(url):
    return f'<link rel="canonical" href="{url}">'


class TestContract(ConnectorContract):
    @pytest.fixture
    def connector(self, site):
        site.page("/", "a")
        site.page("/a")
        return WebCrawler(urls=[site.url])

    @pytest.fixture
    def expected_ids(self, site):
        return [f"{site.url}/", f"{site.url}/a"]


@pytest.mark.parametrize(
    ("link", "url"),
    [
        (" ../a b.html#top\n", "http://site.test/a%20b.html"),
        ("HTTP://ann:pw@SITE.test:80", "http://site.test/"),
        ("%7euser/%2e%2E/caf%c3%a9?", "http://site.test/docs/caf%C3%A9"),
        ("café", "http://site.test/docs/caf%C3%A9"),
        ("a;jsessionid=1?UTM_source=x&id=2&gclid=3&sort=up", "http://site.test/docs/a?id=2"),
        ("sub\\page", "http://site.test/docs/sub/page"),
        ("//bücher.test/a%2fb", "http://xn--bcher-kva.test/a%2Fb"),
        *[(link, None) for link in ("mailto:a@site.test", "javascript:go()", "http://[", "file:///a", "//a.test:x/")],
    ],
)
def test_each_url_has_one_spelling(link, url):
    assert Normalizer(["sort"]).normalize(link, "http://site.test/docs/page") == url


def test_pages_and_files_are_published_with_their_type(site, crawl):
    site.page("/", "a.pdf", "b.docx", "c.png", "d.zip", "e.css")
    site.file("/a.pdf", b"%PDF", "application/pdf")
    site.file("/b.docx", b"PK", "application/octet-stream")
    for name, content_type in {"c.png": "image/png", "d.zip": "application/octet-stream", "e.css": "text/css"}.items():
        site.file(f"/{name}", name.encode(), content_type)
    assert crawl() == ["/", "/a.pdf", "/b.docx"]
    doc = crawl.history.published[1]
    assert (doc["url"], doc["file_content"], doc["content_type"]) == (f"{site.url}/a.pdf", b"%PDF", "application/pdf")
    assert crawl.result.counters["files of other types"] == 3
    assert crawl(contentTypes=["image/*"]) == ["/c.png"]


def test_links_are_read_as_a_browser_reads_them(site, crawl):
    html = '<base href="/in/"><a href="чай">a</a><iframe src="frame"></iframe><!-- <a href="no"> --><area href=area>'
    site.file("/", html.encode("koi8-r"), "text/html; charset=koi8-r")
    for path in (paths := ["/in/%D1%87%D0%B0%D0%B9", "/in/area", "/in/frame"]):
        site.page(path)
    assert crawl() == ["/", *paths]


@pytest.mark.parametrize("seed", ["/docs/", "/docs", "/docs/index.html"])
def test_it_stays_below_the_folder_of_its_seed_also_through_redirects(site, other_site, crawl, seed):
    for path in ("/docs/", "/docs/index.html"):
        site.page(path, "a", "../blog/", "/docs-old/", "%2e%2e/blog/", "out", "up", other_site.url, text="Start")
    site.page("/docs/a")
    site.page("*")
    site.redirect("/docs", "/docs/")
    site.redirect("/docs/out", other_site.url)
    site.redirect("/docs/up", "/blog/", 302)
    assert crawl(seed)[:2] in (["/docs/", "/docs/a"], ["/docs/a", "/docs/index.html"])
    assert {path for path in site.asked if not path.startswith("/docs/")} <= {"/docs"}
    assert (other_site.requests, crawl.failed) == ([], {})
    assert crawl.result.counters["links outside the crawl"] == 3


def test_a_seed_that_redirects_elsewhere_says_what_to_do(site, other_site, crawl):
    site.redirect("/", other_site.url)
    assert crawl() == []
    assert f"redirects to {other_site.url}/, outside the crawl" in crawl.failed["/"]


def test_includes_and_excludes_are_searched_in_the_url(site, crawl):
    site.page("/", "guide/a", "guide/a?print=1", "api/b", "moved-guide/")
    site.page("*")
    site.redirect("/moved-guide/", "/api/c")
    assert crawl(includes=["guide/"], excludes=[r"\?print"]) == ["/", "/guide/a"]
    assert sorted(site.asked) == ["/", "/guide/a", "/moved-guide/"]


def test_credentials_go_only_to_their_site(site, other_site, crawl):
    site.page("/", "away", f"{other_site.url}/a")
    site.redirect("/away", f"{other_site.url}/b")
    site.redirect("/robots.txt", f"{other_site.url}/robots.txt")
    other_site.page("/a")
    urls = [site.url.replace("//", "//ann:pw@")]
    index = crawl(urls=urls, credentials=[{"headers": {"X-Key": "k"}}], allowedPrefixes=[other_site.url])
    assert index == ["/", f"{other_site.url}/a"]
    assert {(r.headers["Authorization"], r.headers["X-Key"]) for r in site.requests} == {("Basic YW5uOnB3", "k")}
    assert {(r.headers["Authorization"], r.headers["X-Key"]) for r in other_site.requests} == {(None, None)}
    assert all(r.headers["User-Agent"].startswith("Lucille/") for r in site.requests + other_site.requests)


def test_the_address_check_applies(site, other_site, crawl, monkeypatch):
    def check(host, port, allowed):
        if f"http://{host}:{port}" != site.url:
            raise addresses.RefusedAddress("not this one")
        return [host]

    monkeypatch.setattr(addresses, "resolve", check)
    site.page("/", other_site.url)
    crawl(allowedPrefixes=[other_site.url])
    assert "not this one" in crawl.failed[f"{other_site.url}/"]
    assert not other_site.requests


def test_sitemaps_of_every_form_are_read(site, other_site, crawl):
    site.page("/")
    for name in "abcd":
        site.page(f"/{name}")
    site.file("/robots.txt", f"Sitemap: {site.url}/maps.xml\nSitemap: {other_site.url}/sitemap.xml".encode())
    nested = [f"{site.url}/{name}" for name in ("one.xml.gz", "two.txt", "maps.xml")]
    site.file("/maps.xml", sitemap(*nested, kind="sitemap"))
    site.file("/one.xml.gz", gzip.compress(sitemap(f"{site.url}/a", f"{other_site.url}/x")))
    site.file("/two.txt", f"\ufeff{site.url}/b\r\n\r\n".encode())
    site.file("/sitemap.xml", sitemap(f"{site.url}/c"))
    assert crawl() == ["/", "/a", "/b", "/c"]
    assert (crawl.failed, other_site.requests) == ({}, [])
    assert crawl("/sitemap.xml") == ["/c"]
    assert crawl(findSitemaps=False) == ["/"]


def test_robots_txt_is_obeyed(site, crawl):
    rules = "User-agent: *\nDisallow: /\n\nUser-agent: lucille\nDisallow: /*.pdf$\nDisallow: /in/\nAllow: /in/open"
    site.file("/robots.txt", rules.encode())
    site.page("/", "a.pdf", "in/closed", "in/open", "via")
    site.redirect("/via", "/in/other")
    site.page("*")
    assert crawl() == ["/", "/in/open"]
    assert sorted(site.asked) == ["/", "/in/open", "/via"]
    assert crawl.result.counters["URLs that robots.txt disallows"] == 3


def test_noindex_and_nofollow_are_obeyed(site, crawl):
    site.page("/", "meta", "header", "stop", "for-others", "file", 'never" rel="external nofollow')
    site.page("/meta", "behind", head='<META NAME="Robots" CONTENT="NOINDEX,follow">')
    site.page("/header", "never", headers={"X-Robots-Tag": "lucille: none"})
    site.page("/stop", "never", head='<meta name="lucille" content="nofollow">')
    site.page("/for-others", headers={"X-Robots-Tag": "max-image-preview: none, otherbot: nofollow, noindex"})
    site.file("/file", b"text", headers={"X-Robots-Tag": "noarchive, noindex"})
    site.page("/behind")
    assert crawl() == ["/", "/behind", "/for-others", "/stop"]
    assert "/never" not in site.asked


def test_one_page_is_one_document(site, crawl):
    variants = ["a#top", "a?utm_source=x", "old", "print", "copy", "refresh", "index.html", "q?x=1&y=2", "q?y=2&x=1"]
    site.page("/", "print", *variants)
    for path in ("/a", "/index.html", "/q?x=1&y=2", "/q?y=2&x=1"):
        site.page(path)
    site.pages["/copy"] = site.pages["/a"]
    site.page("/print", head=canonical("/a"))
    site.page("/refresh", head='<meta http-equiv="refresh" content="0; URL=\'a\'">')
    site.redirect("/old", "/a")
    assert crawl() == ["/", "/a", "/q?x=1&y=2"]
    assert len(site.asked) == len(set(site.asked))
    assert crawl.result.counters["duplicate pages"] == 5


def test_a_canonical_link_that_leads_nowhere_loses_no_page(site, other_site, crawl):
    site.page("/", "dead", "away", "one", "two", "back")
    targets = {"/dead": "/nothing", "/away": other_site.url, "/one": "/two", "/two": "/one", "/back": "/back/"}
    for path, target in targets.items():
        site.page(path, head=canonical(target))
    site.redirect("/back/", "/back")
    assert crawl() == ["/", "/away", "/back", "/dead", "/one"]
    assert crawl.failed == {}


def test_redirect_loops_fail_but_a_cookie_check_passes(site, crawl):
    site.page("/", "ping", "gate")
    site.redirect("/ping", "/pong")
    site.redirect("/pong", "/ping")
    check = Response(302, b"", {"Location": "/gate", "Set-Cookie": "seen=1"})
    site.pages["/gate"] = lambda request: Response(200, b"<p>In", {}) if request.headers["Cookie"] else check
    assert crawl() == ["/", "/gate"]
    assert "loop" in crawl.failed["/ping"]


@pytest.mark.parametrize(
    ("links", "settings", "limit", "pages"),
    [
        (lambda n: [f"/{n}"], {}, "maxDepth (50)", 51),
        (lambda n: [f"/{n}a", f"/{n}b"], {"maxPages": 20}, "maxPages (20)", 20),
        (lambda n: [f"/?month={n}", f"/?day={n}"], {"maxQueryVariants": 9}, "maxQueryVariants (9)", 10),
        (lambda n: ["more/"], {}, "4 equal folder names", 5),
        (lambda n: [f"{n * 90}/"], {}, "2,000 characters", 3),
    ],
)
def test_endless_sites_end_at_a_limit_that_is_reported(site, crawl, links, settings, limit, pages):
    def endless(request):
        name = hashlib.sha256(request.target.encode()).hexdigest()[:8]
        html = name + "".join(f'<a href="{link}">next</a>' for link in links(name))
        return Response(200, html.encode(), {"Content-Type": "text/html"})

    site.pages["*"] = endless
    assert len(crawl(**settings)) == pages
    assert limit in crawl.result.warnings[0]


def test_a_site_that_gives_one_page_for_every_path_is_soon_left(site, crawl):
    site.page("*", *(f"{name}/" for name in "abcde"))
    assert crawl() == ["/"]
    assert len(site.asked) < 120
    assert any("20 copies of one page" in warning for warning in crawl.result.warnings)


def test_a_dead_link_is_listed_with_its_page_and_fails_nothing(site, crawl):
    site.page("/", "a")
    site.page("/a", "missing")
    assert crawl() == ["/", "/a"]
    assert (crawl.result.status, crawl.result.counters["dead links"]) == ("success", 1)
    assert crawl.result.warnings == [f"Dead link (404): {site.url}/missing, in {site.url}/a"]


def test_a_mistyped_seed_fails_the_run(site, crawl):
    crawl("/nothing/")
    assert "no page was found" in crawl.result.error


def test_pages_that_need_javascript_are_counted_as_empty(site, crawl):
    site.page("/", "app", "blank")
    shell = b"<title>App</title><script>go()</script><noscript><p>Turn it on</p></noscript><div id=root> </div>"
    site.file("/app", shell + b"<nav><a href='/'>Home</a></nav><footer>Imprint</footer>", "text/html")
    site.file("/blank", b"", "text/html")
    assert crawl() == ["/"]
    assert crawl.result.counters["empty pages"] == 2


def test_a_page_past_a_limit_fails_alone(site, crawl):
    site.page("/", "large", "deep", "fine")
    site.file("/large", bytes(100_001))
    site.file("/deep", b"<div>" * 10_000 + b"<a href=behind>a</a>", "text/html")
    site.page("/fine")
    assert crawl(maxSize=100_000) == ["/", "/fine"]
    assert "Raise maxSize" in crawl.failed["/large"]
    assert "cannot be read to the end" in crawl.failed["/deep"]


@pytest.mark.parametrize(
    "settings",
    [
        {"urls": ["site.test/docs"]},
        {"urls": []},
        {"excludes": ["("]},
        {"credentials": [{"username": "ann"}]},
        {"credentials": [{"headers": {"X-Key": "hunter2\r\nHost: other"}}]},
        {"credentials": [{"headers": {"X-Key": "hunter2"}}], "urls": ["http://a.test/", "http://b.test/"]},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))) as refusal:
        WebCrawler.from_config({"urls": ["http://a.test/"], **settings})
    assert "hunter2" not in str(refusal.value)


def test_a_download_of_no_stated_type_is_known_by_its_file_name(site, crawl):
    site.page("/", "get?id=1", "get?id=2")
    for number, name in enumerate(['filename="Rules.PDF"', "filename=setup.exe"], start=1):
        headers = {"Content-Disposition": f"attachment; {name}"}
        site.file(f"/get?id={number}", name.encode(), "application/octet-stream", headers)
    assert crawl() == ["/", "/get?id=1"]
    assert crawl.history.indexed[-1]["content_type"] == "application/pdf"
