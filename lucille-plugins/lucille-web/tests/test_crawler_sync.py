"""What a second crawl downloads, deletes and keeps."""

import pytest

from lucille_testing.http_fakes import Response

EVERYTHING = ["/", "/hub", "/leaf", "/other"]


def hang_up(request):
    raise ConnectionError


@pytest.fixture
def crawled(site, crawl):
    site.page("/", "hub", "other")
    site.page("/hub", "leaf")
    site.page("/leaf")
    site.page("/other")
    assert crawl() == EVERYTHING


def test_no_unchanged_page_is_downloaded_yet_its_links_are_followed(site, crawl):
    site.page("/", "hub", "copy", "print")
    site.page("/hub", "leaf", head='<meta name="robots" content="noindex">')
    site.pages["/copy"] = site.pages["/"]
    site.page("/print", head='<link rel="canonical" href="/leaf">')
    site.page("/leaf")
    assert crawl() == crawl() == ["/", "/leaf"]
    assert (site.downloads, crawl.result.unchanged) == ([], 2)
    site.page("/leaf", text="Edited")
    crawl()
    assert (site.downloads, crawl.result.published) == (["/leaf"], 1)


def test_a_date_is_relied_on_only_once_its_second_is_over(site, crawl):
    def dated(date):
        headers = {"Content-Type": "text/plain", "Last-Modified": date}
        return lambda r: Response(*(304, b"") if r.headers["If-Modified-Since"] else (200, date.encode()), headers)

    site.page("/", "old", "new")
    site.pages |= {"/old": dated("Tue, 05 Mar 2024 09:30:00 GMT"), "/new": dated("Fri, 01 Jan 2999 00:00:00 GMT")}
    assert crawl() == crawl() == ["/", "/new", "/old"]
    assert (site.downloads, crawl.result.published) == (["/new"], 0)


@pytest.mark.parametrize("while_another_fails", [False, True])
@pytest.mark.parametrize("change", ["404", "410", "noindex", "header", "moved", "disallowed"])
def test_a_page_that_is_gone_is_deleted(site, crawl, crawled, change, while_another_fails):
    match change:
        case "noindex":
            site.page("/leaf", head='<meta name="robots" content="noindex">')
        case "header":
            site.page("/leaf", headers={"X-Robots-Tag": "noindex"})
        case "moved":
            site.redirect("/leaf", "/hub")
        case "disallowed":
            site.file("/robots.txt", b"User-agent: *\nDisallow: /leaf")
        case status:
            site.pages["/leaf"] = Response(int(status))
    if while_another_fails:
        site.pages["/other"] = Response(500)
    assert crawl() == ["/", "/hub", "/other"]


def test_pages_that_nothing_links_to_are_deleted(site, crawl, crawled):
    site.page("/", "other")
    assert crawl() == ["/", "/other"]


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        *[("/hub", Response(status)) for status in (202, 401, 403, 429, 500, 503)],
        ("/hub", hang_up),
        ("/hub", Response(302, b"", {"Location": "/login?next=/hub"})),
        ("/hub", Response(302, b"", {"Location": "http://accounts.invalid/"})),
        ("/", Response(503)),
        ("/robots.txt", Response(503)),
        ("/robots.txt", hang_up),
    ],
)
def test_a_failure_is_counted_and_deletes_nothing(site, crawl, crawled, path, answer):
    before = dict(site.pages)
    site.pages[path] = answer
    assert crawl() == EVERYTHING
    assert list(crawl.failed) == ["/" if path == "/robots.txt" else path]
    site.pages = before
    assert crawl() == EVERYTHING
    assert (crawl.result.status, site.downloads) == ("success", [])


def test_a_page_whose_link_has_moved_to_a_failing_page_stays(site, crawl, crawled):
    site.page("/hub", "new")
    site.pages["/new"] = Response(503)
    assert crawl() == EVERYTHING
    assert f"unlinked, as {site.url}/new failed" in crawl.result.warnings[0]


def test_an_edit_behind_a_failing_page_is_still_seen(site, crawl, crawled):
    site.pages["/hub"] = Response(503)
    site.page("/leaf", text="Edited")
    crawl()
    assert [doc.id for doc in crawl.history.indexed] == [f"{site.url}/leaf"]


def test_a_page_that_redirects_to_a_failing_one_stays(site, crawl, crawled):
    site.redirect("/leaf", "/new")
    site.pages["/new"] = Response(503)
    assert crawl() == EVERYTHING


def test_a_failing_file_does_not_hold_back_deletions(site, crawl):
    site.page("/", "file", "a")
    site.page("/a")
    site.file("/file", b"text")
    crawl()
    site.page("/", "file")
    site.pages["/file"] = Response(500)
    assert crawl() == ["/", "/file"]


def test_a_403_means_no_robots_txt_only_if_there_was_none(site, crawl):
    site.page("/")
    site.pages["*"] = Response(403)
    assert (crawl(), crawl.failed) == (["/"], {})
    site.file("/robots.txt", b"User-agent: *\nDisallow: /private")
    crawl()
    del site.pages["/robots.txt"]
    assert crawl() == crawl() == ["/"]
    assert "robots.txt any more" in crawl.failed["/"]


@pytest.mark.parametrize(
    "answer", [Response(503), Response(403), Response(200, b"<urlset><url>"), Response(200, b"<html>Sign in")]
)
def test_the_pages_of_an_unreadable_sitemap_stay(site, crawl, answer):
    site.page("/")
    site.page("/listed")
    site.file("/sitemap.xml", f"{site.url}/listed".encode())
    crawl()
    site.pages["/sitemap.xml"] = answer
    assert crawl() == crawl() == ["/", "/listed"]
    assert list(crawl.failed) == ["/sitemap.xml"]
    assert (crawl(excludes=["sitemap"]), crawl.failed) == (["/"], {})


@pytest.mark.parametrize("limit", [{"maxDepth": 1}, {"maxPages": 2}])
def test_a_crawl_that_a_limit_cut_short_deletes_no_unlinked_page(site, crawl, crawled, limit):
    site.page("/", "hub")
    assert crawl(**limit) == EVERYTHING


def test_a_copy_takes_the_place_of_its_original_only_when_that_is_gone(site, crawl):
    site.page("/", "a", "b")
    site.page("/a")
    site.pages["/b"] = site.pages["/a"]
    assert crawl() == ["/", "/a"]
    site.pages["/a"] = Response(503)
    assert crawl() == ["/", "/a"]
    del site.pages["/a"]
    assert crawl() == ["/", "/b"]


def test_a_site_that_has_vanished_meets_the_guard(site, crawl, crawled):
    site.pages.clear()
    assert crawl(sync={}) == EVERYTHING
    assert "--allow-deletes" in crawl.result.error


def test_a_new_prefix_gives_every_page_its_new_id(site, crawl, crawled):
    assert crawl(docIdPrefix="w-") == [f"w-{site.url}{path}" for path in EVERYTHING]
