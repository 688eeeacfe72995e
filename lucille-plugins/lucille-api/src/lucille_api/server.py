"""Opens the port, and serves the application on it."""

import logging
import socket

import uvicorn

from lucille import LucilleError, mask_urls
from lucille_api.app import create_app
from lucille_api.settings import ServerSettings, is_loopback

log = logging.getLogger("lucille.api")

_REQUEST_GRACE_SECONDS = 5


class _MaskingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return mask_urls(super().format(record))


def run_server(settings: ServerSettings) -> None:
    """Serves until a signal, and returns once the runs have stopped."""
    handler = logging.StreamHandler()
    handler.setFormatter(_MaskingFormatter("%(asctime)s %(levelname)-7s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler], force=True)
    for name in ("lucille.api", "uvicorn.access"):
        logging.getLogger(name).setLevel(logging.INFO)
    config = uvicorn.Config(
        create_app(settings),
        ssl_certfile=settings.cert_file,
        ssl_keyfile=settings.key_file,
        ws="none",
        log_config=None,
        timeout_graceful_shutdown=_REQUEST_GRACE_SECONDS,
    )
    try:
        config.load()
    except OSError as error:
        raise LucilleError(f"cannot load certFile and keyFile: {error.strerror}") from None
    is_ipv6 = ":" in settings.host
    host = f"[{settings.host}]" if is_ipv6 else settings.host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise LucilleError(f"cannot listen on {host}:{settings.port}: {error.strerror}") from None
    with listener:
        # asyncio sets this only on sockets of its own. Without it, each answer's body waits 40 ms behind its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if not settings.cert_file and not is_loopback(settings.host):
            log.warning("The password travels in the clear. Set certFile, or serve behind a proxy that has TLS.")
        if settings.token_file:
            log.info("Requests need the token in %s, as a Bearer token or as the password.", settings.token_file)
        elif settings.password is None:
            log.warning("Authentication is off: any user or program on this machine can run code as you.")
        url = f"{'https' if settings.cert_file else 'http'}://{host}:{listener.getsockname()[1]}"
        log.info("Listening on %s. The routes are shown at /swagger.", url)
        uvicorn.Server(config).run([listener])
