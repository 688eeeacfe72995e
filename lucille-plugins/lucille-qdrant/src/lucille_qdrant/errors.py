"""The Qdrant client's exceptions as IndexerError."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError

from pydantic import ValidationError
from qdrant_client.common.client_exceptions import ResourceExhaustedResponse
from qdrant_client.http.exceptions import ResponseHandlingException, UnexpectedResponse

from lucille import IndexerError, connection_failure

_ADVICE = {401: ". Check qdrant.apiKey", 403: ". Check qdrant.apiKey"}


@contextmanager
def translating_errors(url: str | None) -> Iterator[None]:
    try:
        yield
    except ResourceExhaustedResponse as error:
        raise IndexerError(f"{url} answered 429: {error}", status=429) from error
    except UnexpectedResponse as error:
        status = error.status_code or -1
        message = f"{url} answered {status}: {_reason(error)}{_ADVICE.get(status, '')}"
        # No document is to blame for a redirect, or for a collection that has gone.
        raise IndexerError(message, status=status, fatal=status == 404 or 300 <= status < 400) from error
    except (JSONDecodeError, AssertionError) as error:  # The client asserts that an answer has a result.
        raise _not_qdrant(url) from error
    except ResponseHandlingException as error:
        if isinstance(error.source, ValidationError):
            raise _not_qdrant(url) from error
        raise connection_failure(str(url), error.source, check="qdrant.caFile and clientCert") from error


def _not_qdrant(url: str | None) -> IndexerError:
    return IndexerError(f"{url} does not answer as Qdrant does. Check qdrant.url", fatal=True)


def _reason(error: UnexpectedResponse) -> str:
    try:
        return str(error.structured()["status"]["error"])
    except (ValueError, LookupError, TypeError):
        return error.reason_phrase
