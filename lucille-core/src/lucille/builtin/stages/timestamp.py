from datetime import UTC, datetime

from lucille import Document, FieldName, Stage
from lucille.java import format_instant


class Timestamp(Stage):
    """Records when each document was processed, in UTC, such as `2024-03-09T14:05:00.123456Z`.

    Example:
        { class: Timestamp, destField: indexed_at }
    """

    stateless = True

    dest_field: FieldName
    """Field to set."""

    def process_document(self, doc: Document) -> None:
        doc[self.dest_field] = format_instant(datetime.now(UTC))
