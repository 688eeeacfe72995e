"""Files that a worker on another machine loads for itself, from storage that it shares with the runner."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import msgspec

from lucille import Context, LucilleError, Split, Storage
from lucille.builtin.connectors.file_document import CONTENT, explain, load_content
from lucille.builtin.connectors.file_scope import FileScope
from lucille.builtin.connectors.file_splits import has_changed

_LARGEST_DEAD_LETTER = 32 * 2**20
_SHARE_IN_RUNNER = 16
"""The runner loads only the files that fail, so this part of a file's size counts as in flight."""


class FileReference(msgspec.Struct, rename="camel"):
    """All that a worker is told of a file. It is plain data, without a secret."""

    connector: str
    uri: str
    size: int
    modified_ns: int
    tag: str
    document: dict[str, Any]
    """The fields of its document, without the content."""

    @property
    def version(self) -> list[int | str]:
        return [self.size, self.modified_ns, self.tag]

    def outline(self) -> dict[str, Any]:
        """The file's document for sync to hash, with the file's version in place of its content."""
        return self.document | {CONTENT: self.version}


@dataclass(frozen=True, kw_only=True)
class HandedFile(Split):
    """The split of a file that another process has listed: its reference, with the settings of the one that loads it.

    Nothing in the reference is trusted.
    """

    reference: FileReference
    scope: FileScope
    max_content_bytes: int

    def read(self, context: Context) -> Iterator[dict[str, Any]]:
        try:
            content = self._load(context)
        except Exception as error:
            raise LucilleError(explain(error)) from error
        yield self.reference.document | {CONTENT: content}

    def for_runner(self, smallest_split: float) -> Self:
        """The split to publish where workers load it. The runner reads it only to keep a dead letter."""
        weight = min(self.reference.size, _LARGEST_DEAD_LETTER) // _SHARE_IN_RUNNER
        limit = min(self.max_content_bytes, _LARGEST_DEAD_LETTER)
        return replace(self, size=max(weight, int(smallest_split)), max_content_bytes=limit)

    def _load(self, context: Context) -> bytes:
        file = self.scope.find(self.reference.uri, context)
        if [file.size, file.modified_ns, file.tag] == self.reference.version:
            storage: Storage = context.storage(file.uri)
            content = load_content(partial(storage.open, file.uri), file.size, self.max_content_bytes)
            if not has_changed(storage, file):
                return content
        raise LucilleError("it has changed since it was listed, or this process sees another copy of it")
