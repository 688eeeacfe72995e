"""How a connector uses the ledger without `sync {}`, as FileConnector does for Java Lucille's `state`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from lucille.document import Document


@dataclass(frozen=True, kw_only=True)
class Tombstones:
    """Documents that are published in place of those that are gone."""

    locate: Callable[[Document], str | None]
    """What to remember of a published document, or None if it is to get no tombstone."""
    make: Callable[[str], Document]
    """The tombstone for what `locate` gave. It has the same id."""
    repeat: bool = False
    """Whether it is published in every later run too."""


@dataclass(frozen=True, kw_only=True)
class Tracking:
    """A connector's use of the ledger without `sync {}`.

    Items are remembered by their versions. Documents are deleted only where the indexer would act on a tombstone.
    """

    skips_unchanged: bool = True
    """False makes every item count as changed."""
    rest: timedelta | None = None
    """An item that was confirmed more recently than this counts as unchanged."""
    runs_before_expiration: int = 1
    """How many whole listings in a row must lack an item before it is gone."""
    tombstones: Tombstones | None = None
