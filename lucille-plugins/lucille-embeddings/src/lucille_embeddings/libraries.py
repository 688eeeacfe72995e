"""The heavy libraries, which are imported only once a model has to run."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

from lucille import StageError

TORCH_ADVICE = "Run: pip install sentence-transformers (the README of lucille-embeddings says how to leave out CUDA)"


def has_torch() -> bool:
    """Whether the extra `torch` is installed."""
    return find_spec("sentence_transformers") is not None and find_spec("torch") is not None


def require(name: str) -> None:
    """Raises StageError, with the way to install it, if a library is missing."""
    if find_spec(name) is None:
        advice = "Run: pip install onnxruntime" if name == "onnxruntime" else TORCH_ADVICE
        raise StageError(f"this model needs {name}, which is not installed. {advice}")


def load(name: str) -> Any:
    require(name)
    return import_module(name)
