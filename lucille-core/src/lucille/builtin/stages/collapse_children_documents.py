from lucille import Document, FieldName, Stage


class CollapseChildrenDocuments(Stage):
    """Gathers fields of the attached children on their parent.

    The parent's own values come first, then each child's in order. Types and duplicates are kept.

    Example:
        { class: CollapseChildrenDocuments, fieldsToCopy: [color, size], dropChildren: true }
    """

    stateless = True

    fields_to_copy: list[FieldName]
    """Fields to gather, under the same names."""
    drop_children: bool
    """Whether to remove the children afterwards."""

    def process_document(self, doc: Document) -> None:
        children = doc.children
        for child in children:
            for name in self.fields_to_copy:
                if name in child:
                    doc.merge_field(name, child[name])
        if children and self.drop_children:
            doc.remove_children()
