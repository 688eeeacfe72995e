"""Runs a model on one batch of texts, with torch or with ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from lucille import StageError
from lucille_embeddings import libraries
from lucille_embeddings.files import Description
from lucille_embeddings.tokens import load_tokenizer

Vectors = NDArray[np.float32]

_OLD_POOLING_KEYS = {"pooling_mode_cls_token": "cls", "pooling_mode_mean_tokens": "mean"}


class Backend(Protocol):
    """A loaded model. Several threads may use one at once."""

    on_cpu: bool

    def encode(self, texts: Sequence[str], prefix: str) -> Vectors: ...


class TorchBackend:
    """The back end that runs a model with sentence-transformers."""

    def __init__(self, folder: Path, description: Description, device: str | None, threads: int | None) -> None:
        if threads:
            libraries.load("torch").set_num_threads(threads)
        libraries.load("transformers").logging.disable_progress_bar()
        self._model = libraries.load("sentence_transformers").SentenceTransformer(str(folder), device=device)
        self._model.max_seq_length = description.max_tokens
        self.on_cpu: bool = self._model.device.type == "cpu"
        self.encode(["warm up"], "")  # The first call changes the tokenizer, which two threads must not do at once.

    def encode(self, texts: Sequence[str], prefix: str) -> Vectors:
        vectors = self._model.encode(list(texts), prompt=prefix, batch_size=len(texts), show_progress_bar=False)
        return np.asarray(vectors, np.float32)


class OnnxBackend:
    """The back end that runs a model's ONNX graph, and tokenizes, pools and normalises as sentence-transformers does.

    That library's own ONNX back end imports torch.
    """

    def __init__(self, graph: Path, description: Description, device: str | None, threads: int | None) -> None:
        self._pooling = _pooling_mode(description)
        self._normalises = description.normalises
        self._tokenizer = load_tokenizer(description)
        self._tokenizer.enable_truncation(description.max_tokens)
        self._pad_id = description.pad_id

        runtime = libraries.load("onnxruntime")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        providers = _providers(device, runtime.get_available_providers())
        self._session = runtime.InferenceSession(graph, options, providers)
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._output = self._session.get_outputs()[0].name
        self.on_cpu: bool = self._session.get_providers()[0] == "CPUExecutionProvider"
        self.encode(["warm up"], "")  # Shows a graph that does not fit before any document fails of it.

    def encode(self, texts: Sequence[str], prefix: str) -> Vectors:
        encodings = [self._tokenizer.encode(prefix + text) for text in texts]
        ids = np.full((len(texts), max(map(len, encodings))), self._pad_id, np.int64)
        mask = np.zeros_like(ids)
        for row, encoding in enumerate(encodings):
            ids[row, : len(encoding)], mask[row, : len(encoding)] = encoding.ids, 1
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        (tokens,) = self._session.run([self._output], {name: inputs[name] for name in self._inputs})
        if self._pooling == "cls":
            vectors = tokens[:, 0]
        else:
            vectors = np.einsum("btd,bt->bd", tokens, (mask / mask.sum(axis=1, keepdims=True)).astype(np.float32))
        vectors = np.asarray(vectors, np.float32)
        return unit_length(vectors) if self._normalises else vectors


def unit_length(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return scaled


def _pooling_mode(description: Description) -> str:
    pooling = description.pooling
    old = [_OLD_POOLING_KEYS.get(key, key) for key, used in pooling.items() if key.startswith("pooling_mode_") and used]
    mode = pooling.get("pooling_mode") or "+".join(old) or "mean"
    if extra := [module for module in description.modules if module not in ("Transformer", "Pooling", "Normalize")]:
        lacking = f"a {extra[0]} module"
    elif mode not in ("cls", "mean"):
        lacking = f"pooling by {mode}"
    elif mode == "mean" and not pooling.get("include_prompt", True):
        lacking = "pooling without the prompt"
    else:
        return str(mode)
    raise StageError(f"it needs {lacking}, which only backend: torch has. {libraries.TORCH_ADVICE}")


def _providers(device: str | None, available: Sequence[str]) -> list[Any]:
    kind, _, number = (device or "").partition(":")
    if kind in ("", "cuda") and "CUDAExecutionProvider" in available:
        return [("CUDAExecutionProvider", {"device_id": int(number or 0)}), "CPUExecutionProvider"]
    if kind not in ("", "cpu"):
        raise StageError(f'ONNX Runtime has no device "{device}" here. It has cpu, and with onnxruntime-gpu, cuda')
    return ["CPUExecutionProvider"]
