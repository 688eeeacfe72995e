import gzip
import logging
import socket
import threading
import tracemalloc
import zlib
from ipaddress import ip_network
from types import SimpleNamespace

import httpx
import pytest

from lucille import ConfigError, Document, StageError
from lucille_testing import process, run_stages, start_stage
from lucille_testing.certificates import PrivateCA
from lucille_testing.http_fakes import FakeServer, Response
from lucille_web import addresses, client, fetch_uri
from lucille_web.fetch_uri import FetchUri
from lucille_web.retries import BadStatus


def fetch(url, fields=(), **settings):
    """The fields that the stage sets, but for the content type. An error is one of them, unless a test asks."""
    defaults = {"fail_on_error": False, "initial_expiry_ms": 0}
    stage = start_stage(FetchUri, source="url", dest="page", **defaults | settings)
    try:
        process(stage, doc := Document("d1", dict(fields), url=url))
    finally:
        stage.stop()
    return {name: value for name, value in doc.items() if name not in ("id", "run_id", "url", "page_content_type")}


def redirect(location, **headers):
    return Response(302, b"moved", {"Location": location, **headers})


def hang_up(request):
    raise ConnectionError


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(fetch_uri, "time", SimpleNamespace(sleep=(seconds := []).append))
    return seconds


@pytest.mark.parametrize(("status", "body"), [(200, b"\xff\x00"), (204, b"")])
def test_a_page_is_stored(server, status, body):
    server.answer = lambda request: Response(status, body)
    assert fetch([server.url]) == {"page": body, "url_status_code": status, "url_size": len(body)}


@pytest.mark.parametrize("status", [404, 410])
def test_a_page_that_is_gone_leaves_only_its_status(server, status):
    server.answer = lambda request: Response(status, b"<h1>Not found</h1>")
    assert fetch(server.url, {"page": b"old", "url_size": 3}, fail_on_error=True) == {"url_status_code": status}


@pytest.mark.parametrize(("status", "requests"), [(400, 1), (401, 1), (403, 1), (304, 1), (429, 4), (500, 4), (503, 4)])
def test_any_other_status_fails_the_document_by_default(server, waits, status, requests):
    server.answer = lambda request: Response(status, b"")
    history = run_stages([{"class": "FetchUri", "source": "url", "dest": "page"}], [{"id": "a", "url": server.url}])
    assert (history.indexed, len(server.requests)) == ([], requests)
    assert f"the server answered {status}" in repr(history.failed)


def test_requests_overlap_by_default(server):
    together = threading.Barrier(8, timeout=60)
    server.answer = lambda request: (together.wait(), Response(200, request.path.encode()))[1]
    docs = [{"id": str(number), "url": f"{server.url}/{number}"} for number in range(8)]
    history = run_stages([{"class": "FetchUri", "source": "url", "dest": "page"}], docs)
    assert {doc.id: doc["page"] for doc in history.indexed} == {str(n): b"/%d" % n for n in range(8)}


def test_a_second_url_is_not_passed_over(server):
    with pytest.raises(StageError, match="holds 2 URLs"):
        fetch([server.url, server.url])


def test_no_response_fails_the_document(server):
    server.answer = hang_up
    with pytest.raises(StageError, match='cannot fetch the URL in "url": RemoteProtocolError'):
        fetch(server.url, fail_on_error=True)


@pytest.mark.parametrize(("value", "expected"), [("7", [7]), ("0", [0]), ("soon", [0]), ("121", []), ("9" * 400, [])])
def test_retry_after_is_waited_for_up_to_a_limit(server, waits, value, expected):
    server.answer = lambda request: Response(429 if len(server.requests) == 1 else 200, b"", {"Retry-After": value})
    assert fetch(server.url)["url_status_code"] == (200 if expected else 429)
    assert waits == expected


def test_a_date_in_retry_after_goes_by_the_clock_of_the_server():
    headers = {"Date": "Tue, 05 Mar 2024 09:30:00 GMT", "Retry-After": "Tue, 05 Mar 2024 09:30:20 GMT"}
    assert BadStatus(httpx.Response(503, headers=headers)).retry_after == 20


def test_the_charset_of_the_header_reaches_the_next_stage(server):
    page = "<meta charset=utf-8><h1>Чай</h1>".encode("koi8-r")
    server.answer = lambda request: Response(200, page, {"Content-Type": "text/html; charset=KOI8-R"})
    scrape = {"byteArrayField": "page", "destinationFields": {"h1": {"type": "text", "selector": "h1"}}}
    stages = [{"class": "FetchUri", "source": "url", "dest": "page"}, {"class": "ApplyJSoup", **scrape}]
    assert run_stages(stages, [{"id": "a", "url": server.url}]).indexed[0]["h1"] == "Чай"


def test_credentials_do_not_follow_a_redirect_to_another_site(server):
    with FakeServer(lambda request: Response(200)) as other:
        server.answer = lambda request: redirect(other.url if request.path == "/b" else "/b")
        fetch(server.url.replace("//", "//ann:pw@"), headers={"X-Key": "k", "User-Agent": "me"})
    sent = [[r.headers[name] for name in ("X-Key", "Authorization", "User-Agent")] for r in server.requests]
    assert sent == [["k", "Basic YW5uOnB3", "me"]] * 2
    assert [other.requests[0].headers[name] for name in ("X-Key", "Authorization", "User-Agent")] == [None, None, "me"]


class TestProxy:
    """The proxy is a fake on loopback that forwards nothing, and no name server is asked."""

    @pytest.fixture(autouse=True)
    def proxy(self, monkeypatch):
        lookup = socket.getaddrinfo
        known = {"refused.test": "198.51.100.7"}

        def resolver(host, port, *args, **kwargs):
            if host == "127.0.0.1":
                return lookup(host, port, *args, **kwargs)
            if host not in known:
                raise socket.gaierror("unknown")
            return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (known[host], port))]

        monkeypatch.setattr(socket, "getaddrinfo", resolver)
        monkeypatch.setattr(addresses, "REFUSED_NETWORKS", [ip_network("198.51.100.0/24")])
        with FakeServer(lambda request: Response(200, b"proxied")) as proxy:
            monkeypatch.setenv("HTTP_PROXY", proxy.url)
            yield proxy

    def test_it_is_used_unless_no_proxy_names_the_host(self, proxy, server, monkeypatch):
        assert fetch(server.url + "/a")["page"] == b"proxied"
        assert proxy.requests[0].target == server.url + "/a"
        monkeypatch.setenv("NO_PROXY", "other.test, 127.0.0.1")
        assert fetch(server.url)["page"] == b"hello"

    def test_it_is_not_asked_for_a_refused_address_even_after_a_redirect(self, proxy, server):
        proxy.answer = lambda request: redirect("http://refused.test/")
        assert fetch(server.url, trust_proxy=True)["url_error"].startswith("RefusedAddress refused.test resolves to")
        assert len(proxy.requests) == 1

    def test_a_name_that_cannot_be_checked_needs_trust(self, proxy):
        assert "set trustProxy" in fetch("http://inside.test/")["url_error"]
        assert not proxy.requests
        assert fetch("http://inside.test/", trust_proxy=True)["page"] == b"proxied"

    def test_https_asks_it_for_a_tunnel(self, proxy, monkeypatch):
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        assert fetch("https://inside.test/")["url_error"] == "ProxyError 501 Unsupported method ('CONNECT')"


@pytest.mark.parametrize("url", [None, "", []])
def test_no_url_changes_nothing(url):
    assert fetch(url) == {}


def test_suffixes_name_the_fields(server):
    assert fetch(server.url, status_suffix="s", size_suffix="n") == {"page": b"hello", "url_s": 200, "url_n": 5}
    assert fetch("nowhere", error_suffix="e").keys() == {"url_e"}


@pytest.mark.parametrize("url", ["page.html", "file:///page.html", "http://", "{}/a b", "{}/\n"])
def test_an_invalid_url_sets_only_the_error(server, url):
    fields = fetch(url.format(server.url), max_retries=3)
    assert list(fields) == ["url_error"]
    assert fields["url_error"].startswith("InvalidURL ")
    assert not server.requests


@pytest.mark.parametrize("url", ["http://wiki.test:65616/", "http://[", "http://xn--/", "http://wiki.test:x/"])
def test_a_malformed_host_or_port_is_invalid(url):
    with pytest.raises(httpx.InvalidURL):
        client.parse_url(url)


def test_headers_are_sent_and_numbers_accepted(server):
    fetch(server.url, headers={"X-Version": 2, "user-agent": "Zoë"})
    assert server.requests[0].headers["X-Version"] == "2"
    assert server.requests[0].headers.get_all("User-Agent") == ["Zoë".encode().decode("latin-1")]


def test_a_password_is_sent_but_not_logged(server, caplog):
    with caplog.at_level(logging.INFO):
        fetch(server.url.replace("//", "//ann:hunter2@"))
    assert server.requests[0].headers["Authorization"] == "Basic YW5uOmh1bnRlcjI="
    assert server.url in caplog.text
    assert "hunter2" not in caplog.text


def test_redirects_are_followed_and_cookies_outlast_a_document(server):
    server.answer = lambda r: redirect("/in", **{"Set-Cookie": "k=v"}) if r.path == "/login" else Response(200, b"in")
    stage = start_stage(FetchUri, source="url", dest="page")
    for path in ("/login", "/later"):
        process(stage, doc := Document("d1", url=server.url + path))
        assert doc["page"] == b"in"
    stage.stop()
    assert [(r.path, r.headers["Cookie"]) for r in server.requests] == [
        ("/login", None),
        ("/in", "k=v"),
        ("/later", "k=v"),
    ]


@pytest.mark.parametrize(("location", "error"), [("/", "TooManyRedirects"), ("file:///page.html", "InvalidURL")])
def test_a_bad_redirect_is_an_error(server, location, error):
    server.answer = lambda request: redirect(location)
    assert fetch(server.url)["url_error"].startswith(error)


def test_every_hop_goes_through_the_address_check(server, monkeypatch):
    """A stand-in for the check refuses the second of the test's own two servers."""
    checked = []

    def check(host, port, allowed):
        checked.append((f"http://{host}:{port}", allowed))
        if checked[-1][0] != server.url:
            raise addresses.RefusedAddress("not this one")
        return [host]

    monkeypatch.setattr(addresses, "resolve", check)
    with FakeServer(lambda request: Response(200)) as second:
        server.answer = lambda request: redirect(second.url)
        fields = fetch(server.url, max_retries=2, allowed_addresses=["203.0.113.0/24"])
    assert fields == {"url_error": "RefusedAddress not this one"}
    assert checked == [(url, [ip_network("203.0.113.0/24")]) for url in (server.url, second.url)]
    assert not second.requests


def test_the_connection_goes_to_the_address_that_was_checked(server, monkeypatch):
    lookup = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        assert host == "127.0.0.1", "the name was looked up a second time"
        return lookup(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr(addresses, "resolve", lambda host, port, allowed: ["127.0.0.1"])
    assert fetch(server.url.replace("127.0.0.1", "wiki.test"))["page"] == b"hello"
    assert server.requests[0].headers["Host"].startswith("wiki.test:")


def test_certificates_are_verified(tmp_path, monkeypatch):
    authority = PrivateCA(tmp_path)
    with FakeServer(lambda request: Response(200, b"safe"), tls=authority.server_context()) as server:
        assert "CERTIFICATE_VERIFY_FAILED" in fetch(server.url)["url_error"]
        monkeypatch.setenv("SSL_CERT_FILE", authority.ca_file)
        assert fetch(server.url)["page"] == b"safe"


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_max_size_cuts_the_unpacked_body(server, encoding, pack):
    server.answer = lambda request: Response(200, pack(b"0123456789"), {"Content-Encoding": encoding})
    assert fetch(server.url, max_size=4) == {"page": b"0123", "url_status_code": 200, "url_size": 4}
    assert fetch(server.url, max_size=0)["page"] == b""


def test_a_body_over_the_limit_is_an_error_unless_max_size_is_set(server, monkeypatch):
    monkeypatch.setattr(fetch_uri, "MAX_RESPONSE_BYTES", 4)
    assert "over 4 bytes; set maxSize" in fetch(server.url)["url_error"]
    assert fetch(server.url, max_size=100)["page"] == b"hello"


def test_the_rest_of_a_long_body_is_not_read(server):
    body = bytes(30_000_000)
    server.answer = lambda request: Response(200, body)
    tracemalloc.start()
    try:
        assert fetch(server.url, max_size=10)["url_size"] == 10
        assert tracemalloc.get_traced_memory()[1] < len(body) / 3
    finally:
        tracemalloc.stop()


def test_a_body_packed_twice_is_not_unpacked(server):
    server.answer = lambda request: Response(
        200, gzip.compress(gzip.compress(b"x")), {"Content-Encoding": "gzip, gzip"}
    )
    assert fetch(server.url)["url_error"].startswith("UnreadableBody")


def test_a_body_has_a_deadline(server, monkeypatch):
    monkeypatch.setattr(client, "MAX_BODY_SECONDS", -1)
    assert "still arriving" in fetch(server.url)["url_error"]


@pytest.mark.parametrize("entry", [503, "50x", "5XX"])
def test_a_listed_status_is_retried_with_doubling_waits(server, waits, entry):
    server.answer = lambda request: Response(503 if len(server.requests) < 5 else 200, b"")
    fields = fetch(server.url, max_retries=9, initial_expiry_ms=50, max_expiry_ms=300, status_code_retry_list=[entry])
    assert fields["url_status_code"] == 200
    assert waits == [0.05, 0.1, 0.2, 0.3]


@pytest.mark.parametrize("retries", [0, 2])
def test_a_listed_status_on_the_last_attempt_is_an_error(server, waits, retries):
    server.answer = lambda request: Response(429)
    fields = fetch(server.url, max_retries=retries, status_code_retry_list=["429"])
    assert list(fields) == ["url_status_code", "url_error"]
    assert len(server.requests) == retries + 1


def test_an_unusable_status_entry_is_ignored_with_a_warning(server, caplog):
    server.answer = lambda request: Response(503, b"")
    assert fetch(server.url, status_code_retry_list=["5x3"])["url_status_code"] == 503
    assert '"5x3" is ignored' in caplog.text


def test_a_hang_up_is_retried(server, waits):
    server.answer = hang_up
    assert list(fetch(server.url, max_retries=2)) == ["url_error"]
    assert len(server.requests) == 3


def test_an_error_in_the_body_is_not_retried(server, waits):
    server.answer = lambda request: Response(200, b"not gzip", {"Content-Encoding": "gzip"})
    assert fetch(server.url, max_retries=2)["url_error"].startswith("DecodingError")
    assert len(server.requests) == 1


def test_a_silent_server_meets_the_socket_timeout(server):
    done = threading.Event()
    server.answer = lambda request: done.wait(60) and Response(200)
    assert fetch(server.url, socket_timeout=50)["url_error"].startswith("ReadTimeout")
    done.set()


def test_timeouts_reach_the_client():
    stage = FetchUri(source="u", dest="p", connection_request_timeout=1000, connect_timeout=2500, socket_timeout=0)
    with stage.create_client() as http:
        assert (http.timeout.pool, http.timeout.connect, http.timeout.read) == (1, 2.5, None)


@pytest.mark.parametrize(
    "settings",
    [
        *({"statusCodeRetryList": [entry]} for entry in (200, "20x", "2XX")),
        {"headers": {"X-Key": "hunter2\r\nHost: other"}},
        {"headers": {"X Key": "hunter2"}},
        {"allowedAddresses": ["wiki.test"]},
    ],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ConfigError, match=next(iter(settings))) as refusal:
        FetchUri.from_config({"source": "url", "dest": "page", **settings})
    assert "hunter2" not in str(refusal.value)
