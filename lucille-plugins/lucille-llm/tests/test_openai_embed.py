import time

import pytest
import tiktoken

from lucille import ConfigError
from lucille_llm.openai_embed import OpenAIEmbed
from lucille_testing import run_stages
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
    texts = ["A dog barks.", "", "Interest rates rose.", "tide " * 5000, "The puppy is noisy."]
    with FaultProxy(ollama_server.url) as proxy:
        dog, empty, rates, long, puppy = vectors(embed(proxy, texts, modelName=embedding_model))
    assert (empty, len(dog), len(long), len(proxy.requests)) == (None, 384, 384, 1)
    assert sum(map(float.__mul__, dog, puppy)) > 0.4 > sum(map(float.__mul__, dog, rates))
    assert vectors(embed(ollama_server, texts[2:3], modelName=embedding_model)) == [pytest.approx(rates, abs=1e-3)]


def test_a_real_server_shortens_vectors(ollama_server, embedding_model):
    assert len(vectors(embed(ollama_server, ["tide"], modelName=embedding_model, dimensions=64))[0]) == 64


def test_a_real_server_names_the_model_that_it_lacks(ollama_server):
    (failure,) = embed(ollama_server, ["tide"], modelName="absent").failed
    assert all(part in failure.reason for part in ("404", "absent", "modelName"))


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
    assert request.json() == {"model": sent, "input": ["first"], "dimensions": 2, "encoding_format": "float"}


def test_blank_and_repeated_texts_are_not_sent(fake):
    history = embed(fake, ["a", " ", "bb", None, "a", "c\ud800c"], batchSize=2)
    assert inputs(fake) == [["a", "bb"], ["c?c"]]
    assert vectors(history) == [[1, 0.5], None, [2, 0.5], None, [1, 0.5], [3, 0.5]]
    assert history.result.connectors[0].counters == {"texts embedded": 3, "documents without text to embed": 2}


def test_a_request_stays_within_openais_tokens(fake):
    embed(fake, [f"{number:08000}" for number in range(40)])
    assert list(map(len, inputs(fake))) == [37, 3]


@pytest.mark.parametrize(("embed_document", "vector"), [(True, [6, 0.5]), (False, [9])])
def test_children_are_embedded_and_kept(fake, embed_document, vector):
    children = [{"id": "a", "text": "one", "embeddings": [9]}, {"id": "b"}]
    parent = {"id": "p", "text": "parent", "embeddings": [9], "___children": children}
    (doc,) = embed(fake, [parent], embedDocument=embed_document, embedChildren=True).indexed
    assert [each.get("embeddings") for each in (doc, *doc.children)] == [vector, [3, 0.5], None]


def test_a_bad_text_fails_alone_and_nothing_is_paid_for_twice(fake):
    history = embed(fake, ["a", "bb", "refused", "dddd"], batchSize=2)
    assert vectors(history) == [[1, 0.5], [2, 0.5], [4, 0.5]]
    assert inputs(fake) == [["a", "bb"], ["refused", "dddd"], ["refused"], ["dddd"]]
    assert "400 (input is too long)" in history.failed[0].reason


def test_bytes_fail_alone(fake):
    history = embed(fake, [b"raw", "a"])
    assert (vectors(history), "holds bytes" in history.failed[0].reason) == ([[1, 0.5]], True)


def test_texts_are_cut_in_tokens_and_between_characters(fake):
    texts = ["ab" * 8, "ab" * 9 + "c", "xé" * 3, "<|end|>.."]
    history = embed(fake, texts, maxTokens=8)
    assert inputs(fake) == [["ab" * 8, "xéxéx", "<|end|>."]]
    assert [doc["text"] for doc in history.indexed] == texts
    assert history.result.connectors[0].counters["texts cut off at the model's limit"] == 3


def test_without_the_vocabulary_texts_are_cut_in_bytes(fake, monkeypatch, caplog):
    def offline(model):
        raise ConnectionError

    monkeypatch.setattr(tiktoken, "encoding_for_model", offline)
    embed(fake, ["short"], maxTokens=8)
    assert "TIKTOKEN_CACHE_DIR" not in caplog.text
    embed(fake, ["ab" * 8, "xé" * 3], maxTokens=8)
    assert inputs(fake)[1] == ["ab" * 4, "xéxéx"]
    assert caplog.text.count("TIKTOKEN_CACHE_DIR") == 1


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (Response(401, {"error": {"message": "Wrong key: hunter2."}}), '401 (Wrong key: ***.); see "apiKey"'),
        (Response(502, b"<p>\n" * 1000), "502 (<p> <p>"),
        (Response(body=b"<html>"), "not a list of vectors"),
        (Response(body=b'{"data": [{"embedding": [NaN, 1]}]}'), "not a list of vectors"),
        (Response(body={"data": []}), "0 vectors for 1 texts"),
        (Response(body={"data": [{"embedding": [1, 2, 3]}]}), 'ignores "dimensions"'),
    ],
)
def test_a_bad_answer_fails_the_document(fake, caplog, response, reason):
    fake.answer = lambda request: response
    (failure,) = embed(fake, ["a"], maxRetries=0, dimensions=2).failed
    assert reason in failure.reason
    assert len(failure.reason) < 400
    assert "hunter2" not in failure.reason + caplog.text


def test_a_refused_key_fails_each_document_and_is_not_retried(fake):
    fake.answer = lambda request: Response(401)
    history = embed(fake, ["a", "b"])
    assert (history.result.status, len(history.failed)) == ("partial", 2)
    assert inputs(fake) == [["a", "b"], ["a"], ["b"]]


def test_a_server_that_is_slow_or_gone_is_named():
    with FakeServer(lambda request: time.sleep(1) or Response()) as server:
        assert "did not answer in 0.1 s" in embed(server, ["a"], maxRetries=0, timeout=100).failed[0].reason
    assert "cannot reach 127.0.0.1:" in embed(server, ["a"], maxRetries=0).failed[0].reason


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"embedDocument": False}, "nothing to embed"),
        ({"apiKey": " "}, "one line"),
        ({"apiKey": "hunter2\nmore"}, "one line"),
        ({"baseUrl": "localhost:11434"}, "http://"),
        ({"baseUrl": "http://user:hunter2@localhost:port"}, "http://"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        OpenAIEmbed.from_config({key: value for key, value in (STAGE | settings).items() if key != "class"})
    assert "hunter2" not in str(refusal.value)
