"""Records that refer to a file in shared storage, in place of holding it.

Such a record has no `id` at its top. So a process that knows nothing of references cannot take it for a document, and
index that without its content.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from lucille import Connector, Context, LucilleError, Split, to_json
from lucille.provisional import (
    Batch,
    FileConnector,
    FileReference,
    FromSplit,
    HandedFile,
    Source,
    SplitContents,
    Survey,
    Surveyed,
    Versioned,
    order_numbers,
    summarize,
)
from lucille_kafka.options import KafkaOptions

_FILE = "lucille.file"


class _Record(msgspec.Struct):
    file: FileReference = msgspec.field(name=_FILE)
    id: None = None


_decode_record = msgspec.json.Decoder(_Record).decode


def encode_reference(reference: FileReference, run_id: str | None) -> bytes:
    return to_json({"run_id": run_id, _FILE: msgspec.to_builtins(reference)})


def decode_reference(value: bytes) -> FileReference | None:
    """None for any other record."""
    try:
        reference = _decode_record(value).file
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    doc_id = reference.document.get("id")
    return reference if isinstance(doc_id, str) and doc_id else None


def survey_without_reading(order: Survey, reference: FileReference) -> Surveyed:
    return summarize(order, SplitContents([reference.outline()]), Counter())


def reference_in(batch: Batch) -> FileReference | None:
    """That of the one file which a runner's batch stands for, if it does."""
    split = batch.unpack.survey.split if isinstance(batch.unpack, FromSplit) else None
    return split.reference if isinstance(split, HandedFile) else None


class FileConnectors:
    """A pipeline's FileConnectors in this process's own config, which decide what a reference may lead to."""

    def __init__(self, config: Mapping[str, Any], pipeline: str, build: Callable[[dict[str, Any]], Connector]) -> None:
        self._is_allowed = KafkaOptions.of(config).hand_off_files
        self._pipeline = pipeline
        self._build = build
        self._built: dict[str, Connector] = {}
        self._blocks = {
            str(block.get("name") or f"connector_{number}"): block
            for number, block in enumerate(config.get("connectors") or (), 1)
            if isinstance(block, Mapping) and str(block.get("pipeline")) == pipeline
        }

    def find(self, reference: FileReference) -> FileConnector:
        """Raises LucilleError if the reference is not to be followed."""
        name = reference.connector
        if not self._is_allowed:
            raise LucilleError(f"it refers to {reference.uri}, but kafka.handOffFiles is off in this process's config")
        if name in self._blocks and name not in self._built:
            self._built[name] = self._build({**self._blocks[name], "name": name})
        if not isinstance(connector := self._built.get(name), FileConnector) or connector.fetcher_class is not None:
            raise LucilleError(
                f'it refers to {reference.uri}, but this process\'s config has no FileConnector "{name}" '
                f'that reads for the pipeline "{self._pipeline}" without a fetcherClass'
            )
        return connector


def loader_of(reference: FileReference, connector: FileConnector, run_id: str | None, version: int | None) -> FromSplit:
    """The `unpack` of a worker's batch of one file, which its lane loads when the batch's turn has come."""
    file = connector.handed_file(reference)
    split = _Delivered(name=file.name, size=file.size, file=file, run_id=run_id, external_version=version)
    order = Survey(next(order_numbers), split, Source(connector.name, connector.storages), None)
    expected = survey_without_reading(order, reference)
    return FromSplit(order, 1, expected.id_bounds, expected.checksum)


@dataclass(frozen=True, kw_only=True)
class _Delivered(Split):
    """A file, with what its record adds to its document."""

    file: HandedFile
    run_id: str | None
    external_version: int | None

    def read(self, context: Context) -> Iterator[dict[str, Any]]:
        for fields in self.file.read(context):
            if self.run_id is not None:
                fields["run_id"] = self.run_id
            if self.external_version is None:
                yield fields
            else:
                versioned = Versioned(fields)
                versioned.version = self.external_version
                yield versioned
