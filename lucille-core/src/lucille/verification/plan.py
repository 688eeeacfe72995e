"""`--plan`: what a run would do again and delete, found by reading the source and writing nothing."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from lucille.components.connector import Connector
from lucille.components.records import Packed
from lucille.config.run_config import ConnectorConfig, RunConfig
from lucille.errors import ConnectorError, LucilleError, describe_error
from lucille.runtime.connector_run import execute
from lucille.runtime.publishing.factory import publisher_for
from lucille.runtime.session import RunOptions, Session
from lucille.runtime.sync.base import SyncRun
from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.guard import DeletionGuard, NewFiles
from lucille.runtime.sync.ledger_policy import Policy
from lucille.runtime.sync.missing_documents import MissingDocuments
from lucille.runtime.sync.validity import decide_what_holds
from lucille.runtime.watchdog import close_connector
from lucille.state.codec import decode_text
from lucille.state.ledger.read import Ledger
from lucille.state.ledger.rows import DocumentUpdate

_STOP_SECONDS = 30


class Step(NamedTuple):
    """One thing that a run would do."""

    action: Literal["process", "delete"]
    id: str
    item: str | None
    """The key of the file or page that the document is from."""
    reason: str


@dataclass
class Plan:
    """What a run would process and delete for one connector."""

    name: str
    uses_ledger: bool = True
    process: Counter[str] = field(default_factory=Counter)
    """How many documents, by reason."""
    delete: Counter[str] = field(default_factory=Counter)
    unchanged: int = 0
    listing_is_complete: bool = False
    objection: str | None = None
    """Why the deletions would be held back."""


class _Planner:
    """Takes the outbox's place, and notes in a plan what would have been sent."""

    def __init__(self, plan: Plan, on_step: Callable[[Step], None], new_files: NewFiles) -> None:
        self._plan = plan
        self._on_step = on_step
        self._new_files = new_files
        self._lock = threading.Lock()

    def new_item(self, key: bytes) -> None:
        self._new_files.add(key)

    def process(self, doc_id: str, item: str | None, reason: str) -> None:
        with self._lock:
            self._plan.process[reason] += 1
            self._on_step(Step("process", doc_id, item, reason))

    def delete(self, doc_id: str, item: str | None, reason: str) -> None:
        with self._lock:
            self._plan.delete[reason] += 1
            self._on_step(Step("delete", doc_id, item, reason))

    def add(
        self, doc_id: str, record: bytes, tag: Any, entry: DocumentUpdate | None = None, *, barrier: bool = False
    ) -> None:
        if entry is not None and entry.deletes:
            self.delete(doc_id, tag[0].key if tag else None, DELETED_BY_CONNECTOR)

    def add_packed(self, packed: Packed, tag: Any, entries: Sequence[DocumentUpdate | None] = ()) -> None:
        raise AssertionError("without lanes the publisher unpacks")

    def note(self, note: Any) -> None:
        """Does nothing, as a plan needs no accounting of items."""


DELETED_BY_CONNECTOR = "its connector deletes it"


@contextmanager
def looking_at(config: RunConfig, options: RunOptions) -> Iterator[Session]:
    """A session whose index and state are closed afterwards."""
    session = Session(config, options)
    assert session.state is not None
    with closing(session.state), ExitStack() as stack:
        stack.callback(session.target.close, _STOP_SECONDS)
        yield session


def plan_config(config: RunConfig, options: RunOptions, on_step: Callable[[Step], None]) -> Iterator[Plan]:
    with looking_at(config, options) as session:
        for each in config.connectors:
            if each.pipeline is not None:
                yield plan_connector(session, each, on_step)


def plan_connector(
    session: Session, config: ConnectorConfig, on_step: Callable[[Step], None], *, from_start: bool = False
) -> Plan:
    """Works out what a run would process and delete for one connector.

    With `from_start`, the connector is not given its cursor, and so reads its whole source.
    """
    assert session.sync is not None
    connector = config.blueprint.read_only().build(session.environment, name=config.name)
    with ExitStack() as stack:
        stack.callback(close_connector, connector)
        if (policy := Policy.of(connector)) is None:
            return Plan(config.name, uses_ledger=False)
        ledger = Ledger(session.sync.state, config.name, session.config.connector_names)
        decide_what_holds(session.sync, ledger, config, connector)
        if from_start:
            ledger.summary.saved_cursor = None
        plan = Plan(config.name)
        new_files = stack.enter_context(closing(NewFiles(connector.roots())))
        planner = _Planner(plan, on_step, new_files)
        changes = ChangeDetector(ledger, policy, planner)
        _read_source(session.sync, connector, plan, planner, changes)
        if changes.listing is not None:
            missing = MissingDocuments(ledger, changes, allow_deletes=session.sync.allow_deletes, is_plan=True)
            if not session.sync.allow_deletes:
                plan.objection = DeletionGuard(ledger, changes, missing, new_files).objection()
            for absent in missing.documents():
                keys = ledger.item_keys({gone.item for gone in absent.gone})
                for gone in absent.gone:
                    planner.delete(decode_text(gone.key), keys.get(gone.item), "it is gone from the source")
        return plan


def _read_source(run: SyncRun, connector: Connector, plan: Plan, planner: _Planner, changes: ChangeDetector) -> None:
    publisher = publisher_for(connector, threading.Event(), planner, changes)
    try:
        execute(connector, publisher)
        publisher.finish()
    except Exception as error:
        kind = type(error) if isinstance(error, LucilleError) else ConnectorError
        raise kind(f'connector "{plan.name}": {run.config.scrub(describe_error(error))}') from error
    changes.finish()
    plan.unchanged, plan.listing_is_complete = changes.unchanged, changes.listing == "whole"
