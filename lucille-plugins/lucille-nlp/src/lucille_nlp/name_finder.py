"""Finds names in text with a spaCy model."""

import hashlib
import importlib.metadata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lucille import Document, StageError, UpdateMode, install_hint

if TYPE_CHECKING:
    from spacy.language import Language

DEFAULT_MODEL = "en_core_web_sm"

# A model's memory grows with the text that it sees at once, so long text is read in pieces.
_PIECE_CHARACTERS = 10_000
_PIECES_AT_ONCE = 16


class NameFinder:
    """A loaded model, with the labels of the names that each field gets."""

    def __init__(self, model: str, labels_by_field: Mapping[str, Sequence[str]]) -> None:
        self._nlp = _load(model)
        self._labels_by_field = labels_by_field
        known = {
            label
            for name in self._nlp.pipe_names
            if "doc.ents" in self._nlp.get_pipe_meta(name).assigns
            for label in self._nlp.pipe_labels.get(name, ())
        }
        if unknown := {label for labels in labels_by_field.values() for label in labels} - known:
            raise StageError(
                f'the model "{model}" has no label {", ".join(sorted(unknown))}; '
                f"it has {', '.join(sorted(known)) or 'none for entities'}"
            )

    def add_names(self, docs: Sequence[Document], texts: Sequence[Sequence[str]]) -> None:
        """Adds to each document the distinct names in its texts, in the order of their first mention."""
        mentions: list[dict[tuple[str, str], None]] = [{} for _ in docs]
        pieces = ((piece, number) for number, values in enumerate(texts) for text in values for piece in _split(text))
        with self._nlp.memory_zone():  # Outside one, the model remembers every word that it has seen.
            for parsed, number in self._nlp.pipe(pieces, as_tuples=True, batch_size=_PIECES_AT_ONCE):
                mentions[number].update({(name.label_, " ".join(name.text.split())): None for name in parsed.ents})
        for doc, found in zip(docs, mentions, strict=True):
            for field, labels in self._labels_by_field.items():
                doc.update(field, UpdateMode.APPEND, *{name: None for label, name in found if name and label in labels})


def model_version(model: str) -> str:
    """What tells one release of a model from another, found without loading it."""
    try:
        return importlib.metadata.version(model)
    except importlib.metadata.PackageNotFoundError:
        digest = hashlib.sha256()
        for path in sorted(filter(Path.is_file, Path(model).rglob("*"))):
            with path.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()


def _load(model: str) -> "Language":
    try:
        import spacy
    except ModuleNotFoundError as error:
        raise StageError(f"named entities need spaCy. {install_hint('nlp[ner]')}") from error
    try:
        nlp = spacy.load(model)
    except OSError as error:
        raise StageError(
            f'"{model}" is neither an installed spaCy model nor a folder that holds one. '
            f"To install a published model, run: python -m spacy download {Path(model).name}"
        ) from error
    if not any(nlp.get_pipe_meta(name).factory in ("entity_ruler", "span_ruler") for name in nlp.pipe_names):
        # Rules may ask for tags or lemmas. A statistical recognizer needs only the embeddings that it listens to.
        finders = {name for name in nlp.pipe_names if "doc.ents" in nlp.get_pipe_meta(name).assigns}
        for name, component in nlp.pipeline:
            if finders.isdisjoint([name, *getattr(component, "listening_components", ())]):
                nlp.disable_pipe(name)
    return nlp


def _split(text: str) -> Iterator[str]:
    """Pieces of bounded length, cut where a name is least likely to be."""
    start = 0
    while (limit := start + _PIECE_CHARACTERS) < len(text):
        cuts = (text.rfind(gap, start + _PIECE_CHARACTERS // 2, limit) + 1 for gap in ("\n\n", ". ", "\n", " "))
        end = next(filter(None, cuts), limit)
        yield text[start:end]
        start = end
    yield text[start:]
