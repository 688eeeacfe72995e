"""Cuts a stream of XML into the exact source text of its records.

This uses expat, since lxml cannot tell where in the input an element begins and ends.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from xml.parsers import expat

from lucille_xml.entities import Entities
from lucille_xml.ids import IdFinder
from lucille_xml.names import SEPARATOR, TAG, written_name

MAX_DEPTH = 1_000
MAX_PATH_LENGTH = 100_000
MAX_ATTRIBUTES = 10_000  # lxml's time to add them grows with their square.
MAX_ENTITIES = 10_000  # Older versions of expat overflow the stack on a much longer chain of entities.
MAX_EXPANSION = 10  # Times the input's size, past the first megabyte. expat's own limit allows 100.
MAX_RECORD_NODES = 2_000_000  # Parsed, each takes about 250 bytes.
_TAG = re.compile(TAG.encode())


class Record(NamedTuple):
    """A record's id and text."""

    id: str
    xml: str


class BadRecord(NamedTuple):
    """A record that is past a limit."""

    number: int
    line: int
    problem: str


class UnreadableXMLError(Exception):
    """The input is malformed or past a limit. The message begins with the line."""


class RecordScanner:
    """Reads one file. It holds one record and one chunk of input at a time, and loads nothing external."""

    def __init__(self, record_path: str, ids: IdFinder, max_record_bytes: int) -> None:
        self._record_path = record_path
        self._ids = ids
        self._max_record_bytes = max_record_bytes
        self.paths_seen: dict[str, None] = {}
        """The first few paths that were not the records', to show to someone who finds none."""
        self._open_paths = [""]
        self._held = bytearray()  # The input from the byte `_held_from` on.
        self._held_from = 0
        self._needed_from = 0  # Where the open record began or, between records, the last tag.
        self._in_record = False
        self._records = 0
        self._record_line = 0
        self._record_nodes = 0
        self._problem = ""  # Why the open record is being passed over, if it is.
        self._own_entities = Entities()
        self._entities = 0
        self._expanded = 0
        self._finished: list[Record | BadRecord] = []

        self._parser = expat.ParserCreate("utf-8", SEPARATOR, intern=None)
        self._parser.namespace_prefixes = True
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._parser.CharacterDataHandler = self._text
        self._parser.EntityDeclHandler = self._declare_entity
        # An entity from an external DTD stays as written, so that ids which differ in one stay different.
        self._parser.SkippedEntityHandler = lambda name, _: self._text(f"&{name};")

    def scan(self, pieces: Iterable[str]) -> Iterator[Record | BadRecord]:
        """Yields each record that closes before any error."""
        for chunk in self._chunks(pieces):
            try:
                self._feed(chunk)
            except UnreadableXMLError:
                yield from self._finished
                raise
            yield from self._finished
            self._finished.clear()

    def _chunks(self, pieces: Iterable[str]) -> Iterator[bytes]:
        """The input in UTF-8, and then an empty chunk for its end."""
        chunk = bytearray()
        for piece in pieces:
            chunk += piece.encode()
            # expat rereads an unfinished token at each call, so the chunks grow with it to keep the work linear.
            if len(chunk) > len(self._held) // 4:
                yield bytes(chunk)
                chunk.clear()
        if chunk:
            yield bytes(chunk)
        yield b""

    def _feed(self, chunk: bytes) -> None:
        if not (self._held or self._held_from) and b"\0" in chunk[:4]:  # expat would switch to UTF-16.
            raise UnicodeError("it looks like UTF-16")
        self._held += chunk
        try:
            self._parser.Parse(chunk, not chunk)
        except expat.ExpatError as error:
            problem = expat.ErrorString(error.code) if chunk else "the file ends before its XML is complete"
            raise UnreadableXMLError(f"line {error.lineno}, column {error.offset + 1}: {problem}") from None
        if self._in_record:
            self._check_record_size(self._held_from + len(self._held) - self._needed_from)
        if self._problem or not self._in_record:
            self._needed_from = max(self._needed_from, self._parser.CurrentByteIndex)
        del self._held[: self._needed_from - self._held_from]
        self._held_from = self._needed_from
        if len(self._held) > self._max_record_bytes:
            raise self._error(f'a tag or a comment has over {self._max_record_bytes:,} bytes; see "maxRecordBytes"')

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        path = f"{self._open_paths[-1]}/{written_name(name)}"
        self._open_paths.append(path)
        if len(self._open_paths) > MAX_DEPTH + 1:
            raise self._error(f"elements are nested more than {MAX_DEPTH:,} deep")
        if len(path) > MAX_PATH_LENGTH:
            raise self._error(f"an element's path is longer than {MAX_PATH_LENGTH:,} characters")
        if len(attributes) > MAX_ATTRIBUTES:
            raise self._error(f"an element has more than {MAX_ATTRIBUTES:,} attributes")
        if self._entities:
            self._check_expansion(len("<a/>") + sum(map(len, attributes.values())))
        if not self._in_record:
            self._needed_from = self._parser.CurrentByteIndex
            if path != self._record_path:
                if len(self.paths_seen) < 5:
                    self.paths_seen[path] = None
                return
            self._in_record, self._record_line, self._record_nodes = True, self._parser.CurrentLineNumber, 0
            self._records += 1
        self._record_nodes += 1 + len(attributes)
        if self._record_nodes > MAX_RECORD_NODES:
            self._pass_over(f"it has more than the limit of {MAX_RECORD_NODES:,} elements and attributes")
        if not self._problem:
            self._ids.start(path, name, attributes)

    def _end(self, name: str) -> None:
        path = self._open_paths.pop()
        if not self._in_record:
            return
        if not self._problem:
            self._ids.end(path, name)
        if path == self._record_path:
            if not self._problem:
                self._cut_record()
            if self._problem:
                self._finished.append(BadRecord(self._records, self._record_line, self._problem))
            self._in_record, self._problem = False, ""

    def _cut_record(self) -> None:
        start = self._needed_from - self._held_from
        end = self._end_of_tag(start)
        if self._held[end - 2 : end] != b"/>":
            end = self._end_of_tag(self._parser.CurrentByteIndex - self._held_from)
        self._check_record_size(end - start)
        self._needed_from = self._held_from + end
        if self._problem:
            return
        try:
            xml = self._own_entities.expand(self._held[start:end].decode())
        except RecursionError:
            self._pass_over("its entities are nested too deeply")
        else:
            self._finished.append(Record(self._ids.take(), xml))

    def _pass_over(self, problem: str) -> None:
        if not self._problem:
            self._problem = problem
            self._ids.discard()

    def _text(self, text: str) -> None:
        if self._entities:
            self._check_expansion(len(text))
        if self._in_record and not self._problem:
            self._ids.text(text)

    def _end_of_tag(self, start: int) -> int:
        if tag := _TAG.match(self._held, start):
            return tag.end()
        raise self._error("a record comes out of an entity, so it has no text of its own; write it out in its place")

    def _declare_entity(self, name: str, is_parameter: bool, value: str | None, *external: object) -> None:
        if value is not None and not is_parameter:
            self._own_entities.declare(name, value)
        self._entities += 1
        if self._entities > MAX_ENTITIES:
            raise self._error(f"more than {MAX_ENTITIES:,} entities are declared")

    def _check_expansion(self, size: int) -> None:
        self._expanded += size
        if self._expanded > (1 << 20) + MAX_EXPANSION * (self._held_from + len(self._held)):
            raise self._error(f"entities expand the file more than {MAX_EXPANSION} times over")

    def _check_record_size(self, size: int) -> None:
        if size > self._max_record_bytes:
            self._pass_over(f'it has more than the limit of {self._max_record_bytes:,} bytes; see "maxRecordBytes"')

    def _error(self, problem: str) -> UnreadableXMLError:
        return UnreadableXMLError(f"line {self._parser.CurrentLineNumber}: {problem}")


def declared_encoding(start: bytes) -> str | None:
    """The encoding that the XML declaration at the start of a file names."""
    declared: list[str | None] = [None]
    parser = expat.ParserCreate()
    parser.XmlDeclHandler = lambda version, encoding, standalone: declared.append(encoding)
    with suppress(expat.ExpatError, LookupError, ValueError):  # expat itself decodes only a few encodings.
        parser.Parse(start[: start.find(b">") + 1])
    return declared[-1]
