"""The two ways to find a record's id. Each follows the record's content as it is parsed."""

from functools import lru_cache
from typing import Protocol
from urllib.parse import quote

from lxml import etree

from lucille_xml.names import split_name
from lucille_xml.xpath import XPath


class IdFinder(Protocol):
    """Is told of one record after another."""

    def start(self, path: str, name: str, attributes: dict[str, str]) -> None: ...
    def end(self, path: str, name: str) -> None: ...
    def text(self, text: str) -> None: ...
    def take(self) -> str:
        """The id of the record that has just ended."""

    def discard(self) -> None:
        """Forgets the record that is open."""


class TextAtPath:
    """All the text inside the elements at one literal path."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._inside = False
        self._parts: list[str] = []

    def start(self, path: str, name: str, attributes: dict[str, str]) -> None:
        if path == self._path:
            self._inside = True

    def end(self, path: str, name: str) -> None:
        if path == self._path:
            self._inside = False

    def text(self, text: str) -> None:
        if self._inside:
            self._parts.append(text)

    def take(self) -> str:
        parts, self._parts = self._parts, []
        return "".join(parts)

    def discard(self) -> None:
        self._inside, self._parts = False, []


class XPathValue:
    """The value of an expression on the record alone.

    The tree is built from the parser's events, since the record's own text may lack entities and prefixes that
    were declared above it.
    """

    def __init__(self, xpath: XPath) -> None:
        self._xpath = xpath
        self._tree = etree.TreeBuilder()

    def start(self, path: str, name: str, attributes: dict[str, str]) -> None:
        tag, prefixes = _for_lxml(name)
        renamed = {}
        for key, value in attributes.items():
            attribute, prefix = _for_lxml(key)
            renamed[attribute] = value
            prefixes = prefixes | prefix
        self._tree.start(tag, renamed, prefixes)  # type: ignore[call-arg]  # The stubs lack `nsmap`.

    def end(self, path: str, name: str) -> None:
        self._tree.end(_for_lxml(name)[0])

    def text(self, text: str) -> None:
        self._tree.data(text)

    def take(self) -> str:
        tree, self._tree = self._tree, etree.TreeBuilder()
        return next(iter(self._xpath.texts(tree.close())), "")

    def discard(self) -> None:
        self._tree = etree.TreeBuilder()


@lru_cache(maxsize=1024)
def _for_lxml(name: str) -> tuple[str, dict[str | None, str]]:
    """A name as lxml spells it, and the declaration of its prefix."""
    uri, local, prefix = split_name(name)
    if not uri:
        return local, {}
    uri = quote(uri, safe=":/#?&=@+,;")  # lxml refuses a namespace that is no valid URI.
    return f"{{{uri}}}{local}", {prefix or None: uri}
