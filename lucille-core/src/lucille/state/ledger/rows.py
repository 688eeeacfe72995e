"""What the ledger holds, and what a run asks it to record."""

import json
import zlib
from enum import IntEnum
from typing import Self

from msgspec import Struct

from lucille.state.codec import LONGEST_WHOLE_KEY, decode_text, short_key

LOOSE_ITEM = b"\xff"
"""The key of the item that holds the documents which were published in none. No text is encoded like it."""
STRAY_DIGEST_BYTES = 8
MOST_STRAY_DIGESTS = 100_000
"""Of an item with more unreadable records than this, no document is taken for gone."""


class Outcome(IntEnum):
    """How the last publication of a document ended."""

    UNCONFIRMED = 0
    CONFIRMED = 1
    FAILED = 2
    REMOVED = 3
    """It is gone from the source. The row stays until its outputs are deleted."""


class ClaimKind(IntEnum):
    """The kind of a claim that is for a deletion or a child, and not for the published document itself."""

    DELETION = 1
    CHILD = 2


class ItemRow(Struct, gc=False):
    """A row of `lucille_items`: a file, page or other part of a source that documents come from."""

    number: int
    key: bytes
    version: bytes | None
    """None unless all its documents were confirmed."""
    run: int
    documents: int
    strays: int
    """How many of its records are known to be unreadable and without an id."""
    leftovers: int
    """Whether the ledger still has documents that its version no longer holds."""
    missed: int
    read_at: float
    stray_digests: bytes | None
    """A digest of each of those unreadable records, one after another."""

    def known_strays(self) -> set[bytes]:
        digests = bytes(self.stray_digests or b"")
        return {digests[at : at + STRAY_DIGEST_BYTES] for at in range(0, len(digests), STRAY_DIGEST_BYTES)}


class SettledRow(Struct, gc=False):
    """The few columns of an item's row that are needed to skip it if it is unchanged."""

    number: int
    key: bytes
    version: bytes | None
    documents: int


class DocumentRow(Struct, gc=False):
    """A row of `lucille_documents`: a document that a connector published."""

    number: int
    key: bytes
    item: int
    hash: bytes | None
    outcome: int
    run: int
    shared: int
    refused: int
    """Whether the index has refused one of its outputs since its stale outputs were last deleted."""


class SplitRow(Struct, gc=False):
    """A row of `lucille_splits`: a split of an item, with the numbers of the documents that it gave."""

    version: bytes
    documents: list[range]


class ItemUpdate(Struct, gc=False):
    """What one run will record about an item."""

    number: int
    key: bytes
    version: bytes | None
    """What to record if all its documents are confirmed."""
    known: ItemRow | None
    documents: int = 0
    strays: list[bytes] | None = None
    """A digest of each record that was unreadable and had no known id."""
    is_whole: bool = True
    """False if some of it was not read."""
    data: str | None = None
    """What its connector wants remembered, as JSON."""
    splits: list[SplitRow] | None = None
    is_finished: bool = False
    """Whether it was confirmed and is about to leave the source."""
    recorded: bool = False

    @property
    def has_new_strays(self) -> bool:
        """Whether a record has become unreadable, id and all, so that it may be any document that seems absent."""
        if not self.strays or self.known is None:
            return False
        return len(self.strays) > self.known.strays or not self.known.known_strays().issuperset(self.strays)


class DocumentUpdate(Struct, gc=False):
    """A published document on its way to the index."""

    number: int
    key: bytes
    item: int
    visit: ItemUpdate | None
    is_new: bool
    hash: bytes | None = None
    location: bytes | None = None
    """What its tombstone is made from."""
    ending: Outcome = Outcome.CONFIRMED
    """Its outcome if it succeeds."""
    deletes: bool = False
    """Whether it stands for `publisher.delete`, which removes the earlier documents with its id."""
    recorded: bool = False
    refused: bool = False
    outputs_are_known: bool = True
    """False where a Java process handled it. None of its earlier outputs then counts as stale."""


class Address(Struct, frozen=True, gc=False):
    """A place in the index. A `target` of None is the indexer's own."""

    target: str | None
    id: str
    routing: str | None

    def columns(self) -> tuple[bytes, int, str | None]:
        return claim_columns(self.target, self.id, self.routing)

    @classmethod
    def from_columns(cls, place: bytes, detail: str | None) -> Self:
        return cls(None, decode_text(place), None) if detail is None else cls(*json.loads(detail))


def claim_columns(target: str | None, doc_id: str, routing: str | None) -> tuple[bytes, int, str | None]:
    """The `place`, `variant` and `detail` of a claim on an address. Most often the first says it all."""
    place = short_key(doc_id if target is None else f"{target}\0{doc_id}")
    if target is None and routing is None and len(place) <= LONGEST_WHOLE_KEY:
        return place, 0, None
    variant = 0 if routing is None else zlib.crc32(short_key(routing)) + 1
    return place, variant, json.dumps([target, doc_id, routing])
