"""A split on its way to a lane, and the list of its records that comes back."""

import itertools
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lucille.components.records import Rejected, Split

order_numbers = itertools.count(1)


@dataclass(frozen=True)
class Source:
    """What a lane needs in order to open whatever a connector can."""

    connector: str
    storages: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Survey:
    """The order to read a split, keep its records at hand, and say what they are."""

    number: int
    split: Split
    source: Source
    unhashed_fields: frozenset[str] | None
    """Under sync, the fields that a record's hash leaves out. None asks for no hashes."""


@dataclass
class Surveyed:
    """What a split holds: all that the runner needs to route and to count its records."""

    number: int
    ids: list[str]
    id_bounds: tuple[str, str]
    """The least and the greatest of them."""
    checksum: int
    """Of the ids, to tell whether a second reading gives the same records."""
    hashes: bytes
    """That of each record, one after another, if they were asked for."""
    rejected: dict[int, Rejected]
    """By position."""
    failure: Rejected | None
    """Why the reading ended early, if it did."""
    has_changed: bool
    is_too_long: bool
    counters: Counter[str]


@dataclass(frozen=True)
class LaneDied:
    """The answer to a survey whose lane died first."""

    cause: str
    """It completes the sentence "The lane ..."."""


SurveyAnswer = Surveyed | LaneDied | None
"""None leaves the split to the runner."""


@dataclass(frozen=True)
class Errand:
    """The order to make a call for a connector, such as one that finds where a file can be cut."""

    number: int
    call: Callable[[], Any]


@dataclass
class ErrandDone:
    number: int
    result: Any = None
    has_failed: bool = False


@dataclass
class FromSplit:
    """The `unpack` of a batch whose records are positions in a surveyed split."""

    survey: Survey
    count: int
    id_bounds: tuple[str, str]
    checksum: int
    take: Callable[["FromSplit", list[int]], list[dict[str, Any] | Rejected]] | None = None
    """The reader that has, or gets, the records. Each process puts in its own."""

    @property
    def record_size(self) -> int:
        return self.survey.split.size // self.count

    def __call__(self, positions: list[int]) -> list[dict[str, Any] | Rejected]:
        assert self.take is not None
        return self.take(self, positions)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"take": None}
