from lucille import Document, Stage


class SkipDocument(Stage):
    """Sends documents straight to the indexer.

    No later stage runs on them. Give it `conditions` to choose which, such as those that only mark a deletion.

    Example:
        { class: SkipDocument, conditions: [{ fields: [operation], values: [delete] }] }
    """

    stateless = True

    def process_document(self, doc: Document) -> None:
        doc.skip()
