import random

from lucille import Document, Stage, setting


class DropDocument(Stage):
    """Drops documents, so that they are not indexed.

    Give it `conditions` to choose which, or `percentage` to thin out a source. Attached children go with their parent.

    Example:
        { class: DropDocument, conditions: [{ fields: [status], values: [draft] }] }
    """

    stateless = True

    percentage: float = setting(1.0, ge=0, le=1)
    """The chance of being dropped, from 0 to 1: 0.25 drops about a quarter."""

    def process_document(self, doc: Document) -> None:
        if random.random() < self.percentage:
            doc.drop()
