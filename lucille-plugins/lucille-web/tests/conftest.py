import hashlib

import pytest

from lucille_testing import run_connector
from lucille_testing.http_fakes import FakeServer, Response


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def server():
    with FakeServer(lambda request: Response(200, b"hello")) as fake:
        yield fake


class Site(FakeServer):
    """A website with ETags. `pages` has a Response, or a function that gives one, for each path with its query."""

    def __init__(self):
        super().__init__(self._answer)
        self.pages = {}
        self.downloads = []

    def page(self, path, *links, text=None, head="", headers=()):
        anchors = "".join(f'<a href="{link}">link</a>' for link in links)
        html = f"<html><head>{head}</head><body><p>{text or f'About {path}'}</p>{anchors}</body></html>"
        self.file(path, html.encode(), "text/html", headers)

    def file(self, path, content, content_type="text/plain", headers=()):
        etag = f'"{hashlib.sha256(content).hexdigest()[:8]}"'
        self.pages[path] = Response(200, content, {"Content-Type": content_type, "ETag": etag, **dict(headers)})

    def redirect(self, path, location, status=301):
        self.pages[path] = Response(status, b"", {"Location": location})

    @property
    def asked(self):
        """The paths of the requests, but for robots.txt and sitemaps."""
        return [r.target for r in self.requests if r.target != "/robots.txt" and "sitemap" not in r.target]

    def _answer(self, request):
        response = self.pages.get(request.target) or self.pages.get("*") or Response(404, b"no")
        if callable(response):
            response = response(request)
        if response.status == 200:
            if request.headers.get("If-None-Match", "none") == response.headers.get("ETag"):
                return Response(304, b"", response.headers)
            self.downloads.append(request.target)
        return response


@pytest.fixture
def site():
    with Site() as fake:
        yield fake


@pytest.fixture
def other_site():
    with Site() as fake:
        yield fake


class Crawler:
    """Crawls a site under sync, and follows what an index would then hold."""

    def __init__(self, site, state):
        self._site, self._state, self._index = site, state, set()

    def __call__(self, *seeds, **settings):
        self._site.requests.clear()
        self._site.downloads.clear()
        urls = [self._site.url + seed for seed in seeds or ["/"]]
        block = {"name": "site", "class": "WebCrawler", "urls": urls, "maxRetries": 0, "sync": {"maxDeleteShare": 1}}
        self.history = run_connector(block | settings, self._state)
        [self.result] = self.history.result.connectors
        self._index = (self._index | {doc.id for doc in self.history.indexed}) - set(self.history.deleted)
        return sorted(map(self._path, self._index))

    @property
    def failed(self):
        return {self._path(failure.id): failure.reason for failure in self.history.failed}

    def _path(self, url):
        return url.removeprefix(self._site.url)


@pytest.fixture
def crawl(site, tmp_path):
    return Crawler(site, tmp_path / "state")
