"""Turns one listed file into documents."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

from lucille import Context, Document, FileInfo, LucilleError, Rejected
from lucille.builtin.connectors.archives import Allowance, Opener, gunzip, tar_entries, zip_entries
from lucille.builtin.connectors.file_document import CONTENT, describe_file, doc_id_of, explain, load_content
from lucille.builtin.connectors.file_filter import FileFilter
from lucille.builtin.connectors.file_options import FileOptions
from lucille.builtin.connectors.readers import Record
from lucille.builtin.file_handlers.by_extension import HandlersByExtension

_ARCHIVES = {".zip": zip_entries, ".tar": tar_entries}


@dataclass(slots=True)
class Reading:
    """What the reading of one listed file has shown, besides its documents."""

    is_partial: bool = False
    """Whether some of it was not read, so that documents which it did not give may still be in it."""
    claimants: list[str] = field(default_factory=list)
    """The URIs of the files packed in it whose records' ids are made from their names."""


@dataclass(frozen=True)
class FileReader:
    """Reads a file as its name and the settings say: as an archive, as records, or as one document."""

    options: FileOptions
    handlers: HandlersByExtension
    file_filter: FileFilter
    id_prefix: str
    context: Context
    smallest_split: float
    """A smaller file is not worth leaving to the lanes."""

    def doc_id(self, uri: str) -> str:
        return doc_id_of(uri, self.id_prefix)

    def needs_bytes(self, file: FileInfo) -> bool:
        return self.options.get_file_content or self.is_packed(file.name) or self.handlers.find(file.name) is not None

    def loads_content(self, file: FileInfo) -> bool:
        """Whether the file becomes one document that holds its bytes."""
        is_whole = not self.is_packed(file.name) and self.handlers.find(file.name) is None
        return is_whole and self.options.get_file_content and file.size <= self.options.max_content_bytes

    def read(
        self, file: FileInfo, open_file: Opener, reading: Reading, *, is_entry: bool = False
    ) -> Generator[Record, None, None]:
        """Yields the file's documents. For a fault of the file's it yields `Rejected`, and never raises."""
        try:
            if not is_entry and self.is_packed(file.name):
                with open_file() as stream:
                    yield from self._unpack(file, stream, reading)
            elif handler := self.handlers.find(file.name):
                if is_entry and handler.id_stem(file.uri) is not None:
                    reading.claimants.append(file.uri)
                with open_file() as stream:
                    if file.size >= self.smallest_split:
                        yield from handler.read_splits(stream, file.uri)
                    else:
                        yield from handler.read_packed(stream, file.uri)
            else:
                yield self._file_document(file, open_file)
        except Exception as error:
            reading.is_partial = True
            yield Rejected(self.doc_id(file.uri), f"cannot read {file.uri}: {explain(error)}")

    def claim_ids(self, uris: Iterable[str]) -> bool:
        """Claims the ids that these files' records get from their names. False if another file has some of them."""
        try:
            for uri in uris:
                if handler := self.handlers.find(uri):
                    handler.claim_ids(uri)
        except LucilleError:
            return False
        return True

    def _is_compressed(self, name: str) -> bool:
        return self.options.handle_compressed_files and name[-3:].lower() == ".gz"

    def _is_archive(self, name: str) -> bool:
        return self.options.handle_archived_files and name[-4:].lower() in _ARCHIVES

    def is_packed(self, name: str) -> bool:
        return self._is_compressed(name) or self._is_archive(name)

    def _unpack(self, file: FileInfo, stream: BinaryIO, reading: Reading) -> Iterator[Record]:
        if not file.size:
            raise LucilleError("it is empty")
        allowance = Allowance(file.size, self.options.max_expansion)
        name = file.uri.rpartition("/")[2]
        if self._is_compressed(file.name):
            name, stream = name[:-3], gunzip(stream, allowance)
        if not self._is_archive(name):
            unpacked = replace(file, uri=f"{file.uri}!{name}", name=name)
            yield from self.read(unpacked, lambda: stream, reading, is_entry=True)
            return
        for entry, open_entry in _ARCHIVES[name[-4:].lower()](stream, file.uri, allowance):
            if not self.file_filter.accepts_name(entry):
                self.context.count("filtered archive entries")
            elif self.file_filter.is_too_old(entry):
                self.context.count("filtered archive entries")
                reading.is_partial = True
            elif open_entry is None:
                self.context.count("skipped links and devices in archives")
            else:
                yield from self.read(entry, open_entry, reading, is_entry=True)

    def _file_document(self, file: FileInfo, open_file: Opener) -> Document:
        fields = describe_file(file, self.id_prefix)
        if self.options.get_file_content:
            fields[CONTENT] = load_content(open_file, file.size, self.options.max_content_bytes)
        return Document.wrap(fields)
