"""An item of the source, and how far its documents have come."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lucille.components.connector import Item
from lucille.errors import ConnectorError
from lucille.state.ledger.rows import ItemUpdate


@dataclass(eq=False, slots=True)
class TrackedItem(Item):
    """An item as the runner follows it.

    The publisher opens and closes it. After that, and for its counts, it belongs to the bookkeeper's thread.
    """

    key: str
    version: str | None
    must_be_read: bool = True
    wait_for_splits: Callable[[], None] | None = None
    """Returns once sync has seen the records of the splits so far, which may bring one of this item's ids."""
    skipped: bool = False
    """Whether the index has this version, and its connector has published nothing from it."""
    reason: str = ""
    """Why it must be read."""
    visit: ItemUpdate | None = None
    broken: bool = False
    """Whether its `with` block raised."""
    partial: bool = False
    """Whether its connector said, with `keep`, that it did not read all of it."""
    is_incomplete: bool = False
    is_leaving: bool = False
    data: str | None = None
    """What its connector wants remembered, as JSON."""
    closed: bool = False
    in_flight: int = 0
    failed: bool = False
    confirm_actions: list[Callable[[], object]] = field(default_factory=list)
    failure_actions: list[Callable[[], object]] = field(default_factory=list)

    @property
    def changed(self) -> bool:  # type: ignore[override]
        if not self.must_be_read and self.wait_for_splits is not None:
            self.wait_for_splits()
        return self.must_be_read

    def on_confirmed(self, action: Callable[[], object]) -> None:
        self.confirm_actions.append(action)

    def on_failed(self, action: Callable[[], object]) -> None:
        self.failure_actions.append(action)

    @property
    def is_finished(self) -> bool:
        """Whether the item is about to leave the source, now that all its documents have ended."""
        return self.is_leaving and not (self.failed or self.broken or self.partial)

    def incomplete(self) -> None:
        self.is_incomplete = self.partial = True

    def leaves_source(self) -> None:
        self.is_leaving = True

    def remember(self, data: Any) -> None:
        try:
            self.data = json.dumps(data)
        except (TypeError, ValueError) as error:
            raise ConnectorError(f"what an item remembers must be a JSON value: {error}") from None

    def due_actions(self) -> list[Callable[[], object]]:
        """The actions to run now that all of the item's documents have ended."""
        if self.is_incomplete:
            return []
        if self.failed:
            return self.failure_actions
        return [] if self.broken else self.confirm_actions


Tag = tuple[TrackedItem, ...]
"""The items that a published document belongs to: several if they nest, or if it was collapsed across them."""
