"""How each record of a batch, and each of its children, ended in a lane."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, cast

from msgspec import Struct

from lucille import Delete, DeleteByField, Document, IndexerError, IndexingOptions
from lucille.provisional import ALL_OPERATIONS, Batch, OperationBuilder, Receipt
from lucille_kafka.events import Kind, Place, family_tickets, with_place
from lucille_kafka.intake import Span
from lucille_kafka.wire import encode, with_run_id

Trace = tuple[str, bytes | None, str | None, Place | None]
"""What comes back from a lane for an output: its id, its record's value or why it can have none, and its place."""


class Tracer:
    """Makes an output's trace, in the lane. A worker that `forwards` its outputs needs their values."""

    def __init__(self, indexing: IndexingOptions, *, forwards: bool) -> None:
        self._indexing = indexing
        self._forwards = forwards
        self._builder = OperationBuilder(indexing, None, ALL_OPERATIONS)
        self._is_plain = not has_overrides(indexing) and indexing.deletion_marker_field is None

    def __call__(self, doc: Document) -> Trace:
        if doc.dropped:
            return doc.id, None, None, None
        try:
            return doc.id, encode(doc.fields, self._indexing) if self._forwards else None, None, self._place_of(doc)
        except ValueError as error:
            return doc.id, None, str(error), None

    def _place_of(self, doc: Document) -> Place | None:
        if self._is_plain:
            return None
        try:
            operation = self._builder.build(doc)
        except IndexerError:  # The indexer will fail it, with the reason.
            return None
        if isinstance(operation, DeleteByField):
            return None
        return operation.index, operation.id, operation.routing, isinstance(operation, Delete)


def has_overrides(indexing: IndexingOptions) -> bool:
    """Whether a document's id is not enough to say where it goes."""
    return any((indexing.id_override_field, indexing.index_override_field, indexing.routing_field))


class Delivery(Struct, gc=False):
    """A record that was read. It is the tag of its document in a batch."""

    span: Span
    record: Any
    id: str
    run_id: str | None
    ticket: bytes | None


class Ending(Struct, gc=False):
    delivery: Delivery
    id: str
    is_child: bool
    kind: Kind
    """FINISH where it is indexed, or is ready for an indexer."""
    value: bytes | None = None
    ticket: bytes | None = None
    step: str = ""
    reason: str = ""
    place: Place | None = None

    def fail(self, step: str, reason: str) -> None:
        self.kind, self.step, self.reason = "FAIL", step, reason


def endings_of(batch: Batch, receipt: Receipt, scrub: Callable[[str], str]) -> list[Ending]:
    """In the order in which they left the pipeline, and then those that failed in it."""
    endings = _untraced(batch, receipt) if receipt.outputs is None else []
    for output in receipt.outputs or ():
        delivery = batch.tags[output.position]
        doc_id, value, problem, place = cast(Trace, output.document)
        if output.is_child and value is not None and delivery.run_id is not None:
            value = with_run_id(value, delivery.run_id)  # It may have another run's, and its event would go there.
        kind: Kind = "DROP" if output.dropped else "FINISH"
        endings.append(Ending(delivery, doc_id, output.is_child, kind, value, delivery.ticket, place=place))
        if problem is not None:
            endings[-1].fail("kafka", problem)
    for fault in receipt.faults:
        delivery = batch.tags[fault.position]
        doc_id = fault.id if fault.is_child else delivery.id
        endings.append(Ending(delivery, doc_id, fault.is_child, "FAIL", None, delivery.ticket))
        endings[-1].fail("kafka" if fault.step == "connector" else fault.step, _presentable(scrub(fault.reason)))
    if receipt.children:
        _issue_family_tickets(endings)
    for ending in endings:
        if ending.place is not None and ending.ticket is not None:
            ending.ticket = with_place(ending.ticket, ending.place)
    return endings


def _untraced(batch: Batch, receipt: Receipt) -> list[Ending]:
    """Without a pipeline, each record that did not fail was indexed."""
    failed = {fault.position for fault in receipt.faults}
    indexed = (each for position, each in enumerate(batch.tags) if position not in failed)
    return [Ending(each, each.id, False, "FINISH", None, each.ticket) for each in indexed]


def _presentable(reason: str) -> str:
    """Short enough for a header, and valid Unicode."""
    return reason[:2000].encode(errors="backslashreplace").decode()


def _issue_family_tickets(endings: list[Ending]) -> None:
    families: defaultdict[bytes, list[Ending]] = defaultdict(list)
    for ending in endings:
        if not ending.id.isascii():  # Half of a surrogate pair has failed this child, and must not fail its event.
            ending.id = ending.id.encode(errors="backslashreplace").decode()
        if ending.ticket is not None:
            families[ending.ticket].append(ending)
    for ticket, members in families.items():
        if len(members) > 1:
            # By id, so that each has the same number next time, even if another fails then.
            members.sort(key=lambda member: (member.is_child, member.id))
            tickets = family_tickets(ticket, [child.id for child in members[1:]])
            for member, own in zip(members, tickets, strict=True):
                member.ticket = own
