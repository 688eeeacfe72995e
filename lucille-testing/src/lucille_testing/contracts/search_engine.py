"""What an indexer that speaks HTTP must do in whole runs, with faults between it and the real server."""

import json
import math
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import pytest

import lucille
from lucille import Indexer, IndexerError, RunResult
from lucille_testing import attach_context
from lucille_testing.certificates import PrivateCA
from lucille_testing.contracts.server_indexer import ServerIndexerContract
from lucille_testing.http_fakes import FaultProxy, Request, Response
from lucille_testing.servers import Server

IDS = [f"d{number:02}" for number in range(16)]


def refuse_each_request_once() -> Callable[[Request], Response | None]:
    """A proxy's fault that answers 503 to the first request with each method and path."""
    seen: set[tuple[str, str]] = set()

    def fault(request: Request) -> Response | None:
        is_first = (request.method, request.path) not in seen
        seen.add((request.method, request.path))
        return Response(503) if is_first else None

    return fault


class SearchEngineContract(ServerIndexerContract):
    """Adds tests of faults, refusals and TLS. A subclass also gives `written_ids` and the two attributes below.

    The indexer has the settings `apiKey`, `caFile`, `clientCert`, `clientKey`, `acceptInvalidCert` and `timeout`.
    """

    api_key_scheme: ClassVar[str]
    """The word before the key in the Authorization header."""
    refusal_reason: ClassVar[str]
    """Some words of the server's reason for refusing `refused_fields`."""

    def written_ids(self, request: Request) -> list[str]:
        """The ids that a request writes, if any."""
        raise NotImplementedError

    @pytest.fixture
    def proxy(self, server: Server, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[FaultProxy]:
        monkeypatch.chdir(tmp_path)  # A run keeps its dead letters there.
        with FaultProxy(server.url) as proxy:
            yield proxy

    def ingest(
        self,
        indexer: Indexer,
        url: str,
        documents: Iterable[Mapping[str, Any]] | None = None,
        indexing: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> RunResult:
        """A whole run of the documents, or of one for each of IDS, with short waits between retries."""
        return lucille.ingest(
            [{"id": doc_id} for doc_id in IDS] if documents is None else documents,
            indexer=type(indexer).from_config({**self.block(indexer, url), **settings}),
            config={"indexer": {"retryWaitDurationMs": 5, "maxRetries": 5, **(indexing or {})}},
        )

    def rebuild(self, indexer: Indexer, url: str, documents: Iterable[Mapping[str, Any]]) -> int:
        """The exit code of `lucille run --rebuild` with these documents, in the current folder."""
        Path("in.jsonl").write_text("".join(json.dumps(each) + "\n" for each in documents))
        config = {
            "connectors": [{"name": "in", "class": "JSONConnector", "jsonPath": "in.jsonl", "pipeline": "main"}],
            "pipelines": [{"name": "main", "stages": []}],
            "indexer": {"class": f"{type(indexer).__module__}.{type(indexer).__name__}", "retryWaitDurationMs": 1},
            str(indexer.config_key): self.block(indexer, url),
        }
        Path("rebuild.conf").write_text(json.dumps(config))
        return subprocess.call([Path(sys.executable).with_name("lucille"), "run", "rebuild.conf", "--rebuild"])

    def ids_in(self, indexer: Indexer) -> list[str]:
        return sorted(doc["id"] for doc in self.read_back(indexer))

    @pytest.mark.parametrize("status", [429, 502, 503, 504, None])
    def test_a_passing_fault_is_retried(self, indexer: Indexer, proxy: FaultProxy, status: int | None) -> None:
        def fault(request: Request) -> Response | None:
            if not self.written_ids(request) or len(list(filter(self.written_ids, proxy.requests))) > 2:
                return None
            if status is None:
                proxy.forward(request)
                raise ConnectionError  # The write happened, but its answer is lost.
            return Response(status, b"<html>Later</html>", {"Content-Type": "text/html"})

        proxy.fault = fault
        assert self.ingest(indexer, proxy.url).status == "success"
        assert self.ids_in(indexer) == IDS

    def test_413_halves_the_batch_until_the_oversized_document_fails(self, indexer: Indexer, proxy: FaultProxy) -> None:
        proxy.fault = lambda request: Response(413) if len(request.body) > 5000 else None
        documents = [{"id": doc_id, "title": "x " * (5000 if doc_id == "d05" else 1)} for doc_id in IDS]
        [failure] = self.ingest(indexer, proxy.url, documents).failures
        assert (failure.id, "413" in failure.reason) == ("d05", True)
        assert self.ids_in(indexer) == [doc_id for doc_id in IDS if doc_id != "d05"]
        assert len(list(filter(self.written_ids, proxy.requests))) <= 9

    @pytest.mark.parametrize("status", [429, 504])
    def test_a_request_that_overloads_the_server_is_halved(
        self, indexer: Indexer, proxy: FaultProxy, status: int
    ) -> None:
        proxy.fault = lambda request: Response(status) if len(request.body) > 5000 else None
        documents = [{"id": doc_id, "title": "x " * (5000 if doc_id == "d05" else 500)} for doc_id in IDS]
        [failure] = self.ingest(indexer, proxy.url, documents).failures
        assert (failure.id, str(status) in failure.reason) == ("d05", True)
        assert self.ids_in(indexer) == [doc_id for doc_id in IDS if doc_id != "d05"]

    @pytest.mark.parametrize("status", [403, 429])
    def test_a_server_that_takes_no_write_ends_the_run_with_all_pending(
        self, indexer: Indexer, proxy: FaultProxy, status: int
    ) -> None:
        proxy.fault = lambda request: Response(status) if self.written_ids(request) else None
        result = self.ingest(indexer, proxy.url)
        assert (result.exit_code, result.failed, result.connectors[0].pending) == (1, 0, len(IDS))

    def test_every_kind_of_request_is_retried(self, indexer: Indexer, proxy: FaultProxy) -> None:
        proxy.fault = refuse_each_request_once()
        assert self.ingest(indexer, proxy.url, indexing={"maxRetries": 20}).status == "success"
        assert self.ids_in(indexer) == IDS

    def test_an_outage_is_never_taken_for_a_missing_index(self, indexer: Indexer, proxy: FaultProxy) -> None:
        behind_proxy = attach_context(type(indexer).from_config(self.block(indexer, proxy.url)))
        index = behind_proxy.default_index() or ""
        calls: dict[str, Callable[[], object]] = {
            "identity": behind_proxy.identity,
            "count": lambda: behind_proxy.count(index),
            "list_ids": lambda: list(behind_proxy.list_ids(index)),
            "read_mark": lambda: behind_proxy.read_mark("key"),
        }
        proxy.fault = lambda request: Response(429)
        behind_proxy.start()
        for name, call in calls.items():
            if getattr(type(indexer), name) is not getattr(Indexer, name):
                with pytest.raises(IndexerError) as raised:
                    call()
                assert (name, raised.value.status) == (name, 429)
        behind_proxy.stop()

    def test_a_missing_index_counts_and_lists_nothing(self, started: Indexer) -> None:
        if type(started).count is not Indexer.count:
            assert started.count("absent") == 0
        if type(started).list_ids is not Indexer.list_ids:
            assert list(started.list_ids("absent")) == []

    def test_a_mapping_error_fails_one_document_with_the_reason(self, indexer: Indexer, proxy: FaultProxy) -> None:
        documents = [{"id": doc_id, **(self.refused_fields or {} if doc_id == "d05" else {})} for doc_id in IDS]
        result = self.ingest(indexer, proxy.url, documents)
        assert (result.exit_code, [failure.id for failure in result.failures]) == (3, ["d05"])
        assert self.refusal_reason in result.failures[0].reason
        assert self.count(indexer) == len(IDS) - 1

    def test_nul_is_kept_and_half_an_emoji_is_replaced(self, indexer: Indexer, proxy: FaultProxy) -> None:
        titles = {"a\0": "b\0", "half\ud83d": "cut \ud83d"}
        documents = [{"id": doc_id, "title": title} for doc_id, title in titles.items()]
        self.ingest(indexer, proxy.url, documents).raise_for_status()
        stored = {doc["id"]: doc["title"] for doc in self.read_back(indexer)}
        assert stored == {"a\0": "b\0", "half\ufffdd83d": "cut \ufffd"}

    def test_nan_is_sent_as_text(self, started: Indexer) -> None:
        self.write(started, self.upsert(started, "a", title=math.nan))
        assert self.stored(started) == [("a", "NaN")]

    def test_401_ends_the_run_at_once(self, indexer: Indexer, proxy: FaultProxy) -> None:
        proxy.fault = lambda request: Response(401) if self.written_ids(request) else None
        result = self.ingest(indexer, proxy.url)
        assert (result.exit_code, result.failed, result.connectors[0].succeeded) == (1, 0, 0)
        assert "401" in str(result.error)
        assert len(list(filter(self.written_ids, proxy.requests))) == 1

    def test_a_page_that_is_not_the_engines_is_no_success(self, indexer: Indexer, proxy: FaultProxy) -> None:
        proxy.fault = lambda request: Response(200, b"<html>Log in</html>") if self.written_ids(request) else None
        result = self.ingest(indexer, proxy.url)
        assert (result.exit_code, result.connectors[0].succeeded) == (1, 0)

    def test_a_server_that_does_not_answer_times_out(self, indexer: Indexer, proxy: FaultProxy) -> None:
        with ExitStack() as stack:
            stack.callback((ended := threading.Event()).set)
            proxy.fault = lambda request: Response(500 if ended.wait(60) else 200)
            assert "timed out" in str(self.ingest(indexer, proxy.url, indexing={"maxRetries": 1}, timeout="50ms").error)

    def test_write_delete_and_write_in_one_batch_ends_written(self, indexer: Indexer, proxy: FaultProxy) -> None:
        documents = [{"id": "a"}, {"id": "b"}, {"id": "a", "gone": "1"}, {"id": "b", "gone": "1"}, {"id": "a"}]
        marker = {"deletionMarkerField": "gone", "deletionMarkerFieldValue": "1"}
        assert self.ingest(indexer, proxy.url, documents, marker).status == "success"
        assert self.ids_in(indexer) == ["a"]

    def test_a_path_prefix_is_kept(self, indexer: Indexer, proxy: FaultProxy) -> None:
        proxy.fault = lambda request: proxy.forward(replace(request, target=request.target.removeprefix("/a/b")))
        assert self.ingest(indexer, f"{proxy.url}/a/b").status == "success"
        assert all(request.path.startswith("/a/b/") for request in proxy.requests)
        assert self.ids_in(indexer) == IDS

    def test_an_api_key_is_sent(self, indexer: Indexer, proxy: FaultProxy) -> None:
        expected = f"{self.api_key_scheme} c2VjcmV0"
        proxy.fault = lambda request: None if request.headers["Authorization"] == expected else Response(401)
        assert "401" in str(self.ingest(indexer, proxy.url).error)
        assert self.ingest(indexer, proxy.url, apiKey="c2VjcmV0").status == "success"

    def test_a_private_ca_is_trusted_only_when_named(self, indexer: Indexer, proxy: FaultProxy, tmp_path: Path) -> None:
        ca = PrivateCA(tmp_path)
        with FaultProxy(proxy.url, tls=ca.server_context()) as secure:
            assert "caFile" in str(self.ingest(indexer, secure.url).error)
            assert secure.requests == []
            assert self.ingest(indexer, secure.url, caFile=ca.ca_file).status == "success"
            assert self.ingest(indexer, secure.url, acceptInvalidCert=True).status == "success"

    def test_a_ca_needs_no_key_usage_but_must_be_the_right_one(
        self, indexer: Indexer, proxy: FaultProxy, tmp_path: Path
    ) -> None:
        (tmp_path / "other").mkdir()
        ca, other = PrivateCA(tmp_path, key_usage=False), PrivateCA(tmp_path / "other")
        with FaultProxy(proxy.url, tls=ca.server_context()) as secure:
            assert self.ingest(indexer, secure.url, caFile=ca.ca_file).status == "success"
            assert "caFile" in str(self.ingest(indexer, secure.url, caFile=other.ca_file).error)
            other_name = secure.url.replace("127.0.0.1", "localhost")
            assert "mismatch" in str(self.ingest(indexer, other_name, caFile=ca.ca_file).error)

    def test_a_client_certificate_is_shown(self, indexer: Indexer, proxy: FaultProxy, tmp_path: Path) -> None:
        ca = PrivateCA(tmp_path)
        with FaultProxy(proxy.url, tls=ca.server_context(require_client_cert=True)) as secure:
            assert self.ingest(indexer, secure.url, caFile=ca.ca_file).status == "failure"
            assert secure.requests == []
            own = {"clientCert": ca.client_cert, "clientKey": ca.client_key}
            assert self.ingest(indexer, secure.url, None, None, caFile=ca.ca_file, **own).status == "success"
