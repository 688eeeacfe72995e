"""The Embed stage."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

import numpy as np

from lucille import ConfigError, Document, FieldName, Stage, StageError, setting
from lucille.system import available_cores
from lucille_embeddings import libraries
from lucille_embeddings.backends import Vectors
from lucille_embeddings.cache import VectorCache
from lucille_embeddings.files import DEFAULT_MODEL, locate
from lucille_embeddings.model import DEFAULT_ONNX_FILE, Model, Recipe
from lucille_embeddings.tokens import Ruler, readable, texts_in
from lucille_embeddings.windows import Window, split_into_windows, weighted_mean


class Embed(Stage):
    """Adds the vector of a text, made by a sentence-transformers model on this machine.

    Vectors are cached by model and text, so a later run embeds only what is new. A document without text goes on
    without a vector. A text that is longer than the model reads gets the mean of the vectors of its parts. Search
    is better on passages, which ChunkMarkdown and ChunkByTokens make.

    Example:
        { class: Embed, source: text, model: sentence-transformers/all-MiniLM-L6-v2 }
    """

    stateless = True
    gains_from_lanes = False  # One copy of the model keeps all cores, or the GPU, busy.

    source: str
    """Field to embed. Several values, such as the pages from ApplyOCR, are joined with blank lines."""
    dest: FieldName = "embeddings"
    """Field that gets the vector, in place of what it holds."""
    context_fields: list[str] = ["headings"]
    """Fields whose values stand before the text, one on each line, in a document that has them."""
    model: str = setting(DEFAULT_MODEL, min_length=1)
    """A name on the Hugging Face Hub, or a folder."""
    backend: Literal["torch", "onnx"] | None = None
    """What runs the model. The default is `torch` where sentence-transformers is installed, and else `onnx`."""
    onnx_model: str | None = setting(None, min_length=1)
    """For `onnx`: the name or folder that has `onnxFile`, if `model` itself does not."""
    onnx_file: str = DEFAULT_ONNX_FILE
    """For `onnx`: the graph, such as a quantized one."""
    document_prefix: str | None = None
    """Stands before each text, such as `"passage: "` for E5. The default is the model's own prompt for documents."""
    query_prefix: str | None = None
    """Stands before each query in `lucille search`. The default is the model's own prompt for queries."""
    over_long: Literal["average", "truncate", "fail"] = "average"
    """What becomes of a text with more tokens than the model reads. `average` weights its parts by their tokens."""
    record_model: bool = True
    """Names the model in the field `<dest>_model`, which `lucille search --mode semantic` needs."""
    batch_size: int = setting(32, ge=1, tuning=True)
    """The most texts in one call of the model."""
    device: str | None = setting(None, tuning=True)
    """Such as `cpu`, `cuda:1` or `mps`. The default is a GPU if there is one."""
    threads: int | None = setting(None, ge=1, le=1024, tuning=True)
    """CPU threads for each lane's calls. By default the lanes share the cores evenly."""
    cache: bool = setting(True, tuning=True)
    """Whether vectors are kept between runs."""
    cache_folder: str | None = setting(None, tuning=True)
    """Where they are kept. The default is `runner.cache.folder`."""

    def __post_init__(self) -> None:
        self._names_a_graph = bool(self.onnx_model) or self.onnx_file != DEFAULT_ONNX_FILE
        if self.backend == "torch" and self._names_a_graph:
            raise ConfigError("needs backend: onnx", at="onnxModel" if self.onnx_model else "onnxFile")

    def fingerprint(self) -> str:
        return " ".join([Model(self._recipe_to_run()).digest(), self.over_long, *self.context_fields])

    def start(self) -> None:
        recipe, threads = self._recipe_to_run(), self.threads or _share_of_cores(self.context.lanes)
        key = (Model, dataclasses.replace(recipe, query_prefix=None), self.device, threads)
        self._model = self.context.shared(key, lambda: Model(recipe, self.device, threads))
        self._label = self._recipe().label()
        self._prefix = self._model.description.document_prefix(self.document_prefix)
        self._ruler = Ruler(self._model.description, self._prefix)
        self._cache = None
        if self.cache:
            digest = self.context.shared((self._model, "digest"), self._model.digest)
            self._cache = VectorCache(self.context, digest, self._prefix, self.cache_folder)
        # A model that has made vectors before is known to work, and may not be needed: importing torch takes seconds.
        if self._cache is None or self._cache.is_empty():
            self._model.load()

    def process_batch(self, docs: Sequence[Document]) -> None:
        texts = [(doc, self._windows(text)) for doc in docs if (text := self._text_of(doc))]
        vectors = self._vectors([window for _, windows in texts for window in windows])
        for doc, windows in texts:
            doc[self.dest] = _as_floats(weighted_mean(windows, vectors, normalise=self._model.description.normalises))
            if self.record_model:
                doc[f"{self.dest}_model"] = self._label
        self._count("documents without text to embed", len(docs) - len(texts))
        self._count("long texts averaged over their parts", sum(len(windows) > 1 for _, windows in texts))
        cut_off = sum(windows[0].tokens > self._ruler.limit for _, windows in texts)
        self._count("texts cut off at the model's limit", cut_off)

    @contextmanager
    def query_embedder(self, model: str | None) -> Iterator[Callable[[str], list[float]]]:
        """Gives a function that embeds a question with the model and back end that the label `model` names."""
        recipe = Recipe.from_label(model) if model else self._recipe_to_run()
        loaded = Model(recipe, device="cpu")  # One question does not repay waking a GPU.
        prefix = loaded.description.query_prefix(recipe.query_prefix)
        ruler = Ruler(loaded.description, prefix)

        def embed(question: str) -> list[float]:
            windows = split_into_windows(readable(question.strip()), ruler)
            batches = loaded.embed(dict(windows), prefix, self.batch_size)
            vectors = {text: vector for batch in batches for text, vector in batch.items()}
            return _as_floats(weighted_mean(windows, vectors, normalise=loaded.description.normalises))

        yield embed

    def _text_of(self, doc: Document) -> str:
        text = "\n\n".join(texts_in(doc, self.source)).strip()
        if not text:
            return ""
        context = [value for field in self.context_fields if field != self.source for value in texts_in(doc, field)]
        return readable("\n".join([*filter(None, context), text]))

    def _windows(self, text: str) -> list[Window]:
        if self.over_long == "average":
            return split_into_windows(text, self._ruler)
        head = Window(*self._ruler.head(text))
        if self.over_long == "fail" and head.tokens > (limit := self._ruler.limit):
            raise StageError(
                f'"{self.source}" has more than the {limit} tokens that the model reads; use ChunkByTokens'
            )
        return [head]

    def _vectors(self, windows: list[Window]) -> dict[str, Vectors]:
        """The windows' vectors by text, from the cache or else from the model."""
        token_counts = {text: min(tokens, self._ruler.limit) for text, tokens in windows}
        vectors = self._cache.get(token_counts) if self._cache else {}
        if missing := {text: tokens for text, tokens in token_counts.items() if text not in vectors}:
            for made in self._model.embed(missing, self._prefix, self.batch_size):
                if self._cache:
                    self._cache.put(made)
                vectors |= made
        self._count("texts embedded", len(missing))
        self._count("embeddings reused", len(windows) - len(missing))
        return vectors

    def _count(self, name: str, amount: int) -> None:
        if amount:
            self.context.count(name, amount)

    def _recipe(self) -> Recipe:
        onnx_model = self.onnx_model and locate(self.onnx_model)
        backend = self.backend or ("torch" if libraries.has_torch() and not self._names_a_graph else "onnx")
        return Recipe(locate(self.model), backend, onnx_model, self.onnx_file, self.query_prefix)

    def _recipe_to_run(self) -> Recipe:
        """The recipe that documents record, unless a subclass keeps the files elsewhere."""
        return self._recipe()


def _share_of_cores(lanes: int) -> int | None:
    """A lane's number of threads. None leaves it to the library, which knows physical cores from logical ones."""
    return max(1, available_cores() // lanes) if lanes > 1 else None


def _as_floats(vector: Vectors) -> list[float]:
    """A vector with the nine digits that identify a 32-bit float. Seventeen would nearly double the JSON."""
    wide = vector.astype(np.float64)
    scale = 10.0 ** (8 - np.floor(np.log10(np.abs(wide).clip(1e-45))))
    floats: list[float] = (np.rint(wide * scale) / scale).tolist()
    return floats
