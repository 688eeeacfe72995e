import struct

from lucille import Document, FieldName, Stage, setting


class HashFieldValueToBucket(Stage):
    """Assigns each document to a bucket, always the same one for the same value.

    It uses Java's string hash, so `fieldName: id` gives the buckets that Java Lucille gives.

    Example:
        { class: HashFieldValueToBucket, fieldName: customer, dest: shard, buckets: [a, b, c] }
    """

    stateless = True

    field_name: str = setting(min_length=1)
    """Field whose first value is hashed. Where it has none, the id is."""
    dest: FieldName
    """Field to set to the bucket's label."""
    buckets: list[str] = setting(min_length=1)
    """The labels. Changing their number or order moves documents."""

    def process_document(self, doc: Document) -> None:
        text = doc.get_string(self.field_name)
        doc[self.dest] = self.buckets[abs(_java_hash(doc.id if text is None else text)) % len(self.buckets)]


def _java_hash(text: str) -> int:
    value = 0
    for (unit,) in struct.iter_unpack("<H", text.encode("utf-16-le", "surrogatepass")):
        value = (31 * value + unit) & 0xFFFF_FFFF
    return value - 2**32 if value >= 2**31 else value
