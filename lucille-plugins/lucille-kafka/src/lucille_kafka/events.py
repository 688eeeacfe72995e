"""What workers and indexers tell a runner.

An event is Java's, and names a document by its id alone. That cannot tell a redelivery from a second version, or say
whose child a document is. So a Python runner gives each record a ticket in a header, which Python processes hand on
to the record's outputs and events. Java ignores headers.
"""

import time
import zlib
from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from confluent_kafka import Message

from lucille import to_json

TICKET = "lucille-ticket"
Kind = Literal["CREATE", "FINISH", "FAIL", "DROP"]


class Event(msgspec.Struct, rename="camel", omit_defaults=True, gc=False):
    """Java's runner fails on any other member."""

    type: Kind
    document_id: str
    message: str | None = None
    run_id: str | None = None
    instant: Any = None
    topic: str | None = None
    partition: int | None = None
    offset: int | None = None
    key: str | None = None


encode_event = msgspec.json.Encoder().encode
decode_event = msgspec.json.Decoder(Event).decode


def instant_now() -> msgspec.Raw:
    return msgspec.Raw(b"%d.%09d" % divmod(time.time_ns(), 10**9))


def failure_message(step: str, reason: str) -> str:
    return f"FAILED: {reason}" if step == "indexer" else f"FAILED in {step}: {reason}"


def read_failure(event: Event) -> tuple[str, str]:
    """The step that failed, and the reason."""
    heading, _, reason = (event.message or "").partition(": ")
    if heading == "FAILED":
        return "indexer", reason
    if heading.startswith("FAILED in "):
        return heading.removeprefix("FAILED in "), reason
    return "worker", event.message or "a Java worker failed it; its log has the reason"


def header(record: Message, name: str) -> bytes | None:
    headers: Any = record.headers()
    for key, value in headers or ():
        if key == name:
            return value  # type: ignore[no-any-return]
    return None


Place = tuple[str | None, str, str | None, bool]
"""Where an output goes: its index if that is overridden, its id there, its routing key, and whether it is deleted."""


class Ticket(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Which published document an event is about, and which member of its family."""

    batch: int
    position: int
    family: int = 0
    """A digest of the children's ids, as a redelivered document may have other children than it had before."""
    children: int = 0
    member: int = 0
    """0 is the published document itself, and the children count from 1."""
    place: Place | None = None
    """Left out where the output is simply written under its own id."""


_decode_ticket = msgspec.json.Decoder(Ticket).decode


def issue_ticket(batch: int, position: int) -> bytes:
    return b"[%d,%d]" % (batch, position)


def family_tickets(ticket: bytes, child_ids: Sequence[str]) -> list[bytes]:
    """The tickets of a document that has children: its own, and then theirs."""
    family = zlib.crc32("\n".join(child_ids).encode(errors="replace"))
    return [b"%b,%d,%d,%d]" % (ticket[:-1], family, len(child_ids), member) for member in range(len(child_ids) + 1)]


def with_place(ticket: bytes, place: Place) -> bytes:
    known = read_ticket(ticket)
    return ticket if known is None else to_json(msgspec.structs.astuple(msgspec.structs.replace(known, place=place)))


def read_ticket(ticket: bytes | None) -> Ticket | None:
    try:
        return _decode_ticket(ticket) if ticket else None
    except ValueError:
        return None
