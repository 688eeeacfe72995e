import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from lucille import (
    ConfigError,
    Connector,
    ConnectorError,
    FileInfo,
    LucilleError,
    Publisher,
    ReadsFiles,
    Storage,
    Tombstones,
    Tracking,
    Unlisted,
    setting,
)
from lucille.builtin.connectors.archives import Opener
from lucille.builtin.connectors.file_filter import FileFilter, folder_key
from lucille.builtin.connectors.file_options import FileOptions, FileState, FilterOptions, Reference
from lucille.builtin.connectors.file_reader import FileReader, Unreadable, explain, location_of, tombstone
from lucille.builtin.connectors.overlap import run_overlapped
from lucille.builtin.file_handlers.by_extension import HandlersByExtension
from lucille.builtin.file_uris import reference_to_uri, scheme_of

MAX_PREFETCH_BYTES = 4 * 2**20


class FileConnector(ReadsFiles, Connector):
    """Walks folders or buckets, and publishes each file, or the records in it.

    A file whose extension has a handler gives a document for each record. Any other gives one document, with
    `file_path`, `file_modification_date`, `file_size_bytes`, `file_creation_date` and `file_content`, whose id is the
    MD5 of its path. A file or subfolder that cannot be read counts as a failure, and the walk goes on.

    Example:
        {
          class: FileConnector
          paths: ["data"]
          filterOptions.excludes: ["\\\\..*"]
          fileHandlers { csv { idField: sku } }
        }
    """

    paths: list[Reference]
    """Files and folders, as paths or URIs. Either is percent-encoded: write `%20` for a space."""
    filter_options: FilterOptions = setting(default_factory=FilterOptions)
    """Which files are read."""
    file_options: FileOptions = setting(default_factory=FileOptions)
    """How files are read, and what becomes of them."""
    file_handlers: dict[str, dict[str, Any]] = {}
    """A handler's settings for each extension. `csv`, `json`, `jsonl` and `xml` need no `class`."""
    state: FileState | None = None
    """Remembers what was published, for `publishMode`, `lastPublishedCutoff` and `sendTombstones`."""

    def __post_init__(self) -> None:
        if self.filter_options.publish_mode == "incremental" and self.state is None:
            raise ConfigError("needs a block `state {}` to be incremental", at=("filterOptions", "publishMode"))

    def check(self) -> None:
        self._roots = [self._resolve(path, at=("paths", position)) for position, path in enumerate(self.paths)]
        self._done_folder = self._move_target(self.file_options.move_to_after_processing, "moveToAfterProcessing")
        self._error_folder = self._move_target(self.file_options.move_to_error_folder, "moveToErrorFolder")
        self._handlers = HandlersByExtension(self.file_handlers, self.context)

    def tracking(self) -> Tracking | None:
        if self.state is None or not self.state.enabled:
            return None
        filters = self.filter_options
        make = partial(tombstone, id_prefix=self.doc_id_prefix)
        locate = partial(location_of, id_prefix=self.doc_id_prefix)
        return Tracking(
            skips_unchanged=filters.publish_mode == "incremental",
            rest=filters.last_published_cutoff,
            runs_before_expiration=self.state.runs_before_expiration,
            tombstones=Tombstones(locate=locate, make=make, repeat=not self.state.perform_deletions)
            if filters.send_tombstones
            else None,
        )

    def _resolve(self, reference: str, at: tuple[str | int, ...]) -> str:
        try:
            if reference.startswith("classpath:"):
                raise ValueError("cannot be on the class path: give a path, or a storage's URI")
            uri = reference_to_uri(reference)
            self.context.storage(uri)
        except ValueError as error:
            raise ConfigError(str(error), at=at) from None
        if scheme_of(uri) == "file" and ("?" in reference or "#" in reference):
            self.context.log.warning('The path "%s" ends at its ? or #. To keep them, write %%3F and %%23', reference)
        return uri

    def _move_target(self, reference: str | None, key: str) -> str | None:
        if reference is None:
            return None
        at = ("fileOptions", key)
        if len(self._roots) > 1:
            raise ConfigError("cannot be used with more than one path", at=at)
        target = self._resolve(reference, at)
        for root in self._roots:
            if scheme_of(root) != scheme_of(target):
                raise ConfigError("must be in the same storage as the path", at=at)
            if folder_key(root) == folder_key(target):
                raise ConfigError("cannot be the folder that is read", at=at)
        return target

    def execute(self, publisher: Publisher) -> None:
        filters, options = self.filter_options, self.file_options
        if filters.last_published_cutoff is not None and self.state is None:
            self.context.log.warning("filterOptions.lastPublishedCutoff has no effect without a block `state {}`")
        targets = [folder for folder in (self._done_folder, self._error_folder) if folder]
        self._filter = FileFilter(filters, targets)
        self._reader = FileReader(options, self._handlers, self._filter, self.doc_id_prefix, self.context)
        self._settings_digest = self._digest_settings()
        self._listed_all = True
        for root in self._roots:
            storage = self.context.storage(root)
            files = self._list(publisher, storage, root)
            if storage.concurrent_reads > 1:
                run_overlapped(partial(self._publish, publisher, storage), files, storage.concurrent_reads)
            else:
                for file in files:
                    if self._done_folder or not publisher.skip_if_unchanged(file.uri, self._version(file)):
                        self._publish(publisher, storage, file)
        is_whole = filters.send_tombstones or not (targets or filters.last_modified_cutoff is not None)
        if self._listed_all and is_whole:
            publisher.listing_complete()

    def _digest_settings(self) -> str:
        """Of the settings that decide a file's documents: when they change, so does every file's version."""
        options, filters = self.file_options, self.filter_options
        reading = [options.get_file_content, options.handle_archived_files, options.handle_compressed_files]
        entry_filters = [filters.includes, filters.excludes] if options.handle_archived_files else []
        patterns = [[pattern.source for pattern in each] for each in entry_filters]
        settings = repr([self.doc_id_prefix, self.collapse, self._handlers.fingerprints(), reading, patterns])
        return hashlib.blake2b(settings.encode(), digest_size=8).hexdigest()

    def _version(self, file: FileInfo) -> str:
        return f"{file.size}:{file.modified_ns}:{file.tag}:{self._settings_digest}"

    def _list(self, publisher: Publisher, storage: Storage, root: str) -> Iterator[FileInfo]:
        """The files to read. The others are accounted for here."""
        for found in _listing(storage, root, self._filter.skips):
            if isinstance(found, Unlisted):
                self._listed_all = False
                publisher.reject(self._reader.doc_id(found.uri), f"cannot list {found.uri}: {found.reason}")
            elif self._filter.accepts_all or self._filter.accepts(found):
                yield found
            else:
                publisher.keep(found.uri)
                self.context.count("filtered files")

    def _publish(
        self, publisher: Publisher, storage: Storage, file: FileInfo, wait_for_turn: Callable[[], object] | None = None
    ) -> None:
        with publisher.item(file.uri, self._version(file)) as item:
            if self._done_folder:
                item.on_confirmed(partial(_move, storage, file.uri, self._done_folder))
            if self._error_folder:
                item.on_failed(partial(_move, storage, file.uri, self._error_folder))
            if not item.changed and wait_for_turn:
                wait_for_turn()  # An earlier file may yet bring one of its ids.
            if not item.changed:
                return
            open_file: Opener = partial(self.context.open if self.fetcher_class else storage.open, file.uri)
            if wait_for_turn:
                if file.size <= MAX_PREFETCH_BYTES and self._reader.needs_bytes(file):
                    open_file = _prefetched(open_file)
                wait_for_turn()
            for record in self._reader.read(file, open_file):
                publisher.publish_record(record)
                if isinstance(record, Unreadable):
                    publisher.keep(file.uri)  # Records that were not reached are not gone.


def _listing(storage: Storage, root: str, skip: Callable[[str], bool]) -> Iterator[FileInfo | Unlisted]:
    try:
        yield from storage.list_files(root, skip)
    except (OSError, LucilleError) as error:
        raise ConnectorError(f"cannot list {root}: {explain(error)}") from error


def _prefetched(open_file: Opener) -> Opener:
    """Downloads a file now. If that fails it is opened again in its turn, when an error is accounted for."""
    with suppress(Exception), open_file() as stream:
        return partial(io.BytesIO, stream.read())
    return open_file


def _move(storage: Storage, uri: str, folder: str) -> None:
    try:
        storage.move(uri, folder)
    except (OSError, LucilleError) as error:
        raise ConnectorError(f"cannot move {uri} to {folder}: {explain(error)}") from error
