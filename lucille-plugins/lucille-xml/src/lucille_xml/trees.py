"""Parses XML that a field holds."""

import copy
import re
from typing import Any

from lxml import etree

_DECLARATION = re.compile(r"\A\ufeff?(?:<\?xml\s[^>]*>)?")
_PREFIX = re.compile(r"<([^\W\d][\w.-]*):|\s([^\W\d][\w.-]*):[\w.-]+\s*=")


class TreeParser:
    """A parser for one thread. It expands internal entities, within libxml2's limit, and loads nothing external."""

    def __init__(self) -> None:
        # The text is already decoded, so the encoding that it declares must not count.
        self._parser = _make_parser("utf-8")
        self._bytes_parser = _make_parser(None)

    def parse(self, xml: str | bytes) -> tuple[etree._Element, bool]:
        """The root element, and whether there may be namespaces. Raises XMLSyntaxError for malformed XML."""
        if isinstance(xml, bytes):
            return etree.fromstring(xml, self._bytes_parser), True
        try:
            return etree.fromstring(xml.encode(), self._parser), "xmlns" in xml or "xml:" in xml
        except etree.XMLSyntaxError as error:
            if error.code != etree.ErrorTypes.NS_ERR_UNDEFINED_NAMESPACE:
                raise
            parent = etree.fromstring(_under_declarations(xml).encode(), self._parser)
            roots = parent.findall("*")
            if len(roots) != 1:
                raise
            root = copy.copy(roots[0])  # A copy is the root of a document of its own.
            root.tail = None
            return root, True


def _make_parser(encoding: str | None) -> etree.XMLParser:
    parser = etree.XMLParser(encoding=encoding, resolve_entities="internal", huge_tree=True, collect_ids=False)
    parser.resolvers.add(_NothingExternal())
    return parser


def _under_declarations(xml: str) -> str:
    """A record that was cut out of a file lacks the prefixes declared above it. This gives it a parent with them."""
    prefixes = {element or attribute for element, attribute in _PREFIX.findall(xml)} - {"xml", "xmlns"}
    declarations = "".join(f' xmlns:{prefix}="urn:unknown:{number}"' for number, prefix in enumerate(sorted(prefixes)))
    return f"<parent{declarations}>{_DECLARATION.sub('', xml, count=1)}</parent>"


class _NothingExternal(etree.Resolver):
    """Makes every external DTD empty, so that XML cannot pull in a file or a URL."""

    def resolve(self, system_url: str | None, public_id: str | None, context: Any, /) -> Any:
        return self.resolve_string("", context)
