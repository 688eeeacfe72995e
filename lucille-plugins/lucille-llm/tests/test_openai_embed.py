import math
import threading
import time

import pytest
import tiktoken

from lucille import ConfigError
from lucille_llm.openai_embed import OpenAIEmbed
from lucille_testing import attach_context, run_stages
from lucille_testing.http_fakes import FakeServer, FaultProxy, Response

STAGE = {"class": "OpenAIEmbed", "source": "text", "apiKey": "hunter2", "embedDocument": True, "embedChildren": False}


def embed(server, docs, **settings):
    """Runs the documents, or texts, as one batch."""
    docs = [doc if isinstance(doc, dict) else {"id": str(number), "text": doc} for number, doc in enumerate(docs)]
    parent = {"id": "batch", "___children": docs}
    stage = {**STAGE, "baseUrl": f"{server.url}/v1", **settings}
    return run_stages([{"class": "EmitNestedChildren", "dropParent": True}, stage], [parent])


def vectors(history):
    return [doc.get("embeddings") for doc in history.indexed]


def inputs(server):
    return [request.json()["input"] for request in server.requests]


def by_length(request):
    texts = request.json()["input"]
    if "refused" in texts:
        return Response(400, {"error": {"message": "input is too long"}})
    data = [{"index": index, "embedding": [len(text), 0.5]} for index, text in enumerate(texts)]
    return Response(body={"data": data[::-1]})


@pytest.fixture
def fake():
    with FakeServer(by_length) as server:
        yield server


def test_a_real_server_gives_each_text_its_own_vector(ollama_server, embedding_model):
    texts = ["A dog barks.", "", "Interest rates rose.", "The puppy is noisy."]
    with FaultProxy(ollama_server.url) as proxy:
        dog, empty, rates, puppy = vectors(embed(proxy, texts, modelName=embedding_model))
    assert (empty, len(dog), len(proxy.requests)) == (None, 384, 1)
    assert sum(map(float.__mul__, dog, puppy)) > 0.4 > sum(map(float.__mul__, dog, rates))
    assert vectors(embed(ollama_server, texts[2:3], modelName=embedding_model)) == [pytest.approx(rates, abs=1e-3)]


def test_the_end_of_a_long_text_counts_though_the_real_server_cuts_texts_off(ollama_server, embedding_model):
    start, end = "Interest rates rose again. " * 120, "The puppy barks at the dog. " * 240
    (whole,) = vectors(embed(ollama_server, [start + end], modelName=embedding_model))
    cut, dogs = vectors(embed(ollama_server, [start + end, end], modelName=embedding_model, overLong="truncate"))
    assert sum(map(float.__mul__, whole, dogs)) > 0.6 > sum(map(float.__mul__, cut, dogs))
    assert math.hypot(*whole) == pytest.approx(1, abs=1e-3)


def test_a_real_server_shortens_vectors(ollama_server, embedding_model):
    assert len(vectors(embed(ollama_server, ["tide"], modelName=embedding_model, dimensions=64))[0]) == 64


def test_a_real_server_names_the_model_that_it_lacks(ollama_server):
    error = embed(ollama_server, ["tide"], modelName="absent").result.error
    assert all(part in error for part in ("404", "absent", "modelName"))


def test_a_rate_limit_is_waited_out(ollama_server, embedding_model):
    arrivals = []

    def limit_once(request):
        arrivals.append(time.monotonic())
        return Response(429, {}, {"Retry-After": "2"}) if len(arrivals) == 1 else None

    with FaultProxy(ollama_server.url, limit_once) as proxy:
        history = embed(proxy, ["ebb", "flow"], modelName=embedding_model)
    assert list(map(len, vectors(history))) == [384, 384]
    assert inputs(proxy) == [["ebb", "flow"]] * 2
    assert arrivals[1] - arrivals[0] >= 2


@pytest.mark.parametrize(("given", "sent"), [("TEXT-embedding-3-Large", "text-embedding-3-large"), ("My/E5", "My/E5")])
def test_the_request(fake, given, sent):
    embed(fake, [["first", "second"]], modelName=given, dimensions=2)
    (request,) = fake.requests
    assert (request.path, request.headers["Authorization"]) == ("/v1/embeddings", "Bearer hunter2")
    assert request.json() == {"model": sent, "input": ["first\n\nsecond"], "dimensions": 2, "encoding_format": "float"}


def test_blank_and_repeated_texts_are_not_sent(fake):
    history = embed(fake, ["a", " ", "bb", None, "a", "c\ud800c"], batchSize=2, concurrency=1)
    assert inputs(fake) == [["a", "bb"], ["c?c"]]
    assert vectors(history) == [[1, 0.5], None, [2, 0.5], None, [1, 0.5], [3, 0.5]]
    counters = {"texts embedded": 3, "embeddings reused": 1, "documents without text to embed": 2}
    assert history.result.connectors[0].counters == counters


def test_a_request_stays_within_openais_tokens(fake):
    embed(fake, [f"{number:08000}" for number in range(40)])
    assert list(map(len, inputs(fake))) == [37, 3]


@pytest.mark.parametrize(("embed_document", "vector"), [(True, [6, 0.5]), (False, [9])])
def test_children_are_embedded_and_kept(fake, embed_document, vector):
    children = [{"id": "a", "text": "one", "embeddings": [9]}, {"id": "b"}]
    parent = {"id": "p", "text": "parent", "embeddings": [9], "___children": children}
    (doc,) = embed(fake, [parent], embedDocument=embed_document, embedChildren=True).indexed
    assert [each.get("embeddings") for each in (doc, *doc.children)] == [vector, [3, 0.5], None]


@pytest.mark.parametrize("cache", [True, False])
def test_a_bad_text_fails_alone_and_nothing_is_paid_for_twice(fake, cache):
    history = embed(fake, ["a", "bb", "refused", "dddd"], batchSize=2, concurrency=1, cache=cache)
    assert vectors(history) == [[1, 0.5], [2, 0.5], [4, 0.5]]
    assert inputs(fake) == [["a", "bb"], ["refused", "dddd"], ["refused", "dddd"], ["refused"], ["dddd"]]
    assert "400 (input is too long)" in history.failed[0].reason


def test_bytes_fail_alone(fake):
    history = embed(fake, [b"raw", "a"])
    assert (vectors(history), "holds bytes" in history.failed[0].reason) == ([[1, 0.5]], True)


def test_texts_are_cut_in_tokens_and_between_characters(fake):
    texts = ["ab" * 8, "ab" * 9 + "c", "xé" * 3, "<|end|>.."]
    history = embed(fake, texts, maxTokens=8, overLong="truncate")
    assert inputs(fake) == [["ab" * 8, "xéxéx", "<|end|>."]]
    assert [doc["text"] for doc in history.indexed] == texts
    assert history.result.connectors[0].counters["texts cut off at the model's limit"] == 3


def test_without_the_vocabulary_texts_are_cut_in_bytes(fake, monkeypatch, caplog):
    def offline(model):
        raise ConnectionError

    monkeypatch.setattr(tiktoken, "encoding_for_model", offline)
    embed(fake, ["short"], maxTokens=8)
    assert "TIKTOKEN_CACHE_DIR" not in caplog.text
    embed(fake, ["ab" * 8, "xé" * 3], maxTokens=8, overLong="truncate")
    assert inputs(fake)[1] == ["ab" * 4, "xéxéx"]
    assert caplog.text.count("TIKTOKEN_CACHE_DIR") == 1


def test_one_refused_text_costs_a_few_requests(fake):
    history = embed(fake, [*map(str, range(127)), "refused"])
    assert (len(history.indexed), len(history.failed)) == (127, 1)
    assert len(fake.requests) <= 16


def by_letter(request):
    texts = request.json()["input"]
    if any(len(text) > 1000 for text in texts):
        return Response(500, {"error": {"message": "input is too large to process"}})
    data = [{"embedding": [text.count("x") / len(text), text.count("y") / len(text)]} for text in texts]
    return Response(body={"data": data})


@pytest.mark.parametrize("settings", [{"maxTokens": 500}, {"modelName": "m", "maxTokens": 125}, {"modelName": "m"}])
def test_a_long_text_is_the_weighted_mean_of_its_parts(fake, settings):
    fake.answer = by_letter
    (vector,) = vectors(embed(fake, ["x" * 3000 + "y" * 1000], **settings))
    assert vector == pytest.approx([3 / math.sqrt(10), 1 / math.sqrt(10)])


def test_windows_hold_the_whole_text_and_whole_characters(fake):
    text = "abé漢ab字 end"
    embed(fake, [text], maxTokens=4)
    assert inputs(fake) == [["abé", "漢ab", "字 ", "end"]]


def test_a_long_text_can_fail_instead(fake):
    history = embed(fake, ["x" * 9, "short"], maxTokens=8, overLong="fail")
    assert (len(history.indexed), "more than the 8 tokens" in history.failed[0].reason) == (1, True)


def test_headings_stand_before_the_text(fake):
    embed(fake, [{"id": "a", "text": "Twice a day.", "headings": ["Sea", "Tides"]}, {"id": "b", "headings": ["Sea"]}])
    assert inputs(fake) == [["Sea\nTides\nTwice a day."]]


def test_only_a_text_that_changed_is_paid_for_again(fake):
    first = vectors(embed(fake, ["a", "bb", "ccc"]))
    assert vectors(embed(fake, ["a", "bb", "edited"], dest="embeddings", apiKey="rotated"))[:2] == first[:2]
    embed(fake, ["a"], modelName="other")
    embed(fake, ["bb"], cache=False)
    assert inputs(fake)[1:] == [["edited"], ["a"], ["bb"]]


def test_requests_overlap_by_default(fake):
    barrier = threading.Barrier(4, timeout=60)
    fake.answer = lambda request: (barrier.wait(), by_length(request))[1]
    assert len(embed(fake, list("abcdefgh"), batchSize=2, maxRetries=0).indexed) == 8


@pytest.mark.parametrize("end", ["", "/", "/embeddings"])
def test_an_azure_deployment(fake, end):
    embed(fake, ["a"], baseUrl=f"{fake.url}/openai/deployments/v{end}?api-version=2024-10-21", modelName="v")
    (request,) = fake.requests
    assert request.target == "/openai/deployments/v/embeddings?api-version=2024-10-21"
    assert request.headers["api-key"] == "hunter2"


def test_a_question_is_embedded_without_a_start(fake):
    settings = {key: value for key, value in STAGE.items() if key != "class"}
    with attach_context(OpenAIEmbed.from_config({**settings, "baseUrl": fake.url})).query_embedder(None) as embedder:
        assert embedder("tide") == [4, 0.5]


@pytest.mark.parametrize(
    ("response", "reason", "requests"),
    [
        (Response(401, {"error": {"message": "Wrong key: hunter2."}}), '401 (Wrong key: ***.); see "apiKey"', 1),
        (Response(429, {"error": {"message": "No credit", "code": "insufficient_quota"}}), "429 (No credit)", 1),
        (Response(429, {}, {"Retry-After": "86400"}), "429", 1),
        (Response(429), "429", 3),
        (Response(502, b"<p>\n" * 1000), "502 (<p> <p>", 3),
        (Response(500), "500", 4),
        (Response(400, {"error": {"message": "no such parameter"}}), "no such parameter", 2),
        (Response(body=b"<html>"), "not a list of vectors", 2),
        (Response(body=b'{"data": [{"embedding": [NaN, 1]}]}'), "not a list of vectors", 2),
        (Response(body={"data": []}), "0 vectors for 2 texts", 2),
        (Response(body={"data": [{"embedding": [1, 2, 3]}] * 2}), 'ignores "dimensions"', 1),
    ],
)
def test_a_fault_of_the_server_ends_the_run_and_fails_no_document(fake, caplog, response, reason, requests):
    fake.answer = lambda request: response
    history = embed(fake, ["a", "b"], maxRetries=2, dimensions=2)
    assert reason in history.result.error
    assert (history.indexed, history.failed, len(fake.requests)) == ([], [], requests)
    assert len(history.result.error) < 450
    assert "hunter2" not in history.result.error + caplog.text


def test_a_text_that_breaks_a_working_server_fails_alone(fake):
    fake.answer = lambda request: Response(500) if "poison" in request.json()["input"] else by_length(request)
    history = embed(fake, ["a", "poison"], maxRetries=1)
    assert (history.result.error, len(history.indexed), len(history.failed)) == (None, 1, 1)


def test_a_server_that_is_slow_or_gone_is_named():
    release = threading.Event()
    with FakeServer(lambda request: (release.wait(60), Response())[1]) as server:
        assert "did not answer in 0.1 s" in embed(server, ["a"], timeout=100).result.error
        release.set()
    assert "cannot reach 127.0.0.1:" in embed(server, ["a"], maxRetries=0).result.error


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embedDocument": False}, "nothing to embed"),
        ({"apiKey": " "}, "one line"),
        ({"apiKey": "hunter2\nmore"}, "one line"),
        ({"baseUrl": "localhost:11434"}, "http://"),
        ({"baseUrl": "http://localhost:11434\n"}, "http://"),
        ({"baseUrl": "http://user:hunter2@localhost:port"}, "http://"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        OpenAIEmbed.from_config({key: value for key, value in (STAGE | settings).items() if key != "class"})
    assert "hunter2" not in str(refusal.value)
