"""One vector for a text that is longer than a model reads, from those of its parts."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lucille_embeddings.backends import Vectors, unit_length
from lucille_embeddings.chunking import chunk_spans
from lucille_embeddings.tokens import Ruler


class Window(NamedTuple):
    """A stretch of text that goes to the model as one input."""

    text: str
    tokens: int
    """Those of the whole input, with its prefix and the model's own marks."""


def split_into_windows(text: str, ruler: Ruler) -> list[Window]:
    """Windows that hold all of the text, and that the model reads whole. A text that fits is its own."""
    head, tokens = ruler.head(text)
    if tokens <= ruler.limit:
        return [Window(head, tokens)]
    parts = (text[start:end] for start, end in chunk_spans(text, ruler, ruler.limit, overlap=0))
    return [Window(part, ruler.count(part)) for part in parts]


def weighted_mean(windows: Sequence[Window], vectors: Mapping[str, Vectors], *, normalise: bool) -> Vectors:
    """The mean of the windows' vectors, each weighted by its tokens."""
    if len(windows) == 1:
        return vectors[windows[0].text]
    total = sum(window.tokens for window in windows)
    mean = np.zeros_like(vectors[windows[0].text], np.float64)
    for window in windows:
        mean += vectors[window.text] * (window.tokens / total)
    return unit_length(mean.astype(np.float32)) if normalise else mean.astype(np.float32)
