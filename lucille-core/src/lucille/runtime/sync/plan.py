"""`--plan`: what a run would do again and delete, found by reading the source and writing nothing."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import Any

from lucille.components.connector import Connector
from lucille.config.run_config import PipelineConfig, RunConfig
from lucille.errors import ConnectorError, LucilleError, describe_error
from lucille.runtime.connector_run import close_connector
from lucille.runtime.publisher import publisher_for
from lucille.runtime.session import RunOptions, Session
from lucille.runtime.sync.changes import ChangeDetector
from lucille.runtime.sync.missing import MissingDocuments
from lucille.runtime.sync.policy import Policy
from lucille.runtime.sync.tracker import open_source
from lucille.state.codec import decode_text
from lucille.state.ledger.rows import DocumentUpdate

Announce = Callable[[str, str, str], None]
"""It is told "process" or "delete", an id, and why."""


@dataclass
class Plan:
    """That of one connector."""

    name: str
    uses_ledger: bool = True
    process: Counter[str] = field(default_factory=Counter)
    """How many documents, by reason."""
    delete: Counter[str] = field(default_factory=Counter)
    unchanged: int = 0
    listing_is_complete: bool = False
    objection: str | None = None
    """Why the deletions would be held back."""


class _Nowhere:
    """Takes an outbox's place."""

    def __init__(self, plan: Plan, announce: Announce) -> None:
        self._plan = plan
        self._announce = announce

    def process(self, doc_id: str, reason: str) -> None:
        self._plan.process[reason] += 1
        self._announce("process", doc_id, reason)

    def delete(self, doc_id: str, reason: str) -> None:
        self._plan.delete[reason] += 1
        self._announce("delete", doc_id, reason)

    def add(
        self, doc_id: str, record: bytes, tag: Any, entry: DocumentUpdate | None = None, *, barrier: bool = False
    ) -> None:
        if entry is not None and entry.deletes:
            self.delete(doc_id, "its connector deletes it")

    def note(self, note: Any) -> None:
        pass


def plan_config(config: RunConfig, options: RunOptions, announce: Announce) -> Iterator[Plan]:
    session = Session(config, options)
    assert session.state is not None
    with closing(session.state), ExitStack() as stack:
        stack.callback(session.indexing.stop)
        for each in config.connectors:
            if each.pipeline is not None:
                connector = each.blueprint.read_only().build(session.environment, name=each.name)
                with ExitStack() as turn:
                    turn.callback(close_connector, connector)
                    yield _plan(session, Plan(each.name), connector, each.pipeline, announce)


def _plan(session: Session, plan: Plan, connector: Connector, pipeline: PipelineConfig, announce: Announce) -> Plan:
    if (policy := Policy.of(connector)) is None:
        plan.uses_ledger = False
        return plan
    source, nowhere = open_source(session, plan.name, connector, pipeline), _Nowhere(plan, announce)
    screen = ChangeDetector(source, policy, nowhere.process)
    publisher = publisher_for(connector, threading.Event(), nowhere, screen)
    try:
        connector.execute(publisher)
        publisher.finish()
    except Exception as error:
        kind = type(error) if isinstance(error, LucilleError) else ConnectorError
        raise kind(f'connector "{plan.name}": {session.config.scrub(describe_error(error))}') from error
    plan.unchanged, plan.listing_is_complete = screen.unchanged, screen.listing_is_complete
    screen.finish()
    if screen.listing_is_complete:
        absence = MissingDocuments(source, screen, allow_deletes=session.options.allow_deletes, is_plan=True)
        plan.objection = absence.objection()
        for absent in absence.documents():
            for gone in absent.gone:
                nowhere.delete(decode_text(gone.key), "it is gone from the source")
    return plan
