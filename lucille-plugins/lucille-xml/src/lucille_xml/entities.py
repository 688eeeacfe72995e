"""Writes out a file's own entities in a record's text, so that the record can be parsed without the file."""

import re

from lucille_xml.names import TAG

_PREDEFINED = frozenset({"amp", "apos", "gt", "lt", "quot"})
_REFERENCE = re.compile(r"&([^\s#&;<]+);")
_MARKUP = re.compile(rf"<!\[CDATA\[.*?]]>|<!--.*?-->|<\?.*?\?>|(?P<tag>{TAG})|{_REFERENCE.pattern}", re.DOTALL)


class Entities:
    """The internal entities of one file. The parser has held their expansion to its limits before `expand` runs."""

    def __init__(self) -> None:
        self._values: dict[str, str] = {}

    def declare(self, name: str, value: str) -> None:
        if name not in _PREDEFINED:
            self._values.setdefault(name, value)

    def expand(self, xml: str) -> str:
        """Raises RecursionError for a chain of hundreds of entities."""
        return _MARKUP.sub(self._expand_markup, xml) if self._values and "&" in xml else xml

    def _expand_markup(self, markup: re.Match[str]) -> str:
        if markup["tag"]:
            return _REFERENCE.sub(self._expand_in_attribute, markup[0])
        return self.expand(self._values[markup[2]]) if markup[2] in self._values else markup[0]

    def _expand_in_attribute(self, reference: re.Match[str]) -> str:
        if (value := self._values.get(reference[1])) is None:
            return reference[0]
        return _REFERENCE.sub(self._expand_in_attribute, value).replace('"', "&quot;").replace("'", "&apos;")
