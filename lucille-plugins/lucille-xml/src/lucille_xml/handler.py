"""The XMLFileHandler."""

import random
import uuid
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, ClassVar

from lucille import (
    ConfigError,
    Document,
    Encoding,
    FieldName,
    FileHandler,
    LucilleError,
    Rejected,
    Settings,
    decode_pieces,
    setting,
)
from lucille_xml.ids import TextAtPath, XPathValue
from lucille_xml.records import BadRecord, RecordScanner, UnreadableXMLError, declared_encoding
from lucille_xml.xpath import XPath

_PIECE_BYTES = 2**16


class XMLOptions(Settings):
    """The settings that the handler and the connector share."""

    xml_root_path: str
    """The records' place, as element names from the root down: `/feed/a:entry`. It is not XPath."""
    xml_id_path: str | None = None
    """The place, written in the same way, of the element whose text is the id. Give this or `xpathIdPath`."""
    xpath_id_path: str | None = None
    """An XPath 1.0 expression that gives the id, starting from the record: `@sku`."""
    skip_empty_id: bool = False
    """Leaves out a record whose id is empty, in place of giving it a random one."""
    max_record_bytes: int = setting(1 << 28, ge=1)
    """A larger record fails."""
    encoding: Encoding | None = None
    """The text encoding, for files that declare none or a wrong one. A byte-order mark outranks it."""


class XMLFileHandler(FileHandler, XMLOptions):
    """Makes a document of each record of an XML file, with the record's source text in one field.

    The file is streamed, so it may have any size. XPathExtractor turns the text into fields. A malformed file fails
    at that point, and the records before it stay. The file's own entities are written out in the text. External DTDs
    and entities are never loaded.

    Example:
        xml {
          xmlRootPath: "/catalog/book"
          xpathIdPath: "@isbn"
        }
    """

    whole_file_sizes: ClassVar[range] = range(2**14, 2**22)

    output_field: FieldName = "xml"
    """The field for the record's text."""

    def __post_init__(self) -> None:
        if (self.xml_id_path is None) == (self.xpath_id_path is None):
            raise ConfigError('needs exactly one of "xmlIdPath" and "xpathIdPath"')
        if self.xml_id_path is not None and not f"{self.xml_id_path}/".startswith(f"{self.xml_root_path}/"):
            raise ConfigError(
                f'must be at or below "xmlRootPath", such as "{self.xml_root_path}/id". '
                'Both are plain paths from the root; for XPath, use "xpathIdPath"',
                at="xmlIdPath",
            )
        try:
            self._xpath = None if self.xpath_id_path is None else XPath(self.xpath_id_path)
        except ValueError as error:
            raise ConfigError(str(error), at="xpathIdPath") from None

    def read(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected]:
        return self._read(stream, source, random.SystemRandom())

    def read_whole(self, stream: BinaryIO, source: str, seed: int) -> Iterator[Document | Rejected]:
        if type(self).read is not XMLFileHandler.read:
            return self.read(stream, source)
        return self._read(stream, source, random.Random(seed))

    def _read(self, stream: BinaryIO, source: str, chance: random.Random) -> Iterator[Document | Rejected]:
        ids = XPathValue(self._xpath) if self._xpath else TextAtPath(self.xml_id_path or "")
        scanner = RecordScanner(self.xml_root_path, ids, self.max_record_bytes)
        pieces = iter(partial(stream.read, _PIECE_BYTES), b"")
        start = next(pieces, b"")
        encoding = self.encoding or declared_encoding(start) or "utf-8"
        records = without_id = 0
        try:
            for record in scanner.scan(decode_pieces(chain([start], pieces), encoding)):
                records += 1
                if isinstance(record, BadRecord):
                    reason = f"{source}, line {record.line}: {record.problem}"
                    yield Rejected(f"{source}:{record.line}#{record.number}", reason)
                    continue
                without_id += not record.id
                if record.id or not self.skip_empty_id:
                    doc_id = self.doc_id_prefix + (record.id or str(uuid.UUID(int=chance.getrandbits(128), version=4)))
                    yield Document.wrap({"id": doc_id, self.output_field: record.xml})
        except UnreadableXMLError as error:
            raise LucilleError(str(error)) from None
        except (UnicodeError, LookupError):
            raise LucilleError(
                f'it is not {encoding} text: set "encoding" to the one that it has, such as iso-8859-1 or utf-16'
            ) from None
        if not records:
            seen = ", ".join(scanner.paths_seen)
            self.context.log.warning('%s has nothing at "xmlRootPath" %s; it has %s', source, self.xml_root_path, seen)
            self.context.count('XML files with nothing at "xmlRootPath"')
        if without_id:
            fate = "left out" if self.skip_empty_id else "given a random id"
            self.context.log.warning("%s: %d of %d records have no id, and are %s", source, without_id, records, fate)
            self.context.count(f"XML records {fate}", without_id)

    def fingerprint(self) -> str:
        return f"{super().fingerprint()}:2"
