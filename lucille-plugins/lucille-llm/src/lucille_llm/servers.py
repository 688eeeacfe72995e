"""What the stages have in common in naming a server, and in quoting it."""

from typing import Annotated

import httpx
from pydantic import AfterValidator

from lucille import parse_server_url

_EXAMPLE = "http://localhost:11434"
_MAX_QUOTED = 300


def _check_url(url: str) -> str:
    # Azure's address has a query.
    parse_server_url(url.partition("?")[0], example=_EXAMPLE, allow_login=True)
    try:
        httpx.URL(url)  # The clients refuse more, such as a line break at the end.
    except httpx.InvalidURL:
        raise ValueError(f"must be like {_EXAMPLE}") from None
    return url


ServerUrl = Annotated[str, AfterValidator(_check_url)]


def host_of(url: str) -> str:
    """The host and port, without any password."""
    return httpx.URL(url).netloc.decode()


def excerpt(text: str) -> str:
    """One short line, where a proxy may answer with a whole page."""
    line = " ".join(text.split())
    return line if len(line) <= _MAX_QUOTED else f"{line[:_MAX_QUOTED]}..."
