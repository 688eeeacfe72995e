"""The connector that walks folders and buckets."""

import hashlib
import io
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from lucille import (
    ConfigError,
    Connector,
    ConnectorError,
    Document,
    FileInfo,
    Item,
    LucilleError,
    Publisher,
    ReadsFiles,
    SourceChanged,
    Storage,
    Tombstones,
    Tracking,
    Unlisted,
    setting,
)
from lucille.builtin.connectors.archives import Opener
from lucille.builtin.connectors.file_document import describe_file, explain, location_of, tombstone
from lucille.builtin.connectors.file_filter import FileFilter, folder_key
from lucille.builtin.connectors.file_options import FileOptions, FileState, FilterOptions
from lucille.builtin.connectors.file_reader import FileReader, Reading
from lucille.builtin.connectors.file_scope import FileScope
from lucille.builtin.connectors.file_splits import MAX_PREFETCH_BYTES, FileSplits, has_changed
from lucille.builtin.connectors.handed_files import FileReference, HandedFile
from lucille.builtin.connectors.overlap import run_overlapped
from lucille.builtin.connectors.readers import READERS, Record, digest_readers, with_readers
from lucille.builtin.file_handlers.by_extension import HandlersByExtension
from lucille.builtin.file_uris import path_to_uri, reference_to_uri, scheme_of, to_path
from lucille.builtin.local_storage import LocalStorage
from lucille.builtin.permissions import Permissions
from lucille.system import IS_POSIX

_Wait = Callable[[], object] | None
"""Where downloads overlap, it returns once all earlier files are published."""


class FileConnector(ReadsFiles, Connector):
    """Walks folders or buckets, and publishes each file, or the records in it.

    A file whose extension has a handler gives a document for each record. Any other gives one document, with
    `file_path`, `file_modification_date`, `file_size_bytes`, `file_creation_date` and `file_content`, whose id is the
    MD5 of its path. A file or subfolder that cannot be read, or a file that changes while it is read, counts as a
    failure, and the walk goes on.

    Example:
        {
          class: FileConnector
          paths: ["data"]
          filterOptions.excludes: ["\\\\..*"]
          fileHandlers { csv { idField: sku } }
        }
    """

    paths: list[str]
    """Files and folders, as paths or URIs. A path that does not exist as typed is read as a URI's, with `%20`."""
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
        self._move_targets = [folder for folder in (self._done_folder, self._error_folder) if folder]
        self._scope = FileScope(self._roots, FileFilter(self.filter_options, self._move_targets))
        self._handlers = HandlersByExtension(self.file_handlers, self.context)
        if self.file_options.read_permissions and (len(self.local_sources()) < len(self._roots) or not IS_POSIX):
            raise ConfigError("is only for local files on Linux or macOS", at=("fileOptions", "readPermissions"))

    def roots(self) -> Sequence[str]:
        return self._roots

    def inherited_fields(self) -> Sequence[str]:
        return [READERS] if self.file_options.read_permissions else []

    def before_replay(self, document: Document, item: str | None) -> None:
        """Hides a document whose file's readers have changed since it failed. The next run gives it the new ones."""
        if not self.file_options.read_permissions or item is None:
            return
        was_moved_away = self._error_folder is not None and not Path(to_path(item)).exists()
        if not was_moved_away and document.get(READERS) != list(_readers_of(item, Permissions())):
            document[READERS] = []

    def handed_file(self, reference: FileReference) -> HandedFile:
        """The split that loads a file which another process has listed, if this connector could have listed it too."""
        return HandedFile(
            name=reference.uri,
            size=reference.size,
            reference=reference,
            scope=self._scope,
            max_content_bytes=self.file_options.max_content_bytes,
        )

    def local_sources(self) -> Sequence[Path]:
        return [Path(to_path(root)) for root in self._roots if scheme_of(root) == "file"]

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
        filters = self.filter_options
        if filters.last_published_cutoff is not None and self.state is None:
            self.context.log.warning("filterOptions.lastPublishedCutoff has no effect without a block `state {}`")
        self._begin_pass(publisher)
        for root in self._roots:
            storage = self.context.storage(root)
            self._revoke_if_locked(publisher, root)
            listing = partial(storage.list_files, root, partial(self._filter.skips, root))
            self._read_listing(publisher, storage, _explained(listing, root))
        if self._move_targets and not filters.send_tombstones:
            return  # A file that is absent may only have been moved away.
        if self._unlisted:
            publisher.listing_partial()
        else:
            publisher.listing_complete()

    def execute_changes(self, publisher: Publisher, paths: Sequence[Path]) -> None:
        self._begin_pass(publisher)
        changed = set(paths)
        outermost = sorted(path for path in changed if changed.isdisjoint(path.parents))
        roots = [(root, Path(to_path(root))) for root in self._roots if scheme_of(root) == "file"]
        has_whole_root = any(folder in changed or not folder.exists() for _, folder in roots)
        if has_whole_root or self._move_targets or self.collapse or any(map(self._may_have_namesake, outermost)):
            self.execute(publisher)
            return
        complete = []
        for root, folder in roots:
            storage = self.context.storage(root)
            assert isinstance(storage, LocalStorage)
            for path in outermost:
                if path.is_relative_to(folder):
                    uri, unlisted_before = path_to_uri(str(path)), self._unlisted
                    listing = partial(storage.list_part, root, path, partial(self._filter.skips, root))
                    self._read_listing(publisher, storage, _explained(listing, uri))
                    if self._unlisted == unlisted_before:
                        complete.append(uri)
        publisher.listing_partial(complete)

    def _may_have_namesake(self, path: Path) -> bool:
        """Whether records at this path may get ids from a file's name, so that only a whole pass shows a clash."""
        if path.is_file() and not self._reader.is_packed(path.name):
            handlers = [self._handlers.find(path.name)]
        else:
            handlers = [self._handlers.find(f".{extension}") for extension in self.file_handlers]
        return any(
            each and each.id_stem("a/x") is not None and each.id_stem("a/x") == each.id_stem("b/x") for each in handlers
        )

    def _begin_pass(self, publisher: Publisher) -> None:
        options = self.file_options
        self._filter = FileFilter(self.filter_options, self._move_targets)
        self._reader = FileReader(
            options, self._handlers, self._filter, self.doc_id_prefix, self.context, publisher.smallest_split
        )
        self._settings_digest = self._digest_settings()
        self._permissions = Permissions() if options.read_permissions else None
        self._unlisted = 0

    def _read_listing(self, publisher: Publisher, storage: Storage, listing: Iterator[FileInfo | Unlisted]) -> None:
        files = self._select(publisher, listing)
        lanes_can_read = publisher.smallest_split < math.inf and self.fetcher_class is None
        self._splits = FileSplits(self._reader, storage, int(publisher.smallest_split)) if lanes_can_read else None
        if storage.concurrent_reads > 1:
            run_overlapped(partial(self._publish, publisher, storage), files, storage.concurrent_reads)
        else:
            for file in files:
                if self._done_folder or not self._skip_if_unchanged(publisher, file):
                    self._publish(publisher, storage, file)
                elif self._splits:
                    self._splits.end_streak()

    def _digest_settings(self) -> str:
        """A digest of the settings that decide a file's documents. It is part of every file's version."""
        options, filters = self.file_options, self.filter_options
        reading = [options.get_file_content, options.handle_archived_files, options.handle_compressed_files]
        entry_filters = [filters.includes, filters.excludes] if options.handle_archived_files else []
        patterns = [[pattern.source for pattern in each] for each in entry_filters]
        settings = repr([self.doc_id_prefix, self.collapse, self._handlers.fingerprints(), reading, patterns])
        return hashlib.blake2b(settings.encode(), digest_size=8).hexdigest()

    def _version(self, file: FileInfo) -> str:
        version = f"{file.size}:{file.modified_ns}:{file.tag}:{self._settings_digest}"
        return version if file.readers is None else f"{version}:{digest_readers(file.readers)}"

    def _select(self, publisher: Publisher, listing: Iterator[FileInfo | Unlisted]) -> Iterator[FileInfo]:
        """Yields the files to read, and accounts for the others."""
        for found in listing:
            if isinstance(found, Unlisted):
                self._unlisted += 1
                publisher.reject(self._reader.doc_id(found.uri), f"cannot list {found.uri}: {found.reason}")
                self._revoke_if_locked(publisher, found.uri)
                continue
            if self._permissions is not None:
                found.readers = _readers_of(found.uri, self._permissions)
            if self._filter.accepts_all:
                yield found
            elif not self._filter.accepts_name(found):
                self.context.count("filtered files")
                if self.sync is None:
                    publisher.keep(found.uri)  # A tombstone would say that the file is gone.
            elif self._filter.is_too_old(found) and not _has_other_readers(publisher, found):
                self.context.count("filtered files")
                publisher.keep(found.uri)
                if publisher.remembered(found.uri):
                    self._claim_ids(publisher, found)
            else:
                yield found

    def _revoke_if_locked(self, publisher: Publisher, uri: str) -> None:
        """Hides the documents below a folder that this run is locked out of, as their readers cannot be known."""
        if self._permissions is not None and _is_locked(to_path(uri)):
            publisher.revoke(uri)

    def _skip_if_unchanged(self, publisher: Publisher, file: FileInfo) -> bool:
        return self._claim_ids(publisher, file) and publisher.skip_if_unchanged(file.uri, self._version(file))

    def _claim_ids(self, publisher: Publisher, file: FileInfo) -> bool:
        """Claims the ids that a file's records get from its name, and returns False if a namesake has them.

        So a file that may not be read in this run does not lose them.
        """
        if not self.file_handlers:
            return True
        if not self._reader.is_packed(file.name):
            return self._reader.claim_ids([file.uri])
        known = publisher.remembered(file.uri)
        if known is None or known.version != self._version(file):
            return True
        return self._reader.claim_ids((known.data or {}).get("claimants", []))

    def _publish(self, publisher: Publisher, storage: Storage, file: FileInfo, wait_for_turn: _Wait = None) -> None:
        if _has_other_readers(publisher, file):
            publisher.revoke(file.uri)
        with publisher.item(file.uri, self._version(file)) as item:
            if self._done_folder:
                item.on_confirmed(partial(self._move, storage, file, self._done_folder))
                item.leaves_source()
            if self._error_folder:
                item.on_failed(partial(self._move, storage, file, self._error_folder))
            if not item.changed and self._stays_unchanged(publisher, item, file, wait_for_turn):
                return
            reading = Reading()
            if not self._leave_to_lanes(publisher, file, wait_for_turn):
                self._read(publisher, storage, item, file, reading, wait_for_turn)
            if reading.claimants or file.readers is not None:
                readers = None if file.readers is None else digest_readers(file.readers)
                item.remember({"claimants": reading.claimants, "readers": readers})

    def _stays_unchanged(self, publisher: Publisher, item: Item, file: FileInfo, wait_for_turn: _Wait) -> bool:
        """Whether a file is still unchanged when its turn comes. It is not if an earlier file brings one of its ids."""
        if self._splits:
            self._splits.end_streak()
        if wait_for_turn:
            wait_for_turn()
        return not item.changed and self._claim_ids(publisher, file)

    def _leave_to_lanes(self, publisher: Publisher, file: FileInfo, wait_for_turn: _Wait) -> bool:
        """Publishes the file as a split if it can, and says whether it did."""
        if (split := self._split_of(publisher, file)) is None:
            return False
        if wait_for_turn:
            wait_for_turn()
        if not self._reader.claim_ids([file.uri]):
            return False  # Reading it gives the reason.
        publisher.publish_record(split)
        return True

    def _split_of(self, publisher: Publisher, file: FileInfo) -> Record | None:
        if self._splits is None:
            return None
        if not publisher.hands_off_files:
            split = self._splits.split_of(file)
            return split if split is None or file.readers is None else with_readers(split, file.readers)
        if file.size < publisher.smallest_split or not self._reader.loads_content(file):
            return None
        fields = describe_file(file, self.doc_id_prefix)
        if file.readers is not None:
            fields[READERS] = list(file.readers)
        reference = FileReference(self.name, file.uri, file.size, file.modified_ns, file.tag, fields)
        return self.handed_file(reference).for_runner(publisher.smallest_split)

    def _read(
        self, publisher: Publisher, storage: Storage, item: Item, file: FileInfo, reading: Reading, wait_for_turn: _Wait
    ) -> None:
        open_file: Opener = partial(self.context.open if self.fetcher_class else storage.open, file.uri)
        needs_bytes = self._reader.needs_bytes(file)
        if wait_for_turn:
            if file.size <= MAX_PREFETCH_BYTES and needs_bytes:
                open_file = _prefetched(open_file)
            wait_for_turn()
        for record in self._reader.read(file, open_file, reading):
            publisher.publish_record(record if file.readers is None else with_readers(record, file.readers))
            del record  # Or a large one would stay in memory while the next is loaded.
        if needs_bytes and has_changed(storage, file):
            item.incomplete()
            publisher.reject(self._reader.doc_id(file.uri), str(SourceChanged.while_reading(file.uri)))
        elif reading.is_partial:
            publisher.keep(file.uri)  # Records that were not reached are not gone.

    def _move(self, storage: Storage, file: FileInfo, folder: str) -> None:
        try:
            if scheme_of(folder) == "file":  # It is there after any run that read a file, as with CSVConnector.
                Path(to_path(folder)).mkdir(parents=True, exist_ok=True)
            if storage.has_changed(file):
                self.context.warn(f"{file.uri} has changed since it was read, so it stays for the next run.")
            else:
                storage.move(file.uri, folder)
        except (OSError, LucilleError) as error:
            raise ConnectorError(f"cannot move {file.uri} to {folder}: {explain(error)}") from error


def _readers_of(uri: str, permissions: Permissions) -> tuple[str, ...]:
    try:
        return permissions.readers(to_path(uri))
    except OSError:
        return ()  # In doubt, nobody is named.


def _has_other_readers(publisher: Publisher, file: FileInfo) -> bool:
    """Whether the index may hold documents of this file with readers that it no longer has."""
    if file.readers is None or (known := publisher.remembered(file.uri)) is None:
        return False
    return bool((known.data or {}).get("readers") != digest_readers(file.readers))


def _is_locked(path: str) -> bool:
    try:
        return Path(path).is_dir() and not os.access(path, os.R_OK | os.X_OK)
    except PermissionError:
        return True


def _explained(listing: Callable[[], Iterator[FileInfo | Unlisted]], root: str) -> Iterator[FileInfo | Unlisted]:
    try:
        yield from listing()
    except (OSError, LucilleError) as error:
        raise ConnectorError(f"cannot list {root}: {explain(error)}") from error


def _prefetched(open_file: Opener) -> Opener:
    """Downloads a file now. If that fails it is opened again in its turn, when an error is accounted for."""
    with suppress(Exception), open_file() as stream:
        return partial(io.BytesIO, stream.read())
    return open_file
