"""One spelling for each URL, so that a page is requested once."""

import re
import string
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from urllib.parse import urljoin, urlsplit

import httpx

from lucille_web.client import parse_url

TRACKING_PARAMETERS = (
    *("utm_*", "gclid", "gbraid", "wbraid", "dclid", "fbclid", "msclkid", "yclid", "igshid", "twclid", "srsltid"),
    *("mc_cid", "mc_eid", "_ga", "_gl", "_hsenc", "_hsmi", "mkt_tok", "jsessionid", "phpsessid"),
)

_ESCAPE = re.compile("%([0-9a-fA-F]{2})")
_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_SESSION_IN_PATH = re.compile(r";jsessionid=[^/]*", re.IGNORECASE)
_INDEX_PAGE = re.compile(r"(?<=/)index\.html?$", re.IGNORECASE)


class Normalizer:
    """Makes links absolute, without fragments, passwords or the query parameters that match `ignored`."""

    def __init__(self, ignored: Sequence[str] = ()) -> None:
        self._ignored = [*TRACKING_PARAMETERS, *(pattern.lower() for pattern in ignored)]
        self._respell_cached = lru_cache(maxsize=4096)(self._respell)

    def normalize(self, link: str, base: str = "") -> str | None:
        """The link's URL, or None if it is not a valid http or https one."""
        path, question_mark, query = link.strip().partition("#")[0].partition("?")
        try:
            # A browser reads a backslash in a path as a slash.
            return self._respell_cached(urljoin(base, path.replace("\\", "/") + question_mark + query))
        except (ValueError, httpx.InvalidURL):
            return None

    def _respell(self, url: str) -> str:
        parts = urlsplit(url)
        path = _SESSION_IN_PATH.sub("", parts.path) or "/"
        query = "&".join(pair for pair in parts.query.split("&") if pair and not self._is_ignored(pair))
        target = _ESCAPE.sub(_respell_escape, f"{path}?{query}" if query else path).replace(" ", "%20")
        return str(parse_url(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{target}"))

    def _is_ignored(self, pair: str) -> bool:
        name = pair.partition("=")[0].lower()
        return any(fnmatchcase(name, pattern) for pattern in self._ignored)


def _respell_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[1], 16))
    return character if character in _UNRESERVED else escape[0].upper()


def origin_of(url: str) -> str:
    """The scheme, host and port of a normalized URL."""
    return url[: url.index("/", len("https://"))]


def folder_of(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[0] + "/"


def page_address(url: str) -> str:
    """What the URLs of one page share, if they differ only in scheme, `index.html` or the order of parameters."""
    path, _, query = url.partition("://")[2].partition("?")
    pairs = sorted(query.split("&"), key=lambda pair: pair.partition("=")[0])
    return f"{_INDEX_PAGE.sub('', path)}?{'&'.join(pairs)}"
