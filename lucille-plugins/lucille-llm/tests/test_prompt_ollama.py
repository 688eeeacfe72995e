import json
import threading

import pytest

from lucille_testing import run_stages
from lucille_testing.http_fakes import FakeServer, Response


def prompt(server, *docs, **settings):
    stage = {"class": "PromptOllama", "hostURL": server.url, "modelName": "tiny", **settings}
    return run_stages([stage], [{"id": str(number), "run_id": "r", **doc} for number, doc in enumerate(docs or [{}])])


def answering(content):
    return FakeServer(lambda request: Response(body={"message": {"role": "assistant", "content": content}}))


def own_fields(history):
    (doc,) = history.indexed
    return {name: value for name, value in doc.items() if name not in ("id", "run_id")}


@pytest.fixture(scope="module")
def real(language_model):
    options = {"temperature": 0, "repeat_penalty": 1, "num_predict": 40, "num_ctx": 256, "num_thread": 1}
    return {"modelName": language_model, "options": options, "timeout": 300, "fields": ["text"]}


def test_a_real_model_answers_in_text(ollama_server, real):
    history = prompt(ollama_server, {"text": "Zelda Quillon Marsh"}, systemPrompt='{"text":"Zelda Qu', **real)
    assert own_fields(history)["ollamaResponse"].startswith("illon Marsh")


def test_a_real_model_answers_in_fields(ollama_server, real):
    members = {"city": {"enum": ["Paris"]}, "is_capital": {"type": "boolean"}}
    schema = {"type": "object", "properties": members, "required": list(members), "additionalProperties": False}
    fields = own_fields(prompt(ollama_server, {"text": "The capital of France"}, jsonSchema=schema, **real))
    assert (fields["city"], type(fields["is_capital"])) == ("Paris", bool)


def test_a_real_server_names_the_model_that_it_lacks(ollama_server):
    error = prompt(ollama_server).result.error
    assert all(part in error for part in ("404", "tiny", "pull the model"))


def test_each_request_has_one_document():
    with answering("{}") as server:
        prompt(
            server, {"a": "é"}, {"b": [1]}, systemPrompt="Be brief.", fields=["b", "a"], requireJSON=True, concurrency=1
        )
    first, second = (request.json() for request in server.requests)
    assert (first["model"], first["stream"], first["format"]) == ("tiny", False, "json")
    system = {"role": "system", "content": "Be brief."}
    assert first["messages"] == [system, {"role": "user", "content": '{"b":null,"a":"é"}'}]
    assert second["messages"] == [system, {"role": "user", "content": '{"b":[1],"a":null}'}]


def test_without_fields_the_whole_document_is_sent():
    with answering("") as server:
        prompt(server, {"a": 1}, fields=[])
    (message,) = server.requests[0].json()["messages"]
    assert json.loads(message["content"]) == {"id": "0", "run_id": "r", "a": 1}
    assert "format" not in server.requests[0].json()


@pytest.mark.parametrize(("mode", "tags"), [("overwrite", ["b"]), ("append", ["a", "b"]), ("skip", "a")])
def test_an_object_updates_fields_but_not_reserved_ones(mode, tags):
    with answering(' {"id": "x", "___dropped": true, "": 1, "tags": ["b"], "size": {"cm": 2.5}} Done!') as server:
        history = prompt(server, {"tags": "a"}, updateMode=mode)
    assert (history.indexed[0].id, own_fields(history)) == ("0", {"tags": tags, "size": {"cm": 2.5}})


@pytest.mark.parametrize("answer", ["Yes.", "", "42 apples", '["a"]', '```json\n{"a": 1}\n```', '{"a": ', "[" * 5000])
def test_any_other_answer_is_text(answer):
    with answering(answer) as server:
        assert own_fields(prompt(server, {"ollamaResponse": "old"}, updateMode="skip")) == {"ollamaResponse": answer}
        assert "not a JSON object" in prompt(server, requireJSON=True).failed[0].reason


ANSWER = Response(body={"message": {"role": "assistant", "content": "Yes."}})
BAD_ANSWERS = [
    (Response(500, {"error": "out of memory"}), "500 (out of memory)"),
    (Response(body=b"<html>"), "other than a chat message"),
    (Response(body=[]), "other than a chat message"),
]
CUT_OFF = Response(body={**ANSWER.body, "done_reason": "length"})


@pytest.mark.parametrize(("response", "reason"), [*BAD_ANSWERS, (CUT_OFF, "num_ctx")])
def test_a_bad_answer_to_one_document_fails_that_one(response, reason):
    with FakeServer(lambda request: response if b"poison" in request.body else ANSWER) as server:
        history = prompt(server, {"a": "poison"}, {"a": "fine"})
    assert (len(history.indexed), reason in history.failed[0].reason) == (1, True)


@pytest.mark.parametrize(("response", "reason"), [*BAD_ANSWERS, (Response(503), "503"), (Response(401), "401")])
def test_a_bad_answer_to_everything_ends_the_run_and_fails_no_document(response, reason):
    with FakeServer(lambda request: response) as server:
        history = prompt(server, {}, {})
    assert (reason in history.result.error, history.failed, history.indexed) == (True, [], [])


def test_a_rate_limit_is_waited_out_as_the_server_asks(monkeypatch):
    waits, answers = [], [Response(429, {"error": "busy"}, {"Retry-After": "7"}), ANSWER]
    monkeypatch.setattr("lucille_llm.retries.time.sleep", waits.append)
    with FakeServer(lambda request: answers.pop(0)) as server:
        assert own_fields(prompt(server)) == {"ollamaResponse": "Yes."}
    assert 7 in waits


def test_answers_are_kept_on_request_whatever_the_run():
    with answering("Yes.") as server:
        prompt(server, {"a": 1}, cache=True)
        assert own_fields(prompt(server, {"a": 1, "run_id": "later"}, cache=True))["ollamaResponse"] == "Yes."
        assert len(server.requests) == 1
        prompt(server, {"a": 1}, cache=True, systemPrompt="Be brief.")
        prompt(server, {"a": 1})
        assert len(server.requests) == 3


def test_a_server_that_is_slow_or_gone_is_named_without_its_password():
    release = threading.Event()
    with FakeServer(lambda request: (release.wait(60), Response())[1]) as server:
        assert "did not answer in 0.1 s" in prompt(server, timeout=0.1, concurrency=1).result.error
        release.set()
    error = prompt(server, hostURL=server.url.replace("//", "//user:hunter2@")).result.error
    assert ("cannot reach Ollama at 127.0.0.1:" in error, "hunter2" in error) == (True, False)
