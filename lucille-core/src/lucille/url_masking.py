"""Masks the user part and the query values of URLs, whatever their parameters are called.

The URLs that end up in messages are often not valid: a password has a slash that is not escaped, or a library quotes
only the path and the query. So they are not parsed by `urllib`, and where one can be read in two ways, more is masked.
"""

import re
from collections.abc import Iterator
from urllib.parse import unquote

MASK = "********"

WORD = re.compile(r'[^\s"<>]+')
"""As much of a message as can be one URL."""

_CLOSING_PUNCTUATION = "'`)],.:;?"
_URL_START = re.compile(r"[a-z][a-z0-9+.:-]*://|jdbc:", re.IGNORECASE)
_BEFORE_USER = re.compile(r"(jdbc:oracle:\w+:|://)")
_NAME = r"[\w.%$~+:\[\]-]++"
_FIRST_PARAMETER = re.compile(rf"[?;#]{_NAME}=")
_PATH_WITH_QUERY = re.compile(rf"[^/]*+/[^?]*+\?{_NAME}=")
_LATER_PARAMETER = re.compile(rf"&{_NAME}=")
_NAMED_VALUE = re.compile(rf"({_NAME}=)(?!=)(.*)", re.DOTALL)
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:@]*)(:[0-9]+)?")
_SHORTEST_KEY = 16  # A shorter query value, such as "true", may well be an ordinary word of a message.


def is_url(text: str) -> bool:
    return _URL_START.match(text) is not None and "\n" not in text


def mask_urls(text: str) -> str:
    """The text with the user part and the query values of each URL in it masked. Use it to show a URL."""
    if not any(sign in text for sign in ("://", "?", "jdbc:")):
        return text
    follows_query = False

    def mask_word(found: re.Match[str]) -> str:
        nonlocal follows_query
        word = found[0].rstrip(_CLOSING_PUNCTUATION)
        punctuation = found[0][len(word) :]
        if "://" in word or "jdbc:" in word or _PATH_WITH_QUERY.match(word):
            follows_query = follows_query or "?" in word
            return mask_url(word) + punctuation
        # A space in a query value has cut the URL, and this is the rest of it.
        if follows_query and (rest := _LATER_PARAMETER.search(word)):
            return word[: rest.start()] + _mask_query(word[rest.start() :]) + punctuation
        return found[0]

    return WORD.sub(mask_word, text)


def mask_url(url: str) -> str:
    """Masks a text that is one URL from end to end, even if it has spaces."""
    address, _, query = _split(url)
    return address + _mask_query(query)


def credentials_in(url: str) -> Iterator[str]:
    """The parts of a URL that are worth masking wherever they appear: its password, and values as long as a key."""
    _, users, query = _split(url)
    values = [parameter.partition("=")[2] for parameter in _parameters(query)]
    found = [value for value in values if len(value) >= _SHORTEST_KEY]
    for user in users:
        name, _, password = user.partition(":")
        if len(name) >= _SHORTEST_KEY:
            found.append(name)
        # A library that misreads a password takes its start for the port, and quotes that.
        found += [password, re.split("[/?#]", password)[0]]
    for credential in found:
        yield from (credential, unquote(credential))


def _split(url: str) -> tuple[str, list[str], str]:
    """The address with its user parts masked, those user parts, and the query with the sign that starts it."""
    parameter = _FIRST_PARAMETER.search(url)
    end = parameter.start() if parameter else len(url)
    if "@" in url[end:] and _ends_inside_password(url[:end]):
        parameter = _FIRST_PARAMETER.search(url, url.index("@", end))
        end = parameter.start() if parameter else len(url)

    # One value may list several URLs. Every second piece is what follows a scheme.
    pieces = _BEFORE_USER.split(url[:end])
    users = []
    for position in range(2, len(pieces), 2):
        user, _, host_and_path = pieces[position].rpartition("@")
        is_oracle = pieces[position - 1] != "://"
        if user and (is_oracle or not _starts_with_host(pieces[position])):
            users.append(user)
            pieces[position] = f"{MASK}@{host_and_path}"
    address, question_mark, bare_query = "".join(pieces).partition("?")
    return address, users, question_mark + bare_query + url[end:]


def _ends_inside_password(start_of_url: str) -> bool:
    _, separator, rest = start_of_url.rpartition("://")
    return bool(separator) and "@" not in rest and not _HOST_AND_PORT.fullmatch(rest.partition("/")[0])


def _starts_with_host(text: str) -> bool:
    """Whether what follows a scheme starts with a host, so that an @ further on belongs to the path.

    `me:12/34@host` does not, though 12 could be a port.
    """
    found = _HOST_AND_PORT.fullmatch(text.partition("/")[0])
    if found is None:
        return False
    host, port = found.groups()
    return not port or "." in host or host.startswith("[") or host == "localhost"


def _separator(query: str) -> str:
    return ";" if query.startswith(";") else "&"


def _parameters(query: str) -> list[str]:
    return query[1:].split(_separator(query))


def _mask_query(query: str) -> str:
    return query[:1] + _separator(query).join(map(_mask_parameter, _parameters(query)))


def _mask_parameter(parameter: str) -> str:
    if named := _NAMED_VALUE.fullmatch(parameter):
        name, value = named.groups()
        return name + MASK if value else name
    return MASK if parameter else ""
