import re
from collections.abc import Sequence

from lucille import ConfigError, Document, FieldName, Stage, setting
from lucille_nlp.name_finder import DEFAULT_MODEL, NameFinder, model_version

_LABELS_BY_FILE = {
    "en-ner-date.bin": ["DATE"],
    "en-ner-location.bin": ["GPE", "LOC"],
    "en-ner-money.bin": ["MONEY"],
    "en-ner-organization.bin": ["ORG"],
    "en-ner-percentage.bin": ["PERCENT"],
    "en-ner-person.bin": ["PERSON"],
    "en-ner-time.bin": ["TIME"],
}


class ApplyOpenNLPNameFinders(Stage):
    """Runs a config written for OpenNLP's English name finders, with a spaCy model in their place.

    OpenNLP's model files need Java and are not read. The published ones, such as `en-ner-person.bin`, are recognised
    by name, and the same kinds of names are found. Any other is refused. For a new config, use ExtractNamedEntities.

    Example:
        {
          class: ApplyOpenNLPNameFinders, textField: body, tokenizerPath: "classpath:en-token.bin"
          models { people: "models/en-ner-person.bin", places: "models/en-ner-location.bin" }
        }
    """

    stateless = True

    text_field: str
    """Field whose first value is read."""
    tokenizer_path: str
    """OpenNLP's tokenizer. It is not read, since a spaCy model has its own."""
    models: dict[FieldName, str]
    """Each field to add to, with the OpenNLP model whose kind of names it gets."""
    spacy_model: str = setting(DEFAULT_MODEL, min_length=1)
    """The English spaCy model that does the work: the name of an installed one, or a folder."""

    def __post_init__(self) -> None:
        self._labels = {}
        for field, path in self.models.items():
            if (file := re.split(r"[/\\:]", path)[-1].lower()) not in _LABELS_BY_FILE:
                raise ConfigError(
                    "is an OpenNLP model, which only Java can run. Use the stage ExtractNamedEntities with a spaCy "
                    f"model instead. This stage stands in only for {', '.join(_LABELS_BY_FILE)}",
                    at=("models", field),
                )
            self._labels[field] = _LABELS_BY_FILE[file]

    def start(self) -> None:
        self._finder = NameFinder(self.spacy_model, self._labels)
        self.context.log.warning("OpenNLP's models are not read: %s finds the names in their place", self.spacy_model)

    def process_batch(self, docs: Sequence[Document]) -> None:
        self._finder.add_names(docs, [[doc.get_string(self.text_field) or ""] for doc in docs])

    def fingerprint(self) -> str:
        return model_version(self.spacy_model)
