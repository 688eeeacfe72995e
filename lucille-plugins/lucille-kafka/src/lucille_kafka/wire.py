"""Documents as the values of records: one JSON object, as Java Lucille reads and writes it."""

from typing import Any

import msgspec

from lucille import IndexingOptions, Rejected, to_json
from lucille.provisional import Deletion, Versioned

DROPPED = "___dropped"
SKIPPED = "___skipped"


_decode = msgspec.json.Decoder(float_hook=float).decode


class _Head(msgspec.Struct, gc=False):
    id: Any = None
    run_id: Any = None


_decode_head = msgspec.json.Decoder(_Head).decode


def encode(fields: dict[str, Any], indexing: IndexingOptions) -> bytes:
    """Raises ValueError for what JSON cannot hold."""
    if SKIPPED not in fields and DROPPED not in fields:
        return to_json(fields)
    flags = (DROPPED, SKIPPED)
    written = {name: value for name, value in fields.items() if name not in flags}
    written |= {name: True for name in flags if fields.get(name)}
    if isinstance(deletion := fields.get(SKIPPED), Deletion):
        # Java only asks whether a flag is there, so its workers hand this one on as it is.
        written[SKIPPED] = {"lucille.deletion": [deletion.index, deletion.routing]}
        if indexing.deletion_marker_field is not None:  # The only deletion that a Java indexer knows.
            written[indexing.deletion_marker_field] = indexing.deletion_marker_field_value
    return to_json(written)


def read_object(value: bytes) -> dict[str, Any]:
    """Raises ValueError, with the reason, for anything but a JSON object."""
    try:
        fields = _decode(value)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"the record is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise ValueError("the record is not a JSON object")
    return fields


def decode(value: bytes) -> dict[str, Any] | Rejected:
    try:
        fields = read_object(value)
    except ValueError as error:
        return Rejected("", str(error))
    if not (isinstance(doc_id := fields.get("id"), str) and doc_id):
        return Rejected("", 'the record has no "id" that is a string')
    if DROPPED in fields:
        fields[DROPPED] = True
    if SKIPPED in fields:
        match fields[SKIPPED]:
            case {"lucille.deletion": [str() | None as index, str() | None as routing]}:
                fields[SKIPPED] = Deletion(index, routing)
            case _:
                fields[SKIPPED] = True
    return fields


def decode_versioned(record: tuple[bytes, int]) -> dict[str, Any] | Rejected:
    """Takes a value and its offset, which is the document's external version."""
    if isinstance(fields := decode(record[0]), Rejected):
        return fields
    versioned = Versioned(fields)
    versioned.version = record[1]
    return versioned


def with_run_id(value: bytes, run_id: str) -> bytes:
    return value if identify(value)[1] == run_id else to_json(read_object(value) | {"run_id": run_id})


def identify(value: bytes) -> tuple[str | None, str | None]:
    """A record's id and run id, as far as it has them, for less than it costs to decode."""
    try:
        head = _decode_head(value)
    except (ValueError, RecursionError):
        return None, None
    return head.id if isinstance(head.id, str) else None, head.run_id if isinstance(head.run_id, str) else None
