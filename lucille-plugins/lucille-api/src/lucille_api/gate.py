"""What a request must pass before it reaches any route."""

import base64
import hashlib
import hmac
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from fastapi import HTTPException, Response
from pydantic import SecretStr
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lucille_api.errors import error_response
from lucille_api.settings import is_loopback

PROBES = ("/v1/livez", "/v1/readyz")
MAX_BODY_BYTES = 1_000_000


@dataclass
class Gate:
    """The middleware that checks the caller's password, and limits the size of a body."""

    app: ASGIApp
    password: SecretStr | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_guarded = scope["type"] == "http" and scope["path"] not in PROBES
        refusal = self._refuse_caller(Headers(scope=scope)) if is_guarded else None
        await (refusal or self.app)(scope, _limited(receive), send)

    def _refuse_caller(self, headers: Headers) -> Response | None:
        if self.password is not None:
            if _gives_password(headers.get("authorization", ""), self.password):
                return None
            return error_response(
                401, "User authentication is required.", {"WWW-Authenticate": 'Basic realm="Lucille"'}
            )
        # A web page can reach loopback through a host name of its own, which the request then carries.
        if _names_loopback(headers.get("host", "")):
            return None
        return error_response(403, "Without a password, the server answers only as localhost.")


def _limited(receive: Receive) -> Receive:
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > MAX_BODY_BYTES:
            raise HTTPException(413, f"A body may have at most {MAX_BODY_BYTES:,} bytes.")
        return message

    return receive_within_limit


def _gives_password(authorization: str, password: SecretStr) -> bool:
    given = _password_in(authorization)
    wanted = password.get_secret_value().encode(errors="surrogateescape")
    return hmac.compare_digest(hashlib.sha256(given).digest(), hashlib.sha256(wanted).digest())


def _password_in(authorization: str) -> bytes:
    """The Bearer token, or the password of Basic authentication. It is empty if the header has neither."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip().encode("latin-1")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credentials.strip(), validate=True).partition(b":")[2]
    return b""


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
