"""The Weaviate client's exceptions as IndexerError."""

import re

import grpc
import httpx
from weaviate.connect import ConnectionParams
from weaviate.exceptions import (
    InsufficientPermissionsError,
    UnexpectedStatusCodeError,
    WeaviateBaseError,
    WeaviateInsertInvalidPropertyError,
    WeaviateStartUpError,
)

from lucille import IndexerError, connection_failure
from lucille_weaviate.addresses import as_url

_UNREACHABLE = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
_ADVICE = {401: " Check weaviate.apiKey", 403: " Check weaviate.apiKey"}
# A node that is starting, stopping or full refuses each object in words alone, as it does a bad one.
_NODE_TROUBLE = re.compile(
    "resolve node name|shard is not ready|already shut or dropped|shutdown in progress|leader not found|"
    "store is read-only|not enough memory|consistency level|connection refused|context (canceled|deadline exceeded)"
)
CLIENT_ERRORS = (WeaviateBaseError, httpx.TransportError)


def status_of(reason: str) -> int | None:
    """403 or 503 if the key or the server is to blame, and not the object."""
    if "invalid" in reason:  # Such a reason may quote the object's text.
        return None
    if "insufficient permissions" in reason:
        return 403
    return 503 if _NODE_TROUBLE.search(reason) else None


def as_indexer_error(error: Exception, server: ConnectionParams) -> IndexerError:
    rest, rpc = as_url(server.http), as_url(server.grpc)
    if isinstance(error, UnexpectedStatusCodeError):
        status = 403 if isinstance(error, InsufficientPermissionsError) else error.status_code
        return IndexerError(f"{rest} answered {status}: {error.error}.{_ADVICE.get(status, '')}", status=status)
    if isinstance(error, WeaviateInsertInvalidPropertyError):  # Its own message repeats the whole document.
        return IndexerError('Weaviate takes no property called "vector": rename it, or make it the vectorField')
    # The client's own exceptions do not say what went wrong underneath.
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, httpx.TransportError):
            return connection_failure(rest, cause, check="weaviate.host and its certificate")
        if isinstance(cause, grpc.RpcError):
            code, details = cause.code(), cause.details() or ""
            if code in _UNREACHABLE:
                return IndexerError(f"cannot reach gRPC at {rpc} (weaviate.grpcHost): {details}", status=-1)
            if code == grpc.StatusCode.UNAUTHENTICATED or "unauthorized" in details:
                return IndexerError(f"{rpc} refused the login: {details}.{_ADVICE[401]}", status=401)
            if code == grpc.StatusCode.PERMISSION_DENIED:
                return IndexerError(f"{rpc} refused the write: {details}.{_ADVICE[403]}", status=403)
            if code == grpc.StatusCode.UNIMPLEMENTED:
                return IndexerError(f"{rpc} is not Weaviate's gRPC address. Set weaviate.grpcHost", fatal=True)
        cause = cause.__cause__ or cause.__context__
    return IndexerError(str(error), status=status_of(str(error)), fatal=isinstance(error, WeaviateStartUpError))
