"""The digest by which the ledger knows that a document has not changed."""

import hashlib
import struct
from collections.abc import Collection
from typing import Any

import msgspec

from lucille.document import Document
from lucille.state.codec import encode_document

HASH_BYTES = 16
_pack = msgspec.msgpack.Encoder(order="deterministic").encode


def content_hash(fields: dict[str, Any], ignored: Collection[str]) -> bytes:
    if not fields.keys().isdisjoint(ignored):
        fields = dict(fields)
        for name in ignored:
            fields.pop(name, None)
    try:
        content = _pack(fields)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError):
        content = encode_document(Document.wrap(fields))  # Slower, but it takes anything.
    return hashlib.sha256(content).digest()[:HASH_BYTES]


def split_hashes(joined: bytes) -> list[bytes]:
    return list(struct.Struct(f"{HASH_BYTES}s" * (len(joined) // HASH_BYTES)).unpack(joined))
