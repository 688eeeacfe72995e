"""HTTP GETs of bounded size and duration, to checked addresses only."""

import base64
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from ipaddress import ip_network

import httpx
from pydantic import SecretStr

from lucille import ConfigError, LucilleError, Settings, setting
from lucille_web import addresses
from lucille_web.retries import BadStatus
from lucille_web.transport import CheckedTransport

MAX_REDIRECTS = 50
MAX_BODY_SECONDS = 600

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_PUBLIC_HEADERS = frozenset({"accept", "accept-encoding", "accept-language", "user-agent"})


class UnreadableBody(LucilleError):
    """A response's body is too large, too slow, or packed in a way that was not asked for."""


FETCH_ERRORS = (httpx.HTTPError, httpx.InvalidURL, addresses.RefusedAddress, UnreadableBody, BadStatus)
"""The ways in which fetching a URL fails."""


class MakesRequests(Settings):
    """A mixin for a component that fetches URLs."""

    allowed_addresses: list[str] = []
    """Link-local or cloud-metadata addresses that may be fetched after all, such as `169.254.7.1` or `fe80::/10`."""
    trust_proxy: bool = setting(False, tuning=True)
    """Lets a proxy fetch `http` URLs whose host only it can resolve, so that their address cannot be checked here."""

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            self._allowed = [ip_network(network, strict=False) for network in self.allowed_addresses]
        except ValueError as error:
            raise ConfigError(str(error), at="allowedAddresses") from None

    def checked_client(self, timeout: httpx.Timeout) -> httpx.Client:
        transport = CheckedTransport(self._allowed, trust_proxy=self.trust_proxy)
        return httpx.Client(transport=transport, timeout=timeout, headers={"Accept-Encoding": "gzip, deflate"})


def check_headers(headers: Mapping[str, SecretStr]) -> dict[str, str]:
    """The values of a `headers` setting. Raises ConfigError for one that could not be sent as a single header."""
    values = {name: value.get_secret_value().strip() for name, value in headers.items()}
    for name, value in values.items():
        if not _HEADER_NAME.fullmatch(name) or not value.isprintable():
            raise ConfigError("must be a header name with one line of text", at=("headers", name))
    return values


def parse_url(text: str) -> httpx.URL:
    """Raises httpx.InvalidURL, with a message that does not repeat the URL, since that may hold a password."""
    if " " in text:
        raise httpx.InvalidURL("a URL cannot hold a space; write it as %20")
    try:
        url = httpx.URL(text)
        host = url.host
    except (httpx.InvalidURL, UnicodeError):
        raise httpx.InvalidURL("the URL is malformed") from None
    if url.scheme not in ("http", "https") or not host:
        raise httpx.InvalidURL("a URL must start with http:// or https:// and a host")
    if not re.fullmatch(rb"[\w.:-]+", url.raw_host):
        raise httpx.InvalidURL("the URL's host is malformed")
    if not 0 <= (url.port or 0) <= 65535:
        raise httpx.InvalidURL("the URL's port is out of range")
    return url


def is_same_site(url: httpx.URL, other: httpx.URL) -> bool:
    """Whether `other` has the origin of `url`, or is its https version, so that it may get the same credentials."""
    is_upgrade = (url.scheme, other.scheme, url.port) == ("http", "https", None)
    return (url.host, url.port) == (other.host, other.port) and (url.scheme == other.scheme or is_upgrade)


@contextmanager
def get_once(client: httpx.Client, url: httpx.URL, headers: Mapping[str, str]) -> Iterator[httpx.Response]:
    """The response to one request, with its body unread. A redirect is not followed."""
    request = client.build_request("GET", url, headers=httpx.Headers(headers, encoding="utf-8"))
    try:
        response = client.send(request, stream=True)
    except UnicodeError:
        raise httpx.InvalidURL("the server redirects to a malformed URL") from None
    with closing(response):
        yield response


@contextmanager
def get(client: httpx.Client, url: httpx.URL, headers: Mapping[str, str] | None = None) -> Iterator[httpx.Response]:
    """The response after all redirects, with its body unread. Credentials do not follow a redirect to another site."""
    private = {**(headers or {}), **(basic_authorization(url.username, url.password) if url.userinfo else {})}
    public = {name: value for name, value in private.items() if name.lower() in _PUBLIC_HEADERS}
    target = url
    # Left to follow redirects itself, httpx would read their bodies, of whatever size.
    for _ in range(MAX_REDIRECTS + 1):
        # httpx logs each URL, so the password travels apart from it.
        target = target.copy_with(userinfo=b"")
        with get_once(client, target, private if is_same_site(url, target) else public) as response:
            if response.next_request is None:
                yield response
                return
        target = parse_url(str(response.next_request.url))
    raise httpx.TooManyRedirects(f"more than {MAX_REDIRECTS} redirects")


def redirect_target(response: httpx.Response) -> str | None:
    """The URL that a response redirects to, without a password or a fragment. Raises InvalidURL unless it is HTTP."""
    if response.next_request is None:
        return None
    target = parse_url(str(response.next_request.url))
    return f"{target.scheme}://{target.netloc.decode()}{target.raw_path.decode()}"


def basic_authorization(username: str, password: str) -> dict[str, str]:
    return {"Authorization": f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"}


def iter_body(response: httpx.Response, size: int) -> Iterator[bytes]:
    """The first `size` bytes of the body, unpacked, in pieces. The rest is not downloaded."""
    # One layer of gzip or deflate grows a network read a thousandfold at most. These have no such bound.
    packing = response.headers.get("Content-Encoding", "").lower()
    if "," in packing or packing in ("br", "zstd"):
        raise UnreadableBody(f'the server sent Content-Encoding "{packing}", not gzip or deflate as asked')
    deadline = time.monotonic() + MAX_BODY_SECONDS
    for chunk in response.iter_bytes():
        yield chunk[:size]
        if (size := size - len(chunk)) <= 0:
            return
        if time.monotonic() > deadline:
            raise UnreadableBody(f"the response was still arriving after {MAX_BODY_SECONDS} seconds")


def read_body(response: httpx.Response, size: int) -> bytes:
    return b"".join(iter_body(response, size))


def describe_failure(error: Exception) -> str:
    """One of the `FETCH_ERRORS`, as a reason to show."""
    return str(error) if isinstance(error, LucilleError | httpx.InvalidURL) else f"{type(error).__name__}: {error}"
