"""Local paths as `file:` URIs, spelt as Java spells them, since documents' ids are made from that spelling."""

import os
import re
from urllib.parse import quote

from lucille.system import IS_POSIX, path_from_uri_path

_UNESCAPED = "/;:@&=+$,-_.!~*'()"
_is_plain = re.compile(f"[A-Za-z0-9{re.escape(_UNESCAPED)}]*").fullmatch
_ILLEGAL = re.compile(r'[\s\x00-\x1f\x7f-\x9f"<>\\^`{|}\[\]]|%(?![0-9A-Fa-f]{2})')
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")
# A file has no query or fragment, so a ? or a # belongs to its path.
_FILE_URI = re.compile(r"file:(?=/)(?://(?P<host>[^/]*))?(?P<path>.*)", re.IGNORECASE | re.DOTALL)


def escape(path: str) -> str:
    """Percent-encodes the bytes of a name, so that one which is not valid UTF-8 also has a URI."""
    return path if _is_plain(path) else quote(os.fsencode(path), safe=_UNESCAPED)


def scheme_of(location: str) -> str:
    """The scheme in lower case, or "" for a path."""
    return found[1].lower() if (found := _SCHEME.match(location)) else ""


def path_to_uri(path: str) -> str:
    """The absolute URI of a path, which may be relative."""
    absolute = os.path.abspath(path).replace(os.sep, "/")  # noqa: PTH100 - links must stay unresolved
    return f"file:///{escape(absolute.lstrip('/'))}"


def reference_to_uri(reference: str) -> str:
    """A path or a URI from a config as its one absolute URI. Raises ValueError for a URI that is not valid.

    A path that exists as typed is that path. Another is percent-decoded, as in Java, if it is a valid URI's path.
    """
    scheme = scheme_of(reference)
    if "://" not in reference and os.path.lexists(reference):
        return path_to_uri(reference)
    if scheme in ("", "file"):
        return path_to_uri(to_path(reference) if scheme else _decoded(reference))
    if illegal := _ILLEGAL.search(reference):
        advice = "/" if illegal[0] == "\\" else quote(illegal[0])
        raise ValueError(f"is a URI, which cannot hold {illegal[0]!r}: write {advice} for it")
    return reference


def to_path(location: str) -> str:
    """The path that a `file:` URI stands for. Anything else is a path as written."""
    if location.startswith("file:///") and IS_POSIX and _is_plain(location):
        return location.removeprefix("file://")  # Most are, and each file of a listing comes here.
    if not (uri := _FILE_URI.fullmatch(location)):
        return location
    if uri["host"] not in (None, "", "localhost"):
        raise ValueError(f'{location} names the host "{uri["host"]}": write file:///absolute/path, or just a path')
    return _decoded(uri["path"])


def _decoded(path: str) -> str:
    return path if _ILLEGAL.search(path) else path_from_uri_path(path)
