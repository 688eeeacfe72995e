"""An embedding model, from its name to its vectors."""

import hashlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self
from urllib.parse import parse_qsl, urlencode

import numpy as np
from pydantic.alias_generators import to_camel

from lucille import StageError
from lucille_embeddings import libraries
from lucille_embeddings.backends import Backend, OnnxBackend, TorchBackend, Vectors
from lucille_embeddings.files import Description, fetch_description, fetch_for_onnx, fetch_for_torch

DEFAULT_ONNX_FILE = "onnx/model.onnx"

# On a CPU a token of padding costs as much as a real one, and a call about as much as this many.
_PADDING_WORTH_A_CALL = 48


@dataclass(frozen=True)
class Recipe:
    """All that it takes to embed a query so that it fits a field's vectors."""

    name: str
    backend: str = "torch"
    """A label that names no back end means torch, whatever is installed."""
    onnx_model: str | None = None
    onnx_file: str = DEFAULT_ONNX_FILE
    query_prefix: str | None = None

    def label(self) -> str:
        """What documents record: the name, and as in a URL, the options that are not at their default."""
        options = {to_camel(each.name): (getattr(self, each.name), each.default) for each in fields(self)[1:]}
        query = urlencode({key: value for key, (value, default) in options.items() if value != default}, safe="/")
        return f"{self.name}?{query}" if query or "?" in self.name else self.name

    @classmethod
    def from_label(cls, label: str) -> Self:
        name, _, query = label.rpartition("?") if "?" in label else (label, "", "")
        given = dict(parse_qsl(query, keep_blank_values=True))
        return cls(name, **{each.name: given[key] for each in fields(cls)[1:] if (key := to_camel(each.name)) in given})


class Model:
    """A model whose files are fetched at once, and whose weights and library are loaded when first needed."""

    def __init__(self, recipe: Recipe, device: str | None = None, threads: int | None = None) -> None:
        self._recipe, self._device, self._threads = recipe, device, threads
        if recipe.backend == "onnx":
            libraries.require("onnxruntime")
            self._settings = fetch_description(recipe.name)
            self._weights = fetch_for_onnx(recipe.onnx_model or recipe.name, recipe.onnx_file)
        else:
            libraries.require("sentence_transformers")
            libraries.require("torch")
            self._settings = self._weights = fetch_for_torch(recipe.name)
        self.description = Description(self._settings)
        self._backend: Backend | None = None
        self._failure: str | None = None
        self._loading = threading.Lock()

    def digest(self) -> str:
        """A digest of the files, which changes whenever the same text might get another vector."""
        digests = [files.digest() for files in dict.fromkeys([self._settings, self._weights])]
        return hashlib.sha256(" ".join(digests).encode()).hexdigest()

    def load(self) -> Backend:
        with self._loading:
            if self._backend is None and self._failure is None:
                try:
                    self._backend = self._create_backend()
                except Exception as error:  # Each library, and each format of weights, has errors of its own.
                    self._failure = str(error).strip().partition("\n")[0] or type(error).__name__
        if self._backend is None:
            raise StageError(f'cannot load the model "{self._recipe.name}": {self._failure}', fatal=True)
        return self._backend

    def embed(self, token_counts: Mapping[str, int], prefix: str, batch_size: int) -> Iterator[dict[str, Vectors]]:
        """The texts with their vectors, a batch at a time."""
        backend = self.load()
        for texts in batches(token_counts, batch_size, _PADDING_WORTH_A_CALL if backend.on_cpu else None):
            vectors = backend.encode(texts, prefix)
            if not np.isfinite(vectors).all():
                raise StageError("the model gave a vector with NaN or an infinity")
            yield dict(zip(texts, vectors, strict=True))

    def _create_backend(self) -> Backend:
        if self._recipe.backend == "onnx":
            graph = self._weights.folder / self._recipe.onnx_file
            return OnnxBackend(graph, self.description, self._device, self._threads)
        return TorchBackend(self._weights.folder, self.description, self._device, self._threads)


def batches(token_counts: Mapping[str, int], size: int, max_padding: int | None) -> Iterator[Sequence[str]]:
    """Puts texts of like length together, since each is padded to the longest of its batch."""
    batch: list[str] = []
    padding = 0
    for text in sorted(token_counts, key=token_counts.__getitem__, reverse=True):
        if batch:
            padding += token_counts[batch[0]] - token_counts[text]
        if len(batch) == size or (max_padding is not None and padding > max_padding):
            yield batch
            batch, padding = [], 0
        batch.append(text)
    if batch:
        yield batch
