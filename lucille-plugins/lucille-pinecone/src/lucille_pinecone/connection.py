"""Reaching a Pinecone index: what the indexer and the stage share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import NamedTuple

from pinecone import Index, Pinecone, RetryConfig
from pinecone.errors import ApiError, PineconeConnectionError, PineconeTimeoutError, ResponseParsingError

from lucille import ApiKey, IndexerError, Settings, connection_failure, setting

DEFAULT_NAMESPACE = "default"
"""Java Lucille's. It is not Pinecone's own default, `__default__`."""

_UNUSABLE_STATES = ("Initializing", "InitializationFailed", "Terminating")


class OpenIndex(NamedTuple):
    """An index that takes requests, with its client."""

    client: Index
    host: str
    dimension: int | None


class PineconeSettings(Settings):
    """An index in Pinecone, and the key to it."""

    api_key: ApiKey
    """The project's API key."""
    index: str = setting(min_length=1)
    """The name of an existing index."""
    controller_host: str | None = None
    """Where indexes are looked up, such as Pinecone Local's `http://localhost:5080`. By default, Pinecone's cloud."""
    timeout: timedelta = setting(timedelta(seconds=60), gt=timedelta(0), tuning=True)
    """How long a request may take."""

    def create_client(self) -> Pinecone:
        return Pinecone(
            self.api_key.get_secret_value(),
            host=self.controller_host,
            timeout=self.timeout.total_seconds(),
            retry_config=RetryConfig(max_retries=0),
        )


def open_index(pinecone: Pinecone, name: str) -> OpenIndex:
    """Raises IndexerError unless the index exists and takes requests."""
    with translating_errors():
        description = pinecone.describe_index(name)
    if (state := description.status.state) in _UNUSABLE_STATES or description.host is None:
        raise IndexerError(f'the Pinecone index "{name}" is not ready: its state is {state}', fatal=True)
    return OpenIndex(pinecone.index(host=description.host), description.host, getattr(description, "dimension", None))


def is_valid_id(text: str) -> bool:
    return len(text) <= 512 and text.isascii() and "\0" not in text


@contextmanager
def translating_errors() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        status = error.status_code
        advice = {401: ". Check apiKey", 403: ". Check apiKey", 404: ". Check that the index exists"}.get(status, "")
        message = f"Pinecone answered {status}: {error.message}{advice}"
        raise IndexerError(message, status=status, fatal=status in (402, 404)) from error
    except (PineconeConnectionError, PineconeTimeoutError) as error:
        raise connection_failure("Pinecone", error, check="controllerHost") from error
    except ResponseParsingError as error:
        raise IndexerError(f"the server does not answer as Pinecone does: {error}", fatal=True) from error
