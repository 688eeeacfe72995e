"""One connector's run, as the ledger follows it."""

import contextlib
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

from lucille.components.connector import Connector
from lucille.config.run_config import PipelineConfig
from lucille.document import Document
from lucille.errors import IndexerError, LucilleError, RunStopped
from lucille.results import ConnectorResult
from lucille.runtime.protocol.batch import Batch, Claim, Receipt
from lucille.runtime.session import Session
from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.fingerprint import fingerprint
from lucille.runtime.sync.items import TrackedItem
from lucille.runtime.sync.missing import MissingDocuments
from lucille.runtime.sync.policy import Policy
from lucille.runtime.sync.sweep import remove_superseded, sweep
from lucille.state.codec import decode_text
from lucille.state.ledger.first_load import begin_first_load, end_first_load
from lucille.state.ledger.prune import Pruner, StoredDocument
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import Address, DocumentUpdate, Outcome
from lucille.state.ledger.sharing import review_shared
from lucille.state.ledger.write import LedgerWriter

log = logging.getLogger("lucille")


def open_source(session: Session, name: str, connector: Connector, pipeline: PipelineConfig) -> Ledger:
    """The connector's part of the ledger, as this run must see it. Nothing of this run is written."""
    assert session.state is not None
    end_first_load(session.state)
    source = Ledger(session.state, name, session.config.connector_names)
    identity, redo_reason = None, "a full run was asked for" if session.options.full else None
    if session.rebuild is not None:
        identity, redo_reason = f"rebuilding {session.rebuild.index}", "the index is being rebuilt"
    elif connector.sync is not None:
        identity = session.index_identity()
    source.begin_run(fingerprint(session.config, pipeline, connector), identity, redo_reason)
    source.summary.routed |= session.environment.indexing.routing_field is not None
    return source


class Tracker:
    """Its methods stand in the order in which a run calls them. `knows_outputs` says whether lanes make claims."""

    def __init__(
        self, session: Session, source: Ledger, policy: Policy, result: ConnectorResult, *, knows_outputs: bool
    ) -> None:
        self._session = session
        self._source = source
        self._result = result
        self._knows_outputs = knows_outputs
        self._awaits_identity = policy.sync is not None and source.summary.index_identity is None
        self._tombstone_failed = False
        self._absence: MissingDocuments | None = None
        self._objection: str | None = None
        if source.summary.valid_from == source.summary.run > 1:
            log.info("%s: everything is done again, as %s", result.name, source.summary.redo_reason)
        source.record_run(session.options.run_id)
        self.screen = ChangeDetector(source, policy)
        begin_first_load(source.state)
        self._recording = LedgerWriter(source, tidies=knows_outputs)

    def submitting(self, batch: Batch) -> None:
        """Where lanes make no claims, each document is taken to go to its own id."""
        if not self._knows_outputs:
            self.claim(batch, [Claim(position, None, doc_id, None, False) for position, doc_id in enumerate(batch.ids)])

    def claim(self, batch: Batch, claims: Sequence[Claim]) -> list[Address]:
        entries = batch.entries
        known = [
            (entry, Address(claim.target_index, claim.id, claim.routing))
            for claim in claims
            if (entry := entries.get(claim.position))
        ]
        return self._recording.claim(known) if known else []

    def settle(self, settled: Iterable[tuple[Batch, Receipt]], ended: Iterable[TrackedItem]) -> None:
        outcomes: list[tuple[DocumentUpdate, Outcome]] = []
        for batch, receipt in settled:
            failed = {fault.position for fault in receipt.faults}
            for fault in receipt.faults:
                if fault.step == "indexer" and fault.position in batch.entries:
                    batch.entries[fault.position].refused = True
            for position, entry in batch.entries.items():
                outcomes.append((entry, Outcome.FAILED if position in failed else entry.ending))
                self.screen.watermark.settled(entry.number, failed=position in failed)
                self._tombstone_failed |= entry.visit is None and position in failed
            if self._awaits_identity and receipt.succeeded:
                self._adopt_identity()
        visits = []
        for item in ended:
            if item.visit is not None and not item.skipped:
                item.visit.version = None if item.failed else item.visit.version
                visits.append(item.visit)
        if (cursor := self.screen.watermark.take_safe()) or outcomes or visits:
            self._recording.settle(outcomes, visits, cursor)
        self._result.unchanged = self.screen.unchanged

    def _adopt_identity(self) -> None:
        """Some servers make an index only at its first write."""
        self._awaits_identity = False
        with contextlib.suppress(IndexerError):
            self._source.summary.index_identity = self._session.index_identity()
            self._source.save()

    def remove_absent(self, send: Callable[[Document, DocumentUpdate], None] | None) -> None:
        """Call it once all is settled. `send` publishes a tombstone, or is None if there is no need of them."""
        screen, source = self.screen, self._source
        end_first_load(source.state)
        if not screen.listing_is_complete:
            remove_superseded(source, screen)
            return
        screen.finish()
        if screen.loose is not None:
            self._recording.settle([], [screen.loose], None)
        options = self._session.options
        absence = MissingDocuments(source, screen, allow_deletes=options.allow_deletes or options.rebuild)
        self._objection = absence.objection()
        if self._objection is None:
            absence.void_expired_items()
            for absent in absence.documents():
                self._check_not_stopped()
                self._remove(absent.gone, absent.moved, send)
            absence.count_misses()
            self._absence = absence

    def _remove(
        self,
        gone: list[StoredDocument],
        moved: list[StoredDocument],
        send: Callable[[Document, DocumentUpdate], None] | None,
    ) -> None:
        tombstones = self.screen.policy.tracking.tombstones
        if self._session.letters is not None:
            self._session.letters.clear_removed(self._result.name, [each.key for each in gone])
        silent = [each.number for each in moved]
        for each in gone:
            if tombstones and send and each.location and each.has_outputs:
                ending = Outcome.CONFIRMED if tombstones.repeat else Outcome.REMOVED
                entry = DocumentUpdate(
                    each.number, each.key, each.item, None, False, location=each.location, ending=ending
                )
                send(tombstones.make(decode_text(each.location)), entry)
            else:
                silent.append(each.number)
        Pruner(self._source).remove(silent)

    def sweep(self) -> None:
        source, screen = self._source, self.screen
        changed = sweep(source, screen, self._delete) or screen.has_read
        if self._absence is not None and not self._tombstone_failed:
            self._absence.clear_leftovers()
        if self._absence is not None and (item := self._absence.doubted_item()) is not None:
            self._result.warnings.append(
                f"Documents that seem to be gone from {item} stay, as one may be its newly unreadable record."
                " Mend that record, or run with --allow-deletes."
            )
        if changed or not screen.found_every_item():
            Pruner(source).forget_empty_items()
        count, example = review_shared(source)
        if count and screen.policy.sync:
            self._result.warnings.append(
                f'{count:,} documents share an id, or that of an output, with another, as "{example}" does.'
                " The last one wins, and they are processed in every run."
            )
        if changed and self._absence is not None:
            source.summary.baseline = source.count_with_outputs()
        if self._session.rebuild is not None:
            source.summary.index_identity = self._session.index_identity() if screen.policy.sync else None
        source.save()

    def raise_objection(self) -> None:
        if self._objection is not None:
            raise LucilleError(
                f"{self._objection}. They stay in the index: if they are to go, run with --allow-deletes"
            )

    def _delete(self, addresses: Sequence[Address]) -> Mapping[int, str]:
        self._check_not_stopped()
        if self._session.rebuild is not None:
            return {}  # The new index never had them.
        self._session.start_indexer()
        refused = self._session.indexing.delete(addresses)
        self._result.deleted += len(addresses) - len(refused)
        if self._session.options.recorder is not None:
            self._session.options.recorder.deleted([each.id for at, each in enumerate(addresses) if at not in refused])
        return refused

    def _check_not_stopped(self) -> None:
        if self._session.options.stop_requested.is_set() or self._result.error is not None:
            raise RunStopped
