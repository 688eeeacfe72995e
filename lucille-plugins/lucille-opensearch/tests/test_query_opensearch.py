import json

import pytest

from lucille import ConfigError, Document, StageError
from lucille_opensearch.query import QueryOpensearch
from lucille_testing import run_stages, start_stage
from lucille_testing.http_fakes import FakeServer, FaultProxy, Response

BY_NAME = {"query": {"match": {"name": "{{author}}"}}, "size": "{{size}}{{^size}}1{{/size}}"}


@pytest.fixture(scope="module")
def authors(opensearch_server):
    for name, country in ("Ada", "UK"), ("Jules", "FR"):
        opensearch_server.request("POST", "/authors/_doc?refresh", {"name": name, "a/b": {"~": [country]}})
    opensearch_server.request("PUT", "/_scripts/by_name", {"script": {"lang": "mustache", "source": BY_NAME}})
    return {"url": opensearch_server.url, "index": "authors"}


def settings(cluster, **more):
    return {
        "class": "QueryOpensearch",
        "opensearch": cluster,
        "searchTemplate": json.dumps({"source": BY_NAME, "params": {"size": 0}}),
        "requiredParamNames": ["author"],
        "optionalParamNames": ["size"],
        **more,
    }


@pytest.mark.parametrize("template", [{}, {"searchTemplate": None, "templateName": "by_name"}])
def test_a_batch_is_searched_in_one_request(authors, template):
    docs = [Document("a", author="Ada"), Document("b"), Document("c", author='"Jules'), Document("d", author="Bo")]
    pointer = {"opensearchResponsePath": "/hits/hits/0/_source/a~1b/~0", "destinationField": "from"}
    with FaultProxy(authors["url"]) as proxy:
        stage = start_stage(settings({**authors, "url": proxy.url}, **template, **pointer))
        stage.process_batch(docs)
        stage.stop()
    assert [doc.get("from", "unset") for doc in docs] == [["UK"], "unset", ["FR"], None]
    assert docs[1]["queryOpensearchError"] == "A requiredField was missing."
    assert len(proxy.requests) == 1


def test_the_whole_answer_is_the_same_alone_and_in_a_batch(authors):
    docs = [Document(doc_id, author="Ada") for doc_id in "abc"]
    stage = start_stage(settings(authors))
    stage.process_batch(docs[:2])
    stage.process_document(docs[2])
    stage.stop()
    assert {**docs[0]["response"], "took": 0} == {**docs[2]["response"], "took": 0}


def test_a_refused_search_fails_its_document_alone(authors):
    history = run_stages([settings(authors)], [{"id": "a", "author": "Ada", "size": -1}, {"id": "b", "author": "Ada"}])
    assert [doc.id for doc in history.indexed] == ["b"]
    assert "size" in history.failed[0].reason


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({}, "exactly one"),
        ({"templateName": "a", "searchTemplate": "{}"}, "exactly one"),
        ({"searchTemplate": "{"}, "not JSON"),
        ({"searchTemplate": "[]"}, "JSON object"),
        ({"templateName": "a", "opensearchResponsePath": "hits"}, "must start with"),
    ],
)
def test_bad_settings_are_refused(bad, message):
    with pytest.raises(ConfigError, match=message):
        QueryOpensearch.from_config({"opensearch": {"url": "http://127.0.0.1", "index": "a"}, **bad})


@pytest.mark.parametrize(
    "trouble",
    [
        Response(429),
        Response(body={"timed_out": True}),
        Response(body={"_shards": {"total": 2, "successful": 1, "failed": 0}}),
    ],
)
def test_an_outage_or_a_partial_answer_is_retried_and_then_ends_the_run(trouble):
    answers = [trouble, Response(body={"hits": 1}), trouble, trouble]
    with FakeServer(lambda request: answers.pop(0)) as server:
        stage = start_stage(settings({"url": server.url, "index": "a"}, maxRetries=1, retryWait=0))
        stage.process_batch([first := Document("a", author="Ada")])
        with pytest.raises(StageError) as raised:
            stage.process_batch([second := Document("b", author="Ada")])
        stage.stop()
    assert (first["response"], "response" in second, raised.value.fatal) == ({"hits": 1}, False, True)
