"""What the stages have in common in naming a server, and in quoting it."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator

from lucille import parse_server_url

_MAX_QUOTED = 300


def _check_url(url: str) -> str:
    # Azure's address has a query.
    parse_server_url(url.partition("?")[0], example="http://localhost:11434", allow_login=True)
    return url


ServerUrl = Annotated[str, AfterValidator(_check_url)]


def host_of(url: str) -> str:
    """The host and port, without any password."""
    return urlsplit(url).netloc.rpartition("@")[2]


def excerpt(text: str) -> str:
    """One short line, where a proxy may answer with a whole page."""
    line = " ".join(text.split())
    return line if len(line) <= _MAX_QUOTED else f"{line[:_MAX_QUOTED]}..."
