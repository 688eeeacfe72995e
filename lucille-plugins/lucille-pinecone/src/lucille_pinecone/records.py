"""A document as Pinecone's records, and records as requests that Pinecone takes."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from lucille import Upsert, to_json, to_vector
from lucille.java import as_text

MAX_RECORDS = 1000
MAX_REQUEST_BYTES = 2_000_000
_BYTES_A_NUMBER = 24  # The longest that one takes in JSON, with its comma.

Record = dict[str, Any]


def vector_of(upsert: Upsert, field: str, dimension: int | None) -> list[float]:
    """Raises ValueError unless the field holds a vector that the index can take."""
    if (value := upsert.document.get(field)) is None:
        raise ValueError(f'it has no vector in "{field}"')
    return to_vector(field, value, dimension)


def metadata_of(upsert: Upsert, fields: Iterable[str]) -> dict[str, str]:
    """Every value is text, as Java Lucille sends it."""
    metadata = {name: _text(value) for name in fields if (value := upsert.body.get(name)) is not None}
    return dict(json.loads(to_json(metadata)))  # That mends text which is not valid Unicode.


def in_requests(records: Iterable[Record]) -> Iterator[list[Record]]:
    request: list[Record] = []
    total = 0
    for record in records:
        size = len(to_json({**record, "values": []})) + 1 + _BYTES_A_NUMBER * len(record["values"])
        if request and (len(request) == MAX_RECORDS or total + size > MAX_REQUEST_BYTES):
            yield request
            request, total = [], 0
        request.append(record)
        total += size
    if request:
        yield request


def _text(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={_text(item)}" for key, item in value.items()) + "}"
    return "null" if value is None else as_text(value)
