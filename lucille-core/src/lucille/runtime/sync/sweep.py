"""The last step of a run: deletes the outputs that no document claims any more."""

from collections.abc import Callable, Mapping, Sequence

from lucille.errors import IndexerError
from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.memory import SEEN
from lucille.state.ledger.prune import Pruner, StaleClaim
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address, Outcome


def remove_superseded(source: Ledger, screen: ChangeDetector) -> None:
    """Without a whole listing, a document that came again under its id stands for all that it was before."""
    tidying = Pruner(source)
    for page in source.documents.pages("shared = 1"):
        latest = tidying.latest_confirmed({row.key for row in page})
        tidying.remove(
            [
                row.number
                for row in page
                if row.key in latest and row.outcome != Outcome.REMOVED and row.number < latest[row.key][0]
                if row.item == latest[row.key][1] or not screen.item_marks[row.item] & SEEN
            ]
        )


def sweep(source: Ledger, screen: ChangeDetector, delete: Callable[[Sequence[Address]], Mapping[int, str]]) -> bool:
    """`delete` returns the reasons of those that it could not. Says whether there was anything to tidy."""
    tidying = Pruner(source)
    refused: dict[int, str] = {}
    found_any = False
    for documents in source.documents.pages("untidy = 1"):
        found_any = True
        if screen.policy.sync:
            # If the document that replaced one of these goes, its item must be read to bring it back.
            replaced = {row.item for row in documents if row.shared and row.outcome == Outcome.REMOVED}
            tidying.update_items("version = NULL", replaced)
        # An id that the index takes neither in a write nor in a deletion, such as one that is too long, is not there.
        never_written = {row.number for row in documents if row.refused}
        for claims in tidying.stale_claims(documents):
            failures = _delete_unclaimed(tidying, claims, delete) if screen.policy.prunes else {}
            stuck = {claim for claim in claims if claim.address in failures and claim.document not in never_written}
            tidying.release([claim for claim in claims if claim not in stuck])
            refused |= {claim.document: f'"{claim.address.id}": {failures[claim.address]}' for claim in stuck}
        tidying.finish([row for row in documents if row.number not in refused])
    if refused:
        raise IndexerError(f"the index refused to delete {next(iter(refused.values()))}. The next run tries again")
    return found_any


def _delete_unclaimed(
    tidying: Pruner, claims: Sequence[StaleClaim], delete: Callable[[Sequence[Address]], Mapping[int, str]]
) -> dict[Address, str]:
    claimed = tidying.still_claimed({claim.place for claim in claims})
    addresses = list(dict.fromkeys(claim.address for claim in claims if claim.place not in claimed))
    return {addresses[at]: reason for at, reason in delete(addresses).items()} if addresses else {}
