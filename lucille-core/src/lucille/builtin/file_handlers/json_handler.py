"""The JSON handler."""

from collections.abc import Iterator
from itertools import tee
from typing import BinaryIO, ClassVar

from lucille import ConfigError, Document, Encoding, FileHandler, HeldFile, Packed, Rejected, Split
from lucille.builtin.file_handlers.blocks import read_blocks, reads_as
from lucille.builtin.file_handlers.cutting import Cutter
from lucille.builtin.file_handlers.json_lines import split_lines
from lucille.builtin.file_handlers.json_records import RecordParser
from lucille.builtin.file_handlers.json_values import ValueSplitter, split_records, starts_json_lines
from lucille.builtin.file_handlers.text import decode_chunks, read_pieces
from lucille.tables import IdRule


class JsonFileHandler(FileHandler):
    """Reads JSON as one document for each object: JSON Lines, an array of any size, or a single object.

    The object's keys are the fields. Its id is its `id`, unless `idField` or `idFields` names others. A key that
    is repeated gives a list of its values. A record that is malformed, or has no id, fails alone.

    Example:
        json { idField: sku, blacklist: [supplier_note] }
    """

    whole_file_sizes: ClassVar[range] = range(2**14, 2**21)

    id_field: str | None = None
    """Key that holds the id, in place of `id`."""
    id_fields: list[str] = []
    """Keys whose values, joined by `_`, make the id. `idField` wins over this."""
    doc_id_format: str | None = None
    """A Java format for the id, such as `book-%s`, whose arguments are the id keys' values."""
    whitelist: list[str] = []
    """If given, the only top-level keys to keep."""
    blacklist: list[str] = []
    """Top-level keys to leave out."""
    encoding: Encoding = "utf-8"
    """The text encoding of files that have no byte-order mark."""

    def __post_init__(self) -> None:
        ids = IdRule(self.doc_id_prefix, self.id_field, self.id_fields, self.doc_id_format)
        self._parser = RecordParser(ids, self.whitelist, self.blacklist)
        for name in ids.fields or ["id"]:
            if name in self.blacklist:
                raise ConfigError(f'cannot hold "{name}", which the id is made from', at="blacklist")
            if self.whitelist and name not in self.whitelist:
                raise ConfigError(f'must hold "{name}", which the id is made from', at="whitelist")

    def read(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected]:
        texts = split_records(decode_chunks(read_pieces(stream), self.encoding))
        yield from self._parser.parse(texts, source, self._count)

    def read_splits(self, stream: BinaryIO, source: str) -> Iterator[Document | Rejected | Packed | Split]:
        if not reads_as(self, JsonFileHandler):
            yield from super().read_splits(stream, source)
            return
        pieces, probe = tee(read_pieces(stream))
        has_lines = starts_json_lines(next(decode_chunks(probe, self.encoding), ""))
        del probe  # Or all pieces would be kept for it.
        if has_lines:
            cutter = Cutter(read_blocks(pieces, self.encoding), stream, HeldFile.of(stream))
            yield from split_lines(cutter, self._parser, source, self.fingerprint(), self.context)
        else:
            yield from self._parser.parse(ValueSplitter(decode_chunks(pieces, self.encoding)), source, self._count)

    def fingerprint(self) -> str:
        return f"{super().fingerprint()}:4"

    def _count(self, name: str) -> None:
        self.context.count(name)
