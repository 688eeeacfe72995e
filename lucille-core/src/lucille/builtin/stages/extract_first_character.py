from lucille import Document, FieldName, Stage, setting
from lucille.java import is_blank


class ExtractFirstCharacter(Stage):
    """Writes the initial of a field, for an A to Z facet.

    The letter keeps its case. A blank field has no initial.

    Example:
        { class: ExtractFirstCharacter, fieldMapping { author: author_initial }, replacement: "#" }
    """

    stateless = True

    field_mapping: dict[str, FieldName] = setting(min_length=1)
    """Each source with the field to set."""
    replacement: str = "nonalpha"
    """What to write where the first character is no letter. `SKIP` writes nothing."""

    def process_document(self, doc: Document) -> None:
        for source, dest in self.field_mapping.items():
            text = doc.get_string(source) or ""
            if text[:1].isalpha():
                doc[dest] = text[0]
            elif self.replacement != "SKIP" and not is_blank(text):
                doc[dest] = self.replacement
