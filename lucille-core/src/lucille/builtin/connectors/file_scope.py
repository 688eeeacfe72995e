"""Tells whether a connector's listing would give a file, without making the whole listing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from lucille import BucketStorage, Context, FileInfo, LucilleError, Storage, Unlisted
from lucille.builtin.connectors.file_filter import FileFilter
from lucille.builtin.file_uris import path_to_uri, scheme_of, to_path
from lucille.builtin.local_storage import LocalStorage

_NOT_LISTED = "the connector's paths and filters, as this process has them, do not include it"


@dataclass(frozen=True)
class FileScope:
    """The files that a FileConnector can list."""

    roots: Sequence[str]
    file_filter: FileFilter

    def find(self, uri: str, context: Context) -> FileInfo:
        """The file as a listing gives it now. Raises LucilleError or OSError if none would.

        A location outside the roots is not touched at all.
        """
        roots = [root for root in self.roots if _is_below(uri, root, context.storage(root))]
        if not roots:
            raise LucilleError(_NOT_LISTED)
        for root in roots:
            for found in self._list(uri, root, context.storage(root)):
                if isinstance(found, Unlisted):
                    raise LucilleError(found.reason)
                if found.uri == uri:
                    if not self.file_filter.accepts_name(found):
                        raise LucilleError(_NOT_LISTED)
                    return found
        raise LucilleError("it is gone, or is in a folder that this process does not have or does not enter")

    def _list(self, uri: str, root: str, storage: Storage) -> Iterator[FileInfo | Unlisted]:
        skips = partial(self.file_filter.skips, root)
        if isinstance(storage, LocalStorage) and uri != root:
            yield from storage.list_part(root, Path(to_path(uri)), skips)
        elif not any(skips(uri[:end]) for end in range(len(root.rstrip("/")), len(uri)) if uri[end] == "/"):
            yield from storage.list_files(uri, lambda folder: True)


def _is_below(uri: str, root: str, storage: Storage) -> bool:
    if isinstance(storage, BucketStorage):  # A bucket lists by prefix, so `data` brings `data2/` too.
        bucket, roots_bucket = (found[0] if (found := storage.uri_base.match(each)) else None for each in (uri, root))
        return bucket == roots_bucket and unquote(uri).startswith(unquote(root))
    if not f"{uri}/".startswith(f"{root.rstrip('/')}/"):
        return False
    if scheme_of(root) == "file":
        return path_to_uri(to_path(uri)) == uri  # Any other spelling could lead out again.
    return ".." not in unquote(uri).split("/")
