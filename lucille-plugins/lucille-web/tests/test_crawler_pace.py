"""Politeness. The clock is the test's own, or only the order of events is checked."""

import threading
from functools import partialmethod
from types import SimpleNamespace

import pytest

from lucille import RunStopped
from lucille_testing.http_fakes import Response
from lucille_web.crawler import hosts, pace
from lucille_web.crawler.pace import Pace
from lucille_web.retries import Retries


def call_without_sleeping(retries, call, request, sleep):
    return call(retries, request, lambda seconds: None)


@pytest.fixture
def clock(monkeypatch):
    """Time passes only while the crawler waits for a host's turn. The waits between retries take none."""
    clock = SimpleNamespace(now=0.0)

    class Condition(threading.Condition):
        def wait(self, timeout=None):
            if timeout is None:
                return super().wait()
            clock.now += timeout
            return False

    monkeypatch.setattr(pace, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(pace, "threading", SimpleNamespace(Condition=Condition))
    monkeypatch.setattr(Retries, "call", partialmethod(call_without_sleeping, Retries.call))
    return clock


def test_crawl_delay_spaces_the_requests(site, crawl, clock):
    times = []
    site.file("/robots.txt", b"User-agent: *\nCrawl-delay: 10")
    site.page("/", *"abc")
    site.pages["*"] = lambda request: times.append(clock.now) or Response(404)
    crawl(findSitemaps=False)
    assert times == [20, 30, 40]


def test_retry_after_holds_back_every_request_to_the_host(site, crawl, clock):
    times = []
    site.page("/", "a", "b")
    site.pages["/a"] = Response(429, b"", {"Retry-After": "40"})
    site.pages["/b"] = lambda request: times.append(clock.now) or Response(404)
    crawl(concurrency=1, maxRetries=1)
    assert (site.asked, times) == (["/", "/a", "/a", "/b"], [80])


def test_a_host_that_asks_for_too_long_a_wait_is_left_alone(site, crawl):
    site.page("/", "a", "b")
    site.pages["/a"] = Response(503, b"", {"Retry-After": "3600"})
    crawl(concurrency=1, maxRetries=2)
    assert site.asked == ["/", "/a"]
    assert "longer than maxWait" in crawl.failed["/b"]


def test_a_host_that_stops_answering_is_given_up(site, crawl, clock):
    def hang_up(request):
        raise ConnectionError

    site.page("/", *range(60))
    site.pages["*"] = hang_up
    crawl(concurrency=1, maxRetries=1, findSitemaps=False, obeyRobots=False)
    assert len(crawl.failed) == 60
    assert len(site.asked) == 1 + hosts.FAILURES_BEFORE_NO_RETRIES + hosts.UNANSWERED_BEFORE_GIVING_UP


def test_requests_overlap_up_to_the_concurrency(site, crawl, monkeypatch):
    monkeypatch.setattr(pace, "_NEVER_SLOW_SECONDS", 60)
    together, running, counts = threading.Barrier(4, timeout=60), set(), []

    def answer(request):
        running.add(request.target)
        counts.append(len(running))
        together.wait()
        running.remove(request.target)
        return Response(404)

    site.page("/", *range(12))
    site.pages |= {f"/{number}": answer for number in range(12)}
    crawl()
    assert (max(counts), len(counts), crawl.failed) == (4, 12, {})


def test_a_pause_ends_with_the_run():
    def stopped():
        raise RunStopped

    (host := Pace(1, delay=0)).back_off(3600)
    with pytest.raises(RunStopped), host.turn(stopped):
        pass


def test_fewer_requests_overlap_while_a_host_is_slow():
    host, limits = Pace(8, delay=0), []
    for seconds, count in ((0.1, 10), (2, 5), (0.1, 50)):
        for _ in range(count):
            host.note_answer(seconds)
        limits.append(host.limit)
    assert limits == [8, 1, 8]
