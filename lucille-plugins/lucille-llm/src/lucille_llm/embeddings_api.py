"""One request to an embeddings API, and what its failure means."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import openai
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from lucille import retry_after
from lucille_llm.retries import Cause, RequestError
from lucille_llm.servers import excerpt

_ADVICE = {
    401: '; see "apiKey"',
    403: '; see "apiKey"',
    404: '; see "baseUrl" and "modelName"',
    429: '; see "rateLimit" and "concurrency"',
}
_TOO_LONG = re.compile(r"context length|context size|too long|too large|too many tokens|max\w* .{0,30}tokens", re.I)


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Usage(BaseModel):
    prompt_tokens: int | None = None


class _Answer(BaseModel):
    data: list[_Embedding]
    usage: _Usage | None = None


@dataclass
class Embeddings:
    """The answer to a request: a vector for each text, or else why the texts are too long."""

    vectors: list[list[float]]
    tokens_read: int | None = None
    too_long: str | None = None


@dataclass
class EmbeddingsApi:
    """One model behind an OpenAI client. `server` names it in messages."""

    client: openai.OpenAI
    server: str
    model: str
    dimensions: int | None
    seconds: float

    def embed(self, texts: Sequence[str]) -> Embeddings:
        """Raises RequestError."""
        server = self.server
        try:
            response = self.client.embeddings.with_raw_response.create(
                model=self.model, input=list(texts), dimensions=self.dimensions or openai.omit, encoding_format="float"
            )
            answer = _Answer.model_validate_json(response.content)
        except openai.APIStatusError as error:
            failure = self._explain(error)
            if failure.cause in (Cause.INPUT, Cause.ERROR) and _TOO_LONG.search(str(failure)):
                return Embeddings([], too_long=str(failure))
            raise failure from None
        except openai.APITimeoutError:
            raise RequestError(f'{server} did not answer in {self.seconds:g} s; see "timeout"', Cause.SLOW) from None
        except openai.APIConnectionError as error:
            message = f'cannot reach {server} ({error.__cause__ or error}); see "baseUrl"'
            raise RequestError(message, Cause.OUTAGE) from None
        except ValidationError:
            raise RequestError(f'the answer of {server} is not a list of vectors; see "baseUrl"', Cause.INPUT) from None
        vectors = [each.embedding for each in sorted(answer.data, key=lambda each: each.index)]
        if len(vectors) != len(texts):
            raise RequestError(f"{server} gave {len(vectors)} vectors for {len(texts)} texts", Cause.INPUT)
        if self.dimensions and (other := {len(vector) for vector in vectors} - {self.dimensions}):
            message = f'{server} ignores "dimensions": it gave vectors of {min(other)} numbers'
            raise RequestError(message, Cause.SETTINGS)
        return Embeddings(vectors, answer.usage.prompt_tokens if answer.usage else None)

    def _explain(self, error: openai.APIStatusError) -> RequestError:
        said = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
        without_key = re.sub(rf"(?<!\w){re.escape(self.client.api_key)}(?!\w)", "***", said)
        message = f"{self.server} answered {error.status_code} ({excerpt(without_key) or 'no reason given'})"
        if "insufficient_quota" in (error.code, error.type):
            return RequestError(message, Cause.SETTINGS)
        advice = _ADVICE.get(error.status_code, "")
        return RequestError(message + advice, Cause.of_status(error.status_code), retry_after(error.response.headers))
