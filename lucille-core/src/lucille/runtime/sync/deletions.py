"""The rule for deleting from the index: an output goes when no document claims it any more."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from lucille.errors import IndexerError
from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.memory import SEEN, UNVERSIONED
from lucille.state.ledger.prune import Pruner, StaleClaim
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address, DocumentRow, Outcome


def sweep(ledger: Ledger, changes: ChangeDetector, delete: Callable[[Sequence[Address]], Mapping[int, str]]) -> bool:
    """Deletes the stale outputs, and says whether there was anything to look at.

    `delete` returns the reasons of those that it could not delete.
    """
    pruner = Pruner(ledger)
    refused: dict[int, str] = {}
    found_any = False
    for documents in ledger.documents.pages("untidy = 1"):
        found_any = True
        if changes.policy.sync:
            # If the document that replaced one of these goes, its item must be read to bring it back.
            replaced = {row.item for row in documents if row.shared and row.outcome == Outcome.REMOVED}
            pruner.void_items(replaced)
        # An id that the index takes neither in a write nor in a deletion, such as one that is too long, is not there.
        never_written = {row.number for row in documents if row.refused}
        for claims in pruner.stale_claims(documents):
            failures = _delete_unclaimed(pruner, claims, delete) if changes.policy.prunes else {}
            stuck = {claim for claim in claims if claim.address in failures and claim.document not in never_written}
            pruner.release([claim for claim in claims if claim not in stuck])
            refused |= {claim.document: f'"{claim.address.id}": {failures[claim.address]}' for claim in stuck}
        pruner.finish([row for row in documents if row.number not in refused])
    if refused:
        raise IndexerError(f"the index refused to delete {next(iter(refused.values()))}. The next run tries again")
    return found_any


def _delete_unclaimed(
    pruner: Pruner, claims: Sequence[StaleClaim], delete: Callable[[Sequence[Address]], Mapping[int, str]]
) -> dict[Address, str]:
    claimed = pruner.still_claimed({claim.place for claim in claims})
    addresses = list(dict.fromkeys(claim.address for claim in claims if claim.place not in claimed))
    return {addresses[at]: reason for at, reason in delete(addresses).items()} if addresses else {}


def remove_superseded(ledger: Ledger, changes: ChangeDetector) -> None:
    """Marks a document as removed if this run has confirmed a later one with its id.

    It is for a source that was not listed whole, where nothing else shows that the earlier one is gone.
    """
    pruner = Pruner(ledger)
    for page in _superseded(ledger, pruner):
        pruner.remove(
            [
                row.number
                for row, later_item in page
                if row.item == later_item or changes.item_flags[row.item] & (SEEN | UNVERSIONED) != SEEN
            ]
        )


def drop_superseded_children(ledger: Ledger) -> None:
    """Makes the children stale of all but the last of the documents that this run published under one id."""
    pruner = Pruner(ledger)
    for page in _superseded(ledger, pruner):
        pruner.drop_children([row.number for row, _ in page if row.run == ledger.summary.run])


def _superseded(ledger: Ledger, pruner: Pruner) -> Iterator[list[tuple[DocumentRow, int]]]:
    """Pages of the documents whose id this run confirmed again later, each with the later one's item."""
    for page in ledger.documents.pages("shared = 1"):
        latest = pruner.latest_confirmed({row.key for row in page})
        yield [
            (row, latest[row.key][1])
            for row in page
            if row.key in latest and row.outcome != Outcome.REMOVED and row.number < latest[row.key][0]
        ]
