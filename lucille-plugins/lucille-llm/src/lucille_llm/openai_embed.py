"""The OpenAIEmbed stage."""

import contextlib
from array import array
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Literal
from urllib.parse import parse_qsl

import openai

from lucille import ApiKey, ConfigError, Document, FieldName, Stage, StageError, setting
from lucille_llm.embeddings_api import EmbeddingsApi
from lucille_llm.retries import Retrier
from lucille_llm.servers import ServerUrl, host_of
from lucille_llm.windows import Tokenizer, Window, halves, weighted_mean

Vectors = dict[str, list[float]]

_OPENAI_MODELS = ("text-embedding-3-small", "text-embedding-3-large", "text-embedding-ada-002")
_OPENAI_MAX_TOKENS = 8191
_MAX_TOKENS_A_REQUEST = 300_000
_SMALLEST_LIMIT = 128
"""No model reads fewer tokens, so a shorter text is never too long."""
_MEASURING_TOKENS = 9000
_MOST_UNUSED_VECTORS = 2000


class OpenAIEmbed(Stage):
    """Adds vectors from OpenAI, or from any server that speaks its API, to a document, its children, or both.

    The texts of many documents go in one request. A document without text goes on without a vector, and one whose
    text the server refuses fails alone. A refused key, a spent quota or an outage ends the run, with the rest pending.
    A text that is longer than the model reads is embedded in parts. Vectors are cached, so no text is paid for twice.

    Example:
        { class: OpenAIEmbed, source: text, apiKey: "sk-your-key", embedDocument: true, embedChildren: false }
    """

    stateless = True
    gains_from_lanes = False
    limits_own_rate = True

    source: str
    """Field to embed. Several values, such as the pages from ApplyOCR, are joined with blank lines."""
    dest: FieldName = "embeddings"
    """Field that gets the vector, in place of what it holds."""
    embed_document: bool
    """Whether to embed the document itself."""
    embed_children: bool
    """Whether to embed its attached children."""
    api_key: ApiKey
    """The key. Any word does for a server that asks for none."""
    base_url: ServerUrl = "https://api.openai.com/v1"
    """The API's address, such as `http://localhost:11434/v1` for Ollama. For Azure, it is the deployment's:
    `https://NAME.openai.azure.com/openai/deployments/DEPLOYMENT?api-version=2024-10-21`."""
    model_name: str = setting(_OPENAI_MODELS[0], min_length=1)
    """The model, as the server names it."""
    dimensions: int | None = setting(None, ge=1)
    """The length of the vectors, for a model that can shorten them."""
    context_fields: list[str] = ["headings"]
    """Fields whose values stand before the text, each on a line, where a document has them."""
    max_tokens: int | None = setting(None, ge=4)
    """The most tokens that the model reads. By default it is 8,191 for OpenAI's models, and learnt for others."""
    over_long: Literal["average", "truncate", "fail"] = "average"
    """What becomes of a text with more tokens than the model reads. `average` weights its parts by their tokens."""
    cache: bool = setting(True, tuning=True)
    """Whether vectors are kept between runs."""
    concurrency: int = setting(4, ge=1, le=1024, tuning=True)
    """How many requests each lane keeps in flight."""
    batch_size: int = setting(128, ge=1, le=2048, tuning=True)
    """The most texts in one request."""
    max_retries: int = setting(5, ge=0, tuning=True)
    """How often a request is sent again after a lost connection, a rate limit or a server error."""
    timeout: timedelta = setting(timedelta(minutes=2), gt=timedelta(), tuning=True)
    """How long to wait for an answer. A bare number is milliseconds."""

    def __post_init__(self) -> None:
        if not (self.embed_document or self.embed_children):
            raise ConfigError('has nothing to embed: set "embedDocument" or "embedChildren" to true')
        self._model = self.model_name.lower() if self.model_name.lower() in _OPENAI_MODELS else self.model_name

    def fingerprint(self) -> str:
        return repr([self.over_long, self.max_tokens, self.context_fields])

    def start(self) -> None:
        self._api = self._connect()
        self._retrier = Retrier(self, self.max_retries, probe=self._probe)
        self._tokenizer = Tokenizer(self._model, self.context.log)
        self._cache = self.context.cache.scoped("OpenAIEmbed", self.base_url, self._model, self.dimensions)
        self._from_failed_batches: Vectors = {}

    def stop(self) -> None:
        self._api.client.close()

    def create_client(self) -> openai.OpenAI:
        """The client. It makes no retries of its own, so that each request counts towards `rateLimit`."""
        address, _, query = self.base_url.partition("?")
        key, parameters = self.api_key.get_secret_value(), dict(parse_qsl(query))
        return openai.OpenAI(
            api_key=key,
            base_url=address.rstrip("/").removesuffix("/embeddings"),  # Azure's portal shows the whole endpoint.
            default_query=parameters,
            default_headers={"api-key": key} if "api-version" in parameters else None,
            max_retries=0,
            timeout=self.timeout.total_seconds(),
        )

    @contextlib.contextmanager
    def query_embedder(self, model: str | None) -> Iterator[Callable[[str], list[float]]]:
        """Gives a function that embeds a question, for `lucille search`."""
        self._api = self._connect()
        self._retrier = Retrier(self, min(self.max_retries, 2), probe=self._probe)
        with self._api.client:
            yield lambda question: self._embed([question])[0]

    def documents_per_call(self) -> int:
        return self.batch_size

    def process_batch(self, docs: Sequence[Document]) -> None:
        targets = [target for doc in docs for target in self._targets(doc)]
        texts = [(target, self._windows(text)) for target in targets if (text := self._text_of(target))]
        over_long = sum(len(windows) > 1 for _, windows in texts)
        if over_long and self.over_long == "fail":
            raise StageError(f'"{self.source}" has more than the {self._limit()} tokens that the model reads')
        if self.over_long == "truncate":
            texts = [(target, windows[:1]) for target, windows in texts]

        vectors = self._vectors([window.text for _, windows in texts for window in windows])
        for target, windows in texts:
            target[self.dest] = weighted_mean(windows, [vectors[window.text] for window in windows])
        self._count("documents without text to embed", len(targets) - len(texts))
        self._count_over_long(over_long)

    def _connect(self) -> EmbeddingsApi:
        seconds = self.timeout.total_seconds()
        return EmbeddingsApi(self.create_client(), host_of(self.base_url), self._model, self.dimensions, seconds)

    def _probe(self) -> None:
        self._api.embed(["test"])

    def _targets(self, doc: Document) -> list[Document]:
        return ([doc] if self.embed_document else []) + (doc.children if self.embed_children else [])

    def _text_of(self, doc: Document) -> str | None:
        if any(isinstance(value, bytes) for value in doc.get_list(self.source)):
            raise StageError(f'"{self.source}" holds bytes, not text: DecodeText or TextExtractor must come first')
        text = "\n\n".join(doc.get_string_list(self.source))
        if not text.strip():
            return None
        context = [line for name in self.context_fields if name != self.source for line in doc.get_string_list(name)]
        return "\n".join([*filter(None, context), text]).encode(errors="replace").decode()

    # Long texts

    def _windows(self, text: str) -> list[Window]:
        is_short = self.max_tokens is None and len(text) < 2 * _SMALLEST_LIMIT
        return self._tokenizer.windows(text, None if is_short else self._limit())

    def _limit(self) -> int | None:
        if self.max_tokens is not None:
            return self.max_tokens
        if self._tokenizer.is_exact:
            return _OPENAI_MAX_TOKENS
        return self.context.shared((OpenAIEmbed, self.base_url, self._model), self._measure_limit)

    def _measure_limit(self) -> int | None:
        """Where the server cuts a text off without saying so, as Ollama does. Its count of tokens gives that away."""
        try:
            tokens = self._retrier.call(lambda: self._api.embed(["the " * _MEASURING_TOKENS])).tokens_read
        except StageError as error:
            if error.fatal:
                raise
            return None
        if tokens is None or not _SMALLEST_LIMIT // 2 <= tokens < _MEASURING_TOKENS - _SMALLEST_LIMIT:
            return None
        return tokens - 2  # The model adds a token at each end.

    def _count_over_long(self, texts: int) -> None:
        is_cut = self.over_long == "truncate"
        self._count("texts cut off at the model's limit" if is_cut else "long texts averaged over their parts", texts)

    # Requests

    def _vectors(self, texts: list[str]) -> Vectors:
        """The vector of each text, from the cache or else from the server."""
        wanted = dict.fromkeys(texts)
        vectors = self._recall(list(wanted))
        missing = [text for text in wanted if text not in vectors]
        try:
            for request in self._requests(missing):
                made = dict(zip(request, self._embed(request), strict=True))
                vectors |= made
                self._count("texts embedded", len(made))
                if self.cache:
                    self._cache.put_many({self._key(text): array("d", made[text]).tobytes() for text in made})
        except StageError:
            if not self.cache and len(self._from_failed_batches) < _MOST_UNUSED_VECTORS:
                self._from_failed_batches |= vectors  # The batch comes again in halves, and need not be paid for twice.
            raise
        self._count("embeddings reused", len(texts) - len(missing))
        return vectors

    def _recall(self, texts: list[str]) -> Vectors:
        if not self.cache:
            return {text: vector for text in texts if (vector := self._from_failed_batches.pop(text, None))}
        found = self._cache.get_many(map(self._key, texts))
        return {text: array("d", found[self._key(text)]).tolist() for text in texts if self._key(text) in found}

    def _key(self, text: str) -> str:
        return f"{self.over_long}:{text}"

    def _requests(self, texts: list[str]) -> Iterator[list[str]]:
        request: list[str] = []
        tokens = 0
        for text in texts:
            most_tokens = min(len(text.encode()), self.max_tokens or _OPENAI_MAX_TOKENS)
            if request and (len(request) == self.batch_size or tokens + most_tokens > _MAX_TOKENS_A_REQUEST):
                yield request
                request, tokens = [], 0
            request.append(text)
            tokens += most_tokens
        if request:
            yield request

    def _embed(self, texts: list[str]) -> list[list[float]]:
        """Halves a request that the server finds too long, and in the end its one text."""
        answer = self._retrier.call(lambda: self._api.embed(texts))
        if answer.too_long is None:
            return answer.vectors
        if len(texts) > 1 and max(map(len, texts)) >= _SMALLEST_LIMIT:
            return self._embed(texts[: len(texts) // 2]) + self._embed(texts[len(texts) // 2 :])
        if self.over_long == "fail" or max(map(len, texts)) < _SMALLEST_LIMIT:
            raise StageError(answer.too_long)
        self._count("texts that the server found too long", 1)
        parts = list(islice(self._embed_halves(texts[0]), 1 if self.over_long == "truncate" else None))
        return [weighted_mean([window for window, _ in parts], [vector for _, vector in parts])]

    def _embed_halves(self, text: str) -> Iterator[tuple[Window, list[float]]]:
        for half in halves(text):
            answer = self._retrier.call(partial(self._api.embed, [half.text]))
            if answer.too_long is None:
                yield half, answer.vectors[0]
            elif len(half.text) < _SMALLEST_LIMIT:
                raise StageError(answer.too_long)
            else:
                yield from self._embed_halves(half.text)

    def _count(self, name: str, amount: int) -> None:
        if amount:
            self.context.count(name, amount)
