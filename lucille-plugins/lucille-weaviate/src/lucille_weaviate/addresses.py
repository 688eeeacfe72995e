"""Where a Weaviate server listens: it has one address for REST and one for gRPC."""

from weaviate.connect import ProtocolParams

from lucille import parse_server_url

_GRPC_PORT = 50051
_EXAMPLE = 'host[:port] or "http://localhost:8080"'


def rest_address(text: str) -> ProtocolParams:
    return _parse(text, secure=True, default_port=None)


def grpc_address(text: str | None, rest: ProtocolParams) -> ProtocolParams:
    """The one that is given, or else the usual one for a server with that REST address."""
    if text is not None:
        return _parse(text, secure=rest.secure, default_port=None if rest.secure else _GRPC_PORT)
    if rest.host.endswith(".weaviate.cloud"):
        return ProtocolParams(host=f"grpc-{rest.host}", port=443, secure=True)
    if rest.host.endswith(".weaviate.network"):
        return ProtocolParams(host=rest.host.replace(".", ".grpc.", 1), port=443, secure=True)
    return ProtocolParams(host=rest.host, port=_GRPC_PORT, secure=rest.secure)


def as_url(address: ProtocolParams) -> str:
    return f"{'https' if address.secure else 'http'}://{address.host}:{address.port}"


def _parse(text: str, *, secure: bool, default_port: int | None) -> ProtocolParams:
    url = parse_server_url(
        text.strip() if "://" in text else f"{'https' if secure else 'http'}://{text.strip()}", example=_EXAMPLE
    )
    if url.path.strip("/"):
        raise ValueError(f"must be like {_EXAMPLE}, without a path")
    host = f"[{url.hostname}]" if ":" in str(url.hostname) else str(url.hostname)
    secure = url.scheme == "https"
    return ProtocolParams(host=host, port=url.port or default_port or (443 if secure else 80), secure=secure)
