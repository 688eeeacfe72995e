"""What a connector can publish besides documents: rejected records, and records that the lanes parse or read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from lucille.components.context import Context
from lucille.document import ID, Document
from lucille.errors import LucilleError, SourceChanged, describe_error

MOST_HELD_RECORDS = 50_000


@dataclass(frozen=True)
class Rejected:
    """A record that could not be made into a document. It counts as a failed one."""

    id: str
    """The id that it would have had or, failing that, its place: `books.csv:12`."""
    reason: str
    """What is wrong, with file and line."""
    content: str | bytes | None = None
    """The record as the file has it, by which sync tells it from other unreadable ones wherever it moves."""


@dataclass(frozen=True)
class Packed:
    """Records that are to become documents in the lanes, so that the connector's one process is not the limit."""

    ids: list[str]
    """Those of the documents that they will be."""
    records: Sequence[Any]
    """The unparsed records, as text or bytes."""
    unpack: Callable[[list[Any]], list[dict[str, Any] | Rejected]]
    """Makes each of some records a document's fields, or rejects it. It must be picklable."""


@dataclass(frozen=True, kw_only=True)
class Split(ABC):
    """A small description of some records, such as a range of a file, which a lane opens and reads itself.

    A subclass adds the fields that say where they are, and must be picklable. A lane holds all of a split's records
    at once, so aim at about a thousand records, or a megabyte. One that turns out to have 50,000 is read again by the
    runner, in parts.
    """

    name: str
    """The id under which it fails if it cannot be read, such as `books.csv:1200`."""
    size: int
    """About how many bytes its records have. They count towards `publisher.maxPendingBytes`."""
    version: str | None = None
    """A text that changes when its records do, such as a digest of its bytes and of the settings that shape them.

    Sync does not read a split whose name and version it has confirmed in the same item.
    """
    concurrent_reads: int = 1
    """How many splits like it are worth reading at once, where reading is mostly waiting."""
    failure_id: str | None = None
    """The id under which it fails, if that is not its name."""

    def __post_init__(self) -> None:
        kinds = {"name": str, "size": int, "version": str | None, "concurrent_reads": int, "failure_id": str | None}
        for name, kind in kinds.items():
            if not isinstance(value := getattr(self, name), kind):
                wanted = "a whole number" if kind is int else "a string"
                raise TypeError(f"a split's {name} must be {wanted}, not {value!r}")

    @abstractmethod
    def read(self, context: Context) -> Iterable[Document | dict[str, Any] | Rejected]:
        """Yields its records, as new documents or dicts of fields. `context` opens what the connector's own can.

        It may be called again, in any process, until the split's documents have ended, and must then yield the same
        or raise SourceChanged. If it raises, the split counts as one failure; what it yielded stays.
        """


@dataclass
class SplitContents:
    """What one reading of a split gave."""

    records: list[dict[str, Any] | Rejected] = field(default_factory=list)
    failure: Rejected | None = None
    """Why the reading ended early, if it did."""
    has_changed: bool = False
    """Whether that was because the source is no longer what the split describes."""
    is_too_long: bool = False
    """Whether it was given up, without records, and must be read in parts."""


def read_split(split: Split, context: Context) -> SplitContents:
    """Reads a split whole, unless it is too long to hold. An error of the split's is in the result."""
    with closing(read_in_parts(split, context)) as parts:
        first = next(parts)
    return SplitContents(is_too_long=True) if len(first.records) == MOST_HELD_RECORDS else first


def read_in_parts(split: Split, context: Context) -> Generator[SplitContents, None, None]:
    """Reads a split of any length. Only the last part can have a failure."""
    with closing(_parts_of(split, context)) as parts:
        for part in parts:
            if not _are_all_fields(part.records):
                part.records = [_checked(each, split) for each in part.records]
            if _repeats_an_object(part.records):  # Each record has then overwritten the one before it.
                reason = f"{split.name} yields one object again and again: make a new one for each record"
                yield SplitContents(failure=Rejected(split.failure_id or split.name, reason))
                return
            yield part


def _parts_of(split: Split, context: Context) -> Generator[SplitContents, None, None]:
    """Yields a split's records in parts, unchecked: they are as the split yields them, and may be anything."""
    found: list[Any] = []
    failure, has_changed = None, False
    try:
        records = iter(split.read(context))
        found.extend(islice(records, MOST_HELD_RECORDS))
        while len(found) == MOST_HELD_RECORDS:
            yield SplitContents(found)
            found = []
            found.extend(islice(records, MOST_HELD_RECORDS))
    except SourceChanged as error:
        failure, has_changed = Rejected(split.failure_id or split.name, str(error)), True
    except Exception as error:
        is_ours = isinstance(error, LucilleError)
        reason = str(error) if is_ours else getattr(error, "strerror", None) or describe_error(error)
        failure = Rejected(split.failure_id or split.name, f"cannot read {split.name}: {reason}")
    yield SplitContents(found, failure, has_changed)


def _repeats_an_object(records: list[dict[str, Any] | Rejected]) -> bool:
    if len(set(map(id, records))) == len(records):
        return False
    fields = [each for each in records if not isinstance(each, Rejected)]
    return len(set(map(id, fields))) < len(fields)


def _are_all_fields(found: list[Any]) -> bool:
    """Whether the records are all dicts with a text id. That is the common case, and takes no call for each record."""
    if set(map(type, found)) != {dict}:
        return False
    ids = [fields.get(ID) for fields in found]
    return set(map(type, ids)) == {str} and all(ids)


def _checked(record: object, split: Split) -> dict[str, Any] | Rejected:
    if isinstance(record, Document):
        return record.fields
    if isinstance(record, Rejected) or (isinstance(record, dict) and isinstance(record.get(ID), str) and record[ID]):
        return record
    problem = 'has no text in "id"' if isinstance(record, dict) else f"is a {type(record).__name__}, not a Document"
    return Rejected(split.name, f"a record of {split.name} {problem}")
