import pytest

from lucille import ConfigError, Document, LucilleError, StageError
from lucille_testing import run_stages, start_stage
from lucille_testing.http_fakes import FakeServer, FaultProxy, Response

STORED = {"n": 42, "tags": ["x"], "box": {"w": 1}, "none": None, "a.b": True, "empty": []}


@pytest.fixture(scope="module")
def prices(elasticsearch_server):
    elasticsearch_server.request("PUT", "/prices/_doc/a%2F1", STORED)
    return {"url": elasticsearch_server.url, "index": "prices"}


def settings(cluster, source, dest, **more):
    return {"class": "ElasticsearchLookup", "elasticsearch": cluster, "source": source, "dest": dest, **more}


def test_a_batch_is_looked_up_in_one_request(prices):
    docs = [Document("absent"), Document("a/1")]
    with FaultProxy(prices["url"]) as proxy:
        stage = start_stage(settings({**prices, "url": proxy.url}, [*STORED, "box.w"], [*STORED, "path"]))
        stage.process_batch(docs)
        stage.stop()
    assert [doc.to_dict() for doc in docs] == [
        {"id": "absent"},
        {"id": "a/1", "n": "42", "tags": ["x"], "box": {"w": 1}, "a.b": "true", "empty": []},
    ]
    assert [request.path for request in proxy.requests] == ["/", "/prices/_mget"]


@pytest.mark.parametrize(("mode", "expected"), [("overwrite", ["x"]), ("append", ["old", "x"]), ("skip", "old")])
def test_update_modes(prices, mode, expected):
    history = run_stages([settings(prices, ["tags"], ["out"], updateMode=mode)], [{"id": "a/1", "out": "old"}])
    assert history.indexed[0]["out"] == expected


def test_a_missing_index_fails_the_document(prices):
    [failure] = run_stages([settings({**prices, "index": "absent"}, ["n"], ["n"])], [{"id": "a"}]).failed
    assert "no such index" in failure.reason


def test_a_refused_login_stops_the_start():
    with FakeServer(lambda request: Response(401)) as server, pytest.raises(LucilleError, match="401"):
        start_stage(settings({"url": server.url, "index": "a"}, ["n"], ["n"]))


def test_each_source_needs_a_destination():
    with pytest.raises(ConfigError, match="as many"):
        start_stage(settings({"url": "http://127.0.0.1", "index": "a"}, ["a", "b"], ["c"]))


@pytest.mark.parametrize(
    "trouble", [Response(503), Response(body={"docs": [{"error": {"type": "no_shard_available_action_exception"}}]})]
)
def test_an_outage_is_retried_and_then_ends_the_run(trouble):
    answers = [Response(), trouble, Response(body={"docs": [{"_source": {"n": 1}}]}), trouble, trouble]
    with FakeServer(lambda request: answers.pop(0)) as server:
        stage = start_stage(settings({"url": server.url, "index": "a"}, ["n"], ["n"], maxRetries=1, retryWait=0))
        stage.process_batch([doc := Document("a")])
        with pytest.raises(StageError) as raised:
            stage.process_batch([Document("b")])
        stage.stop()
    assert (doc["n"], raised.value.fatal) == ("1", True)
