"""Documents and their values as JSON."""

import math
import re
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import msgspec

from lucille.document import Document
from lucille.java import format_double

HALF_OF_A_PAIR = re.compile("[\ud800-\udfff]")


def _convert(value: Any) -> Any:
    if isinstance(value, Document):
        return value.fields
    if isinstance(value, datetime):  # The encoder takes no subclass, such as the Timestamp of pandas.
        return None if value != value else datetime.combine(value.date(), value.timetz())
    if isinstance(value, date):
        return date.isoformat(value)
    if hasattr(value, "tolist"):  # An array or a scalar of numpy or torch.
        return value.tolist()
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    raise ValueError(f"a value of type {type(value).__name__} cannot be written as JSON; convert it in a stage")


_encode = msgspec.json.Encoder(enc_hook=_convert, decimal_format="number").encode


def to_json(value: object) -> bytes:
    """Compact UTF-8 JSON: bytes in base64, datetimes in ISO 8601, and NaN and the infinities as Java's strings.

    Half of a surrogate pair, as in an emoji that was cut, becomes U+FFFD. Raises ValueError for what JSON cannot hold.
    """
    try:
        try:
            encoded = _encode(value)
        except UnicodeEncodeError:
            encoded = _encode(value := valid_unicode(value))
        # msgspec writes null for a float that is not finite, and a bare word for such a decimal.
        if b"null" not in encoded and b"NaN" not in encoded and b"Infinity" not in encoded:
            return encoded
        del encoded  # It may be very large.
        return _encode(map_scalars(_spell_if_not_finite, value))
    except (TypeError, UnicodeEncodeError, RecursionError, msgspec.EncodeError) as error:
        raise ValueError(f"it cannot be written as JSON: {error}") from None


def stored_id(doc_id: str) -> str:
    """The id as an index holds it. Half of a surrogate pair becomes U+FFFD and its number, so ids stay distinct."""
    return doc_id if doc_id.isascii() else HALF_OF_A_PAIR.sub(lambda half: f"\ufffd{ord(half[0]):x}", doc_id)


def valid_unicode(value: Any) -> Any:
    """The value with U+FFFD in place of each lone half of a surrogate pair, such as an emoji that was cut."""
    if isinstance(value, dict | Document):
        return {valid_unicode(key): valid_unicode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [valid_unicode(item) for item in value]
    if isinstance(value, str):
        return value.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return value


def map_scalars(convert: Callable[[Any], Any], value: Any) -> Any:
    """A copy of a value as dicts and lists, in which all else has gone through `convert`."""
    if isinstance(value, dict | Document):
        return {key: map_scalars(convert, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_scalars(convert, item) for item in value]
    return convert(value)


def _spell_if_not_finite(value: Any) -> Any:
    if isinstance(value, Decimal) and not value.is_finite():
        return "NaN" if value.is_nan() else str(value)
    return format_double(value) if isinstance(value, float) and not math.isfinite(value) else value
