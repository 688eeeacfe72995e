"""`lucille verify`: compares the source, the ledger and the ids that the index really holds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import Literal, NamedTuple, TypeVar

from lucille.components.connector import Connector
from lucille.config.run_config import RunConfig
from lucille.errors import ConfigError, IndexerError
from lucille.runtime.run import hold_job
from lucille.runtime.session import RunOptions, Session
from lucille.runtime.sync.changes import NEW, SHARED_ID
from lucille.runtime.sync.unclaimed_check import compare_with_index, is_shared
from lucille.state.ledger.comparison import Comparison, Output
from lucille.state.ledger.first_load import end_first_load
from lucille.state.ledger.prune import Pruner
from lucille.state.ledger.read import Ledger
from lucille.state.statements import ROWS_A_STATEMENT
from lucille.verification.plan import DELETED_BY_CONNECTOR, Step, looking_at, plan_connector

T = TypeVar("T")
Kind = Literal["missing", "stale", "unclaimed"]


class Finding(NamedTuple):
    """A document about which the source, the ledger and the index disagree."""

    kind: Kind
    id: str
    item: str | None
    """The key of the file or page that it is from."""
    connector: str | None
    reason: str


@dataclass
class Verdict:
    """What a verification found, in all."""

    counts: Counter[Kind] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    """What could not be compared, and why."""

    @property
    def agrees(self) -> bool:
        return not self.counts.total()


class Verifier:
    """Verifies the synced connectors of one config, whose job it holds. Only the methods that mend write anything."""

    def __init__(self, session: Session, connectors: list[Connector]) -> None:
        assert session.state is not None
        self._session = session
        self._is_shared = is_shared(connectors)
        configs = zip(session.config.connectors, connectors, strict=True)
        self._synced = [config for config, connector in configs if connector.sync and config.pipeline]
        self._unsynced = [each.name for each in session.config.connectors if each.pipeline and each not in self._synced]
        names = session.config.connector_names
        end_first_load(session.state)
        self._ledgers = {
            ledger.number: ledger for ledger in (Ledger(session.state, each.name, names) for each in self._synced)
        }

    def verify(self, on_finding: Callable[[Finding], None]) -> Verdict:
        verdict = Verdict(notes=[f'"{name}" has no `sync {{}}`, so it was not verified.' for name in self._unsynced])

        def found(finding: Finding) -> None:
            verdict.counts[finding.kind] += 1
            on_finding(finding)

        with self._comparison() as comparison:
            for config, ledger in zip(self._synced, self._ledgers.values(), strict=True):
                on_step = partial(_report_step, comparison, ledger, found)
                if not plan_connector(self._session, config, on_step, from_start=True).listing_is_complete:
                    verdict.notes.append(f'"{config.name}" did not list its whole source, so more may be gone from it.')
            for finding in self._findings(comparison):
                found(finding)
        if self._is_shared:
            verdict.notes.append("The index is shared, so documents that no connector claims are left alone.")
        return verdict

    def forget_wrong_outputs(self) -> None:
        """Makes the next run read each whole source, and write again what the index lacks or should have lost."""
        with self._comparison() as comparison:
            for outputs in (comparison.missing(), comparison.stale()):
                for ledger, page in self._by_ledger(outputs):
                    documents = ledger.documents.numbered({output.document for output in page})
                    Pruner(ledger).void_items({row.item for row in documents})
                    Pruner(ledger).void_documents([row.number for row in documents])
        for ledger in self._ledgers.values():
            ledger.update_summary(saved_cursor=None)

    def delete_unclaimed(self) -> int:
        if self._is_shared:
            return 0
        target, deleted = self._session.target, 0
        target.prepare()
        with self._comparison() as comparison:
            for addresses in _pages(comparison.unclaimed()):
                for at, reason in target.delete(addresses).items():
                    raise IndexerError(f'the index refused to delete "{addresses[at].id}": {reason}')
                deleted += len(addresses)
        target.commit()
        for ledger in self._ledgers.values():
            ledger.update_summary(unchecked=0)
        return deleted

    @contextmanager
    def _comparison(self) -> Iterator[Comparison]:
        # Another config may have filled a new index, of which these ledgers know nothing yet.
        identity = self._session.target.identity()
        for ledger in self._ledgers.values():
            ledger.neighbours = ledger.neighbours_in(identity)
        with ExitStack() as stack:
            try:
                comparison = stack.enter_context(compare_with_index(self._ledgers.values(), self._session.target))
            except PermissionError as error:
                raise IndexerError(f"cannot verify, as {error}") from None
            yield comparison

    def _findings(self, comparison: Comparison) -> Iterator[Finding]:
        # The plan has named every document of a ledger that was made for another index.
        if all(
            each.summary.index_identity in (None, self._session.target.identity()) for each in self._ledgers.values()
        ):
            yield from self._named("missing", comparison.missing(), "the index has lost it")
        yield from self._named("stale", comparison.stale(), "its document no longer has it")
        if not self._is_shared:
            for address in comparison.unclaimed():
                where = "" if address.target is None else f" in {address.target}"
                yield Finding("unclaimed", address.id, None, None, f"no connector claims it{where}")

    def _named(self, kind: Kind, outputs: Iterable[Output], reason: str) -> Iterator[Finding]:
        for ledger, page in self._by_ledger(outputs):
            items = {row.number: row.item for row in ledger.documents.numbered({each.document for each in page})}
            keys = ledger.item_keys(set(items.values()))
            for each in page:
                yield Finding(kind, each.address.id, keys.get(items[each.document]), ledger.connector, reason)

    def _by_ledger(self, outputs: Iterable[Output]) -> Iterator[tuple[Ledger, list[Output]]]:
        for source, own in groupby(outputs, key=lambda output: output.source):
            for page in _pages(own):
                yield self._ledgers[source], page


@contextmanager
def open_verifier(config: RunConfig) -> Iterator[Verifier]:
    """Gives a config's verifier, and holds its job meanwhile.

    Raises ConfigError for a config that cannot be verified.
    """
    with ExitStack() as locks, looking_at(config, RunOptions()) as session:
        connectors = [each.blueprint.build(session.environment, name=each.name) for each in config.connectors]
        if not any(each.sync and each.pipeline for each in connectors):
            raise ConfigError("No connector has `sync {}`, so there is no ledger to verify. Add it, and run once.")
        if not session.target.can_list:
            raise ConfigError(f"{config.indexer.cls.__name__} cannot list its ids, so its index cannot be verified.")
        hold_job(session, locks, uses_ledger=False)
        yield Verifier(session, connectors)


def _report_step(comparison: Comparison, ledger: Ledger, found: Callable[[Finding], None], step: Step) -> None:
    """Reports a document that a run would process or delete: as stale if the index has it, and else as missing."""
    if step.reason in (SHARED_ID, DELETED_BY_CONNECTOR):
        return
    is_stale = step.action == "delete" or comparison.holds(ledger.number, step.id)
    reason = "the ledger does not know it" if is_stale and step.reason == NEW else step.reason
    comparison.leave_out(ledger.number, step.id)
    found(Finding("stale" if is_stale else "missing", step.id, step.item, ledger.connector, reason))


def _pages(things: Iterable[T]) -> Iterator[list[T]]:
    remaining = iter(things)
    while page := list(islice(remaining, ROWS_A_STATEMENT)):
        yield page
