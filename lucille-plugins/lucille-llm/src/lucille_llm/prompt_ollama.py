"""The PromptOllama stage."""

import json
import threading
from typing import Any

import httpx
import ollama

from lucille import RESERVED_FIELDS, Document, Stage, StageError, UpdateMode, retry_after, setting, to_json
from lucille_llm.retries import Cause, RequestError, Retrier
from lucille_llm.servers import ServerUrl, excerpt, host_of


class PromptOllama(Stage):
    """Sends a document, as JSON, to a chat model in Ollama, and stores the answer.

    If the answer is a JSON object, each member becomes a field, except reserved ones such as `id`. Any other answer
    goes to the field `ollamaResponse`. The model sees one document at a time, and none of the earlier ones.
    A model that the server lacks, or an outage, ends the run, with the rest pending.

    Example:
        {
          class: PromptOllama
          hostURL: "http://localhost:11434"
          modelName: "gemma3:4b"
          systemPrompt: "Answer with a JSON object that has one member, summary."
          fields: [title, text]
          requireJSON: true
          timeout: 120
        }
    """

    stateless = True
    gains_from_lanes = False
    limits_own_rate = True

    host_url: ServerUrl = setting(key="hostURL")
    """The server's address."""
    model_name: str = setting(min_length=1)
    """A model that the server has."""
    system_prompt: str | None = None
    """What the model is to do with a document."""
    fields: list[str] = []
    """The fields to send. The default is the whole document."""
    require_json: bool = setting(False, key="requireJSON")
    """Makes the model answer in JSON, and fails the document unless that is an object."""
    json_schema: dict[str, Any] | None = None
    """A JSON Schema that the model's answer is held to. It implies `requireJSON`."""
    options: dict[str, Any] = {}
    """Ollama's options for the model, such as `temperature`, `seed` and `num_ctx`."""
    timeout: float = setting(10, gt=0, le=86_400, tuning=True)
    """Seconds that one answer may take, the loading of the model included. Ollama may answer one request at a time,
    so each waits `concurrency` times as long."""
    concurrency: int = setting(4, ge=1, le=1024, tuning=True)
    """How many requests each lane keeps in flight."""
    max_retries: int = setting(5, ge=0, tuning=True)
    """How often a request is sent again after a lost connection, a rate limit or a server error."""
    cache: bool = setting(False, tuning=True)
    """Keeps answers between runs, so that the same question to the same model is asked once."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where the document already has a field of a JSON answer."""

    def start(self) -> None:
        self._last_response = threading.local()
        self._client = self.create_client()
        self._retrier = Retrier(self, self.max_retries, probe=lambda: self._ask("Hello", {"num_predict": 1}))
        self._format: Any = self.json_schema or ("json" if self.require_json else None)
        scope = to_json([self.host_url, self.model_name, self.system_prompt, self._format, self.options])
        self._cache = self.context.cache.scoped("PromptOllama", scope)

    def stop(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def create_client(self) -> ollama.Client:
        return ollama.Client(
            self.host_url,
            timeout=self.timeout * self.concurrency,
            limits=httpx.Limits(max_connections=self.concurrency, max_keepalive_connections=self.concurrency),
            event_hooks={"response": [self._note_response]},
        )

    def process_document(self, doc: Document) -> None:
        content = {name: doc.get(name) for name in self.fields} or doc.fields
        question = to_json(content).decode()
        key = to_json({name: value for name, value in content.items() if name != "run_id"}) if self.cache else None
        cached: str | None = None if key is None else self._cache.get(key)
        answer = self._retrier.call(lambda: self._ask(question, {})) if cached is None else cached
        if (members := _json_object(answer)) is not None:
            self._store(doc, members)
        elif self._format:
            raise StageError(f"the model's answer is not a JSON object: {excerpt(answer) or 'it is empty'}")
        else:
            doc["ollamaResponse"] = answer
        if cached is not None:
            self.context.count("answers reused")
        elif key is not None:
            self._cache.put(key, answer)

    def _note_response(self, response: httpx.Response) -> None:
        """The client's errors do not carry the headers."""
        self._last_response.retry_after = retry_after(response.headers)

    def _ask(self, question: str, options: dict[str, Any]) -> str:
        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        server = f"Ollama at {host_of(self.host_url)}"
        try:
            response = self._client.chat(
                self.model_name,
                [*system, {"role": "user", "content": question}],
                format=self._format,
                options=self.options | options or None,
            )
        except ollama.ResponseError as error:
            advice = '; see "hostURL", and pull the model if the server lacks it' if error.status_code == 404 else ""
            message = f"{server} answered {error.status_code} ({excerpt(str(error.error))}){advice}"
            wait = getattr(self._last_response, "retry_after", None)
            raise RequestError(message, Cause.of_status(error.status_code), wait) from None
        except httpx.ReadTimeout:
            message = f'{server} did not answer in {self.timeout * self.concurrency:g} s; see "timeout"'
            raise RequestError(message, Cause.SLOW) from None
        except (ConnectionError, httpx.HTTPError):
            raise RequestError(f'cannot reach {server}; start it, or see "hostURL"', Cause.OUTAGE) from None
        except (ValueError, TypeError):
            message = f'{server} gave something other than a chat message; see "hostURL"'
            raise RequestError(message, Cause.INPUT) from None
        if response.done_reason == "length" and "num_predict" not in self.options | options:
            raise RequestError("the model's answer was cut off at its context; raise options.num_ctx", Cause.INPUT)
        return response.message.content or ""

    def _store(self, doc: Document, members: dict[str, Any]) -> None:
        for name in filter(lambda name: name and name not in RESERVED_FIELDS, members):
            if self.update_mode is UpdateMode.APPEND:
                doc.merge_field(name, members[name])
            elif self.update_mode is UpdateMode.OVERWRITE or name not in doc:
                doc[name] = members[name]


def _json_object(answer: str) -> dict[str, Any] | None:
    """The object that an answer starts with. Models like to add a remark after it."""
    try:
        value, _ = json.JSONDecoder().raw_decode(answer.lstrip())
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
