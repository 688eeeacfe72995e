from collections.abc import Sequence

from lucille import Document, FieldName, Stage, setting
from lucille_nlp.name_finder import DEFAULT_MODEL, NameFinder, model_version


class ExtractNamedEntities(Stage):
    """Finds the names of people, organisations, places and more, with a spaCy model.

    It needs no dictionary, and goes by how a name is used in its sentence. Each field is given the distinct names with
    its labels, after any values that it has. Text of any length is read whole. It needs the `ner` extra and a model.

    Example:
        {
          class: ExtractNamedEntities, textField: body
          entityFields { people: PERSON, companies: ORG, places: [GPE, LOC] }
        }
    """

    stateless = True

    text_field: str
    """Field to read, in all its values."""
    entity_fields: dict[FieldName, str | list[str]] = setting(min_length=1)
    """Each field to add to, with the model's label for its names, or a list of labels."""
    model: str = setting(DEFAULT_MODEL, min_length=1)
    """The name of an installed spaCy model, or a folder that holds one."""

    def start(self) -> None:
        labels = {field: [given] if isinstance(given, str) else given for field, given in self.entity_fields.items()}
        self._finder = NameFinder(self.model, labels)

    def process_batch(self, docs: Sequence[Document]) -> None:
        self._finder.add_names(docs, [doc.get_string_list(self.text_field) for doc in docs])

    def fingerprint(self) -> str:
        return model_version(self.model)
