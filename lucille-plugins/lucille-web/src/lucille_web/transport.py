"""The HTTP transport: it checks each address, and uses the proxy that the environment names."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import httpcore
import httpx

from lucille import LucilleError
from lucille_web import addresses


class CheckedTransport(httpx.BaseTransport):
    """Sends a request straight to its host or through a proxy, unless the host's address is refused."""

    def __init__(self, allowed: Sequence[addresses.Network], *, trust_proxy: bool) -> None:
        self._allowed = allowed
        self._trust_proxy = trust_proxy
        self._direct = _DirectTransport(allowed)
        urls = getproxies()
        self._proxies = {
            scheme: _proxy_transport(scheme, url)
            for scheme in ("http", "https")
            if (url := urls.get(scheme) or urls.get("all"))
        }

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        proxy = self._proxies.get(request.url.scheme)
        if proxy is None or proxy_bypass(request.url.netloc.decode()):
            return self._direct.handle_request(request)
        self._check_before_proxy(request.url)
        return proxy.handle_request(request)

    def close(self) -> None:
        for transport in (self._direct, *self._proxies.values()):
            transport.close()

    def _check_before_proxy(self, url: httpx.URL) -> None:
        try:
            addresses.resolve(url.raw_host.decode(), url.port or 0, self._allowed)
        except (OSError, UnicodeError):
            # Often only the proxy can resolve a name. With TLS, the host must still prove that it has that name.
            if url.scheme != "https" and not self._trust_proxy:
                raise addresses.RefusedAddress(
                    f"{url.host} cannot be resolved here, so the address that the proxy would use cannot be checked. "
                    "Use https, or set trustProxy if the proxy refuses cloud-metadata addresses itself"
                ) from None


def _proxy_transport(scheme: str, url: str) -> httpx.HTTPTransport:
    try:
        return httpx.HTTPTransport(
            proxy=url if "://" in url else f"http://{url}", limits=httpx.Limits(max_connections=None)
        )
    except (ValueError, httpx.InvalidURL):
        raise LucilleError(f"{scheme.upper()}_PROXY or ALL_PROXY must be a URL such as http://proxy:3128") from None


class _CheckedBackend(httpcore.SyncBackend):
    """Connects to the very address that was checked, so that a second DNS answer cannot differ from the first."""

    def __init__(self, allowed: Sequence[addresses.Network]) -> None:
        self._allowed = allowed

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.NetworkStream:
        try:
            *others, last = addresses.resolve(host, port, self._allowed)
        except (OSError, UnicodeError) as error:
            raise httpcore.ConnectError(f"cannot resolve {host}: {error}") from error
        for address in others:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return super().connect_tcp(address, port, timeout, local_address, socket_options)
        return super().connect_tcp(last, port, timeout, local_address, socket_options)


class _DirectTransport(httpx.HTTPTransport):
    def __init__(self, allowed: Sequence[addresses.Network]) -> None:
        # httpx has no argument for the network backend, so this builds the pool that its constructor would.
        self._pool = httpcore.ConnectionPool(
            ssl_context=httpx.create_ssl_context(),
            max_connections=None,  # The callers limit how many requests overlap.
            max_keepalive_connections=64,
            keepalive_expiry=5,
            network_backend=_CheckedBackend(allowed),
        )
