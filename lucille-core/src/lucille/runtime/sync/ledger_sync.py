"""Sync for a connector that uses the ledger."""

import contextlib
import logging
import threading
import time
from collections.abc import Mapping, Sequence

from lucille.components.connector import Connector
from lucille.config.run_config import ConnectorConfig
from lucille.errors import IndexerError, LucilleError, RunStopped
from lucille.results import ConnectorResult
from lucille.runtime.protocol.batch import Batch, Claim, Receipt
from lucille.runtime.sync.base import SendTombstone, Sync, SyncRun
from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.claim_groups import ClaimGroups
from lucille.runtime.sync.deletions import drop_superseded_children, remove_superseded, sweep
from lucille.runtime.sync.guard import DeletionGuard, NewFiles
from lucille.runtime.sync.items import TrackedItem
from lucille.runtime.sync.ledger_policy import Policy
from lucille.runtime.sync.marks import IndexMark
from lucille.runtime.sync.missing_documents import Absent, MissingDocuments
from lucille.runtime.sync.revocation import Revoker
from lucille.runtime.sync.unclaimed_check import may_hold_documents
from lucille.runtime.sync.validity import decide_what_holds
from lucille.state.codec import decode_text
from lucille.state.ledger.first_load import begin_first_load, end_first_load
from lucille.state.ledger.neighbours import outdate
from lucille.state.ledger.prune import Pruner
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address, ClaimKind, DocumentUpdate, ItemUpdate, Outcome, claim_columns
from lucille.state.ledger.sharing import review_shared
from lucille.state.ledger.write import LedgerWriter

log = logging.getLogger("lucille")

# A stream's stale children are deleted when it has been quiet for the first time, or else after the second.
_QUIET_SECONDS = 1
_BUSY_SECONDS = 60
_KINDS: list[list[int | None]] = [[None, int(ClaimKind.CHILD)], [int(ClaimKind.DELETION)] * 2]
"""A claim's kind, by whether it deletes and then by whether it is a child's."""


class LedgerSync(Sync):
    """Records one connector's run in the ledger, and deletes what the ledger then shows to be gone or stale.

    `children` hears of every batch too. It deals with the children that the ledger does not.
    """

    changes: ChangeDetector

    def __init__(
        self,
        run: SyncRun,
        ledger: Ledger,
        config: ConnectorConfig,
        connector: Connector,
        policy: Policy,
        result: ConnectorResult,
        children: Sync,
    ) -> None:
        self._run = run
        self._ledger = ledger
        self._policy = policy
        self._result = result
        self._children = children
        self._roots = connector.roots()
        decide_what_holds(run, ledger, config, connector)
        summary = ledger.summary
        self.redoes_everything = summary.valid_from == summary.run
        if self.redoes_everything and summary.run > 1:
            log.info("%s: everything is done again, as %s", result.name, summary.redo_reason)
        if summary.unchecked and run.target.is_live and not may_hold_documents(run.target):
            summary.unchecked = 0
        ledger.record_run(run.result.run_id)
        outdate(run.state, ledger.neighbours.departed)
        # No write is announced while outputs are being deleted or hidden, or that could overtake it.
        self._lock = threading.Lock()
        can_revoke = policy.keeps_documents and run.target.is_live and run.target.persists
        revoker = Revoker(ledger, run.target, self._lock, self._before_write) if can_revoke else None
        self.changes = ChangeDetector(ledger, policy, revoker=revoker)
        begin_first_load(run.state)
        self._writer = LedgerWriter(ledger)
        self._claim_groups = ClaimGroups(self._writer, self._lock)
        self._mark = IndexMark(run, ledger, is_shared=policy.sync is not None and policy.sync.shared_index)
        self._asks_index = run.asks_index(connector)
        self._awaits_identity = self._asks_index and summary.index_identity is None
        self._last_sweep = self._last_settled = time.monotonic()
        self._is_ending = False
        self._may_miss_claims = False
        self._announced: set[int] = set()
        self._tombstone_failed = False
        self._missing: MissingDocuments | None = None
        self._objection: str | None = None

    def announce(self, batch: Batch) -> None:
        self._before_write()
        self._children.announce(batch)
        with self._lock:
            self._announced.add(batch.number)
            if self._policy.sync and not self._ledger.summary.unchecked:
                # If this run is killed, the index will hold outputs that were never claimed.
                self._ledger.update_summary(unchecked=1)
                self._may_miss_claims = True
            self._writer.claim([], batch.entries.values())

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> list[Address]:
        self._before_write()
        self._children.claim(batch, claims)
        entries = batch.entries
        rows = [
            (entry, *claim_columns(claim.target_index, claim.id, claim.routing), _KINDS[claim.deletes][claim.is_child])
            for claim in claims
            if (entry := entries.get(claim.position))
        ]
        if rows and self._ledger.summary.routed:  # Each lane needs its own answer.
            with self._lock:
                return self._writer.claim(rows)
        if rows:
            self._claim_groups.commit(rows)
        return []

    def settle(self, settled: Sequence[tuple[Batch, Receipt]], ended: Sequence[TrackedItem]) -> None:
        self._children.settle(settled, ended)
        outcomes = [outcome for batch, receipt in settled for outcome in self._outcomes(batch, receipt)]
        if self._awaits_identity and any(receipt.succeeded for _, receipt in settled):
            self._adopt_identity()
        items = [update for item in ended if (update := self._update_of(item))]
        if (cursor := self.changes.cursor.take_safe()) or outcomes or items:
            self._writer.settle(outcomes, items, cursor)
            self._last_settled = time.monotonic()
        self._announced.difference_update(batch.number for batch, _ in settled)
        self._result.unchanged = self.changes.unchanged

    def tick(self) -> None:
        """Deletes a stream's stale children from time to time, as a stream may never end."""
        now = time.monotonic()
        is_due = now - self._last_settled > _QUIET_SECONDS or now - self._last_sweep > _BUSY_SECONDS
        has_news = self.changes.may_be_a_stream and self._last_settled > self._last_sweep
        if is_due and has_news and self._policy.prunes and self._run.target.is_live:
            with self._lock:
                if not self._is_ending and not self._announced:
                    end_first_load(self._run.state)
                    remove_superseded(self._ledger, self.changes)
                    if sweep(self._ledger, self.changes, self._delete):
                        review_shared(self._ledger)
                    self._last_sweep = time.monotonic()

    def remove_absent(self, send: SendTombstone) -> None:
        with self._lock:
            self._is_ending = True
        if self._run.target.is_live:
            self._remove_absent(send)
        else:
            self._run.target.once_live(lambda: self._remove_absent(None))

    def conclude(self) -> None:
        self._children.conclude()
        if self.changes.cursor.is_held_back:
            self._result.warnings.append(
                "A failed document holds the cursor back, so each run reads on from there until it is mended."
            )
        was_live = self._run.target.is_live
        self._run.target.once_live(lambda: self._conclude(is_new_index=not was_live))

    def _before_write(self) -> None:
        if self._asks_index:
            self._mark.before_write()

    def _outcomes(self, batch: Batch, receipt: Receipt) -> list[tuple[DocumentUpdate, Outcome]]:
        entries = batch.entries
        failed = {fault.position: entries[fault.position] for fault in receipt.faults if fault.position in entries}
        for fault in receipt.faults:
            if fault.position in entries and fault.step == "indexer":
                entries[fault.position].refused = True
        for position in receipt.unknown_outputs & entries.keys():
            entries[position].outputs_are_known = False
        self._tombstone_failed |= any(entry.visit is None for entry in failed.values())
        self.changes.cursor.settled(
            [each.number for each in entries.values()], [each.number for each in failed.values()]
        )
        return [(entry, Outcome.FAILED if at in failed else entry.ending) for at, entry in entries.items()]

    def _update_of(self, item: TrackedItem) -> ItemUpdate | None:
        is_finished = item.is_finished and self._run.target.is_live
        if item.visit is None or (item.skipped and not is_finished):
            return None
        item.visit.data, item.visit.is_finished = item.data, is_finished
        if item.failed:
            item.visit.version = None
        return item.visit

    def _adopt_identity(self) -> None:
        """Records the index's identity after the first write, as some servers make an index only then."""
        self._awaits_identity = False
        with contextlib.suppress(IndexerError):
            self._ledger.update_summary(index_identity=self._run.target.identity())

    def _remove_absent(self, send: SendTombstone | None) -> None:
        """Removes the documents that the listing did not have, unless the guard objects.

        `send` is None after a rebuild, whose index needs no tombstones.
        """
        changes, ledger = self.changes, self._ledger
        end_first_load(ledger.state)
        if changes.listing != "whole":
            remove_superseded(ledger, changes)
        if changes.listing is None:
            return
        changes.finish()
        if changes.loose is not None:
            self._writer.settle([], [changes.loose], None)
        allow_deletes = self._run.allow_deletes or send is None
        missing = MissingDocuments(ledger, changes, allow_deletes=allow_deletes)
        if not allow_deletes:
            with contextlib.closing(NewFiles(self._roots)) as new_files:
                self._objection = DeletionGuard(ledger, changes, missing, new_files).objection()
        if self._objection is None:
            missing.void_expired_items()
            for absent in missing.documents():
                self._check_not_stopped()
                self._remove(absent, send)
            missing.count_misses()
            self._missing = missing

    def _remove(self, absent: Absent, send: SendTombstone | None) -> None:
        tombstones = self._policy.tracking.tombstones
        self._run.letters.clear_removed(self._result.name, [each.key for each in absent.gone])
        silent = [each.number for each in absent.moved]
        for each in absent.gone:
            if tombstones and send and each.location and each.has_outputs:
                ending = Outcome.CONFIRMED if tombstones.repeat else Outcome.REMOVED
                entry = DocumentUpdate(
                    each.number, each.key, each.item, visit=None, is_new=False, location=each.location, ending=ending
                )
                send(tombstones.make(decode_text(each.location)), entry)
            else:
                silent.append(each.number)
        Pruner(self._ledger).remove(silent)

    def _conclude(self, *, is_new_index: bool) -> None:
        ledger, changes, summary = self._ledger, self.changes, self._ledger.summary
        ledger.look_for_neighbours()
        if self._run.config.environment.indexing.index_override_field is None:
            drop_superseded_children(ledger)
        changed = sweep(ledger, changes, self._delete) or changes.has_read
        if self._missing is not None and not self._tombstone_failed:
            self._missing.clear_leftovers()
        if changed or not changes.found_every_item():
            Pruner(ledger).forget_empty_items()
        self._warn_of_doubts()
        last_item = ledger.items.last_number()
        # Or a folder that is emptied bit by bit under --watch would never seem to have lost much.
        if (
            self._missing is not None
            and changes.listing == "whole"
            and (changed or summary.baseline_item != last_item or not summary.baseline)
        ):
            summary.baseline, summary.baseline_item = ledger.count_with_outputs(), last_item
        if is_new_index:
            summary.index_identity, summary.unchecked = self._run.target.identity(), 0
        if self._may_miss_claims:
            summary.unchecked = 0
        ledger.save()
        self._run.target.commit()  # A mark must not be kept while what it stands for can still be lost.
        self._mark.after_run(force=is_new_index or (self._asks_index and self.redoes_everything))
        if self._objection is not None:
            raise LucilleError(
                f"{self._objection}. They stay in the index: if they are to go, run with --allow-deletes"
            )

    def _warn_of_doubts(self) -> None:
        if self._missing is not None and (item := self._missing.doubted_item()) is not None:
            self._result.warnings.append(
                f"Documents that seem to be gone from {item} stay, as one may be its newly unreadable record."
                " Mend that record, or run with --allow-deletes."
            )
        count, example = review_shared(self._ledger)
        if count and self._policy.sync:
            self._result.warnings.append(
                f'{count:,} documents share an id, or that of an output, with another, as "{example}" does.'
                " The last one wins, and they are processed in every run."
            )

    def _delete(self, addresses: Sequence[Address]) -> Mapping[int, str]:
        self._check_not_stopped()
        self._before_write()
        return self._run.delete(addresses, self._result)

    def _check_not_stopped(self) -> None:
        if self._run.stop_requested.is_set() or self._result.error is not None:
            raise RunStopped
