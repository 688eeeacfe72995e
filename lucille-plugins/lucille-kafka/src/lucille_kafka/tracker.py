"""Turns the events of a run into receipts, counting each document once however often it was delivered."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from lucille.provisional import POSITION_BITS, Batch, Claim, Fault, Receipt
from lucille_kafka.events import Event, Place, Ticket, read_failure


@dataclass(eq=False)
class _Tally:
    batch: Batch
    receipt: Receipt
    publications: list["_Publication"] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    unended: int = 0
    strays: int = 0
    """Children from Java workers that it waits for."""


@dataclass(eq=False, slots=True)
class _Family:
    """One delivery's outputs of a published document. The first family to be complete is the one that counts."""

    ends: dict[int, tuple[Event, Place | None]] = field(default_factory=dict)
    announced: dict[str, list[Ticket]] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class _Publication:
    tally: _Tally
    position: int
    is_deletion: bool
    has_ended: bool = False
    families: dict[int, _Family] | None = None


class Tracker:
    """Follows the documents in flight, for one thread.

    An event with a ticket is exact; one from Java, which has none, is matched by its id. With `needs_places`, an
    id does not say where its document went, so an event without a place names no output.
    """

    def __init__(self, *, needs_places: bool = False) -> None:
        self._needs_places = needs_places
        self.heard_from_java = False
        self._tallies: dict[int, _Tally] = {}
        self._by_id: dict[str, list[_Publication]] = {}
        """The publications that have an id, as their own or an announced child's, in the order of publishing."""
        self._strays: dict[str, deque[_Tally]] = {}
        self._seen: dict[str, set[tuple[object, ...]]] = {}

    def __bool__(self) -> bool:
        return bool(self._tallies)

    def expect(self, batch: Batch, deletions: set[int]) -> None:
        tally = self._tallies[batch.number] = _Tally(batch, Receipt(batch.number), unended=len(batch))
        for position, doc_id in enumerate(batch.ids):
            tally.publications.append(publication := _Publication(tally, position, position in deletions))
            self._by_id.setdefault(doc_id, []).append(publication)

    def fail(self, number: int, position: int, step: str, reason: str) -> None:
        """Ends a document that never reached the source topic."""
        tally = self._tallies[number]
        tally.receipt.fail(Fault(position, tally.batch.ids[position], step, reason))
        self._end(tally.publications[position])

    def hear(self, event: Event, ticket: Ticket | None) -> None:
        if ticket is None:
            self.heard_from_java = True
            (self._adopt_stray if event.type == "CREATE" else self._match_by_id)(event)
            return
        tally = self._tallies.get(ticket.batch)
        if tally is None or (publication := tally.publications[ticket.position]).has_ended:
            return
        if event.type == "CREATE":
            self._announce(publication, event.document_id, ticket)
        else:
            self._record(publication, event, ticket)

    def receipts(self) -> Iterator[tuple[Batch, Receipt, list[Claim]]]:
        """Those that are due, each with the writes that were made. They come in the order of publishing."""
        while (tally := next(iter(self._tallies.values()), None)) and not tally.unended and not tally.strays:
            del self._tallies[tally.batch.number]
            yield tally.batch, tally.receipt, tally.claims

    def awaited_ids(self) -> Iterator[str]:
        yield from self._strays
        yield from self._by_id

    # With tickets

    def _announce(self, publication: _Publication, child_id: str, ticket: Ticket) -> None:
        tickets = _family(publication, ticket).announced.setdefault(child_id, [])
        if ticket not in tickets:
            tickets.append(ticket)
        if publication not in (waiting := self._by_id.setdefault(child_id, [])):
            waiting.append(publication)
        if child_id in self._strays:  # A Java worker announced it, and died.
            self._release_stray(child_id)

    def _record(self, publication: _Publication, event: Event, ticket: Ticket) -> None:
        if not ticket.children:
            _count(publication, event, is_child=False)
            self._claim(publication, event, ticket.place, is_child=False)
            self._end(publication)
            return
        ends = _family(publication, ticket).ends
        ends.setdefault(ticket.member, (event, ticket.place))
        if len(ends) > ticket.children:
            for member, (end, place) in ends.items():
                _count(publication, end, is_child=member > 0)
                self._claim(publication, end, place, is_child=member > 0)
            self._end(publication)

    def _claim(self, publication: _Publication, event: Event, place: Place | None, *, is_child: bool) -> None:
        if event.type != "FINISH":
            return
        if place is None and self._needs_places:
            publication.tally.receipt.unknown_outputs.add(publication.position)
        index, doc_id, routing, deletes = place or (None, event.document_id, None, False)
        deletes |= publication.is_deletion and not is_child
        publication.tally.claims.append(Claim(publication.position, index, doc_id, routing, deletes, is_child))

    def _end(self, publication: _Publication) -> None:
        publication.has_ended = True
        publication.tally.unended -= 1
        own_id = publication.tally.batch.ids[publication.position]
        self._forget(own_id, publication)
        if publication.families:
            for child_id in {each for family in publication.families.values() for each in family.announced} - {own_id}:
                self._forget(child_id, publication)
            publication.families = None

    def _forget(self, doc_id: str, publication: _Publication) -> None:
        waiting = self._by_id[doc_id]
        waiting.remove(publication)
        if not waiting:
            del self._by_id[doc_id]
            self._seen.pop(doc_id, None)

    # Without

    def _match_by_id(self, event: Event) -> None:
        doc_id = event.document_id
        if doc_id in self._by_id and event.offset is not None:
            seen, place = self._seen.setdefault(doc_id, set()), (event.topic, event.partition, event.offset)
            if place in seen:
                return
            seen.add(place)
        for publication in self._by_id.get(doc_id, ()):
            if tickets := _open_tickets(publication, doc_id):
                for ticket in tickets:
                    if not publication.has_ended:
                        self._record(publication, event, ticket)
                return
        if doc_id in self._strays:
            holder = self._release_stray(doc_id)
            _count(self._likely_parent(doc_id, holder), event, is_child=True)

    def _adopt_stray(self, event: Event) -> None:
        """A Java worker does not say whose child it is, but it does speak before the parent ends.

        So the child holds back the oldest batch that could have the parent, and with that every later one.
        """
        child_id = event.document_id
        if any(each.families and _open_tickets(each, child_id) for each in self._by_id.get(child_id, ())):
            return  # A Python worker announced it, and died.
        for tally in self._tallies.values():
            if len(tally.receipt.unknown_outputs) < len(tally.batch):
                tally.receipt.unknown_outputs.update(range(len(tally.batch)))
        if holder := next((tally for tally in self._tallies.values() if tally.unended), None):
            holder.strays += 1
            self._strays.setdefault(child_id, deque()).append(holder)

    def _release_stray(self, child_id: str) -> _Tally:
        holder = self._strays[child_id].popleft()
        if not self._strays[child_id]:
            del self._strays[child_id]
        holder.strays -= 1
        return holder

    def _likely_parent(self, child_id: str, holder: _Tally) -> _Publication:
        """A child's id most often starts with its parent's."""
        for length in range(len(child_id) - 1, 0, -1):
            for tally in self._tallies.values():
                if (prefix := child_id[:length]) in tally.batch.id_set:
                    return tally.publications[tally.batch.ids.index(prefix)]
        return holder.publications[0]


def _family(publication: _Publication, ticket: Ticket) -> _Family:
    if publication.families is None:
        publication.families = {}
    if ticket.family not in publication.families:
        publication.families[ticket.family] = _Family()
    return publication.families[ticket.family]


def _open_tickets(publication: _Publication, doc_id: str) -> list[Ticket]:
    """The member that an event about this id would end, in each family of the publication."""
    is_own = doc_id == publication.tally.batch.ids[publication.position]
    if not publication.families:
        return [Ticket(publication.tally.batch.number, publication.position)]
    tickets = []
    for family in publication.families.values():
        members = family.announced.get(doc_id, [])
        if is_own and family.announced:
            members = [*members, replace(next(iter(family.announced.values()))[0], member=0, place=None)]
        tickets += [each for each in members if each.member not in family.ends][:1]
    return tickets


def _count(publication: _Publication, event: Event, *, is_child: bool) -> None:
    receipt = publication.tally.receipt
    receipt.children += is_child
    if event.type == "FINISH":
        receipt.succeeded += 1
        receipt.deleted += publication.is_deletion and not is_child
    elif event.type == "DROP":
        receipt.dropped += 1
    else:
        token = is_child << POSITION_BITS | publication.position
        receipt.fail(Fault(token, event.document_id, *read_failure(event)))
