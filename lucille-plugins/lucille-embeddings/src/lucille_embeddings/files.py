"""A model's files: where they are, and what they say about how to use it."""

import hashlib
import json
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.utils.tqdm import disable_progress_bars

from lucille import StageError
from lucille_embeddings.libraries import TORCH_ADVICE

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_DEFAULT_MODEL_AS_ONNX = "Xenova/all-MiniLM-L6-v2"
"""The default model's weights as graphs, for a mirror of the Hub that has only its safetensors."""

# A repository often has its weights in five formats, so only what is needed is named.
_DESCRIPTION = ("*config*.json", "modules.json", "*tokenizer*", "*vocab*", "*merges.txt", "*tokens*.json", "*.model")
_SAFETENSORS = ("*.safetensors", "*.safetensors.index.json", "*/pytorch_model.bin")
_PICKLED = ("pytorch_model*.bin*",)


def locate(name: str) -> str:
    """A folder's absolute path, or else a full name on the Hugging Face Hub."""
    if (folder := Path(name).expanduser()).is_dir():
        return str(folder.resolve())
    if not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name, re.ASCII):
        raise StageError(f'the model "{name}" is neither a folder nor a name on the Hugging Face Hub')
    return name if "/" in name else f"sentence-transformers/{name}"


class Files:
    """The files of a model that match some patterns. They are downloaded unless they are here already."""

    def __init__(self, name: str, patterns: Sequence[str], into: Path | None = None) -> None:
        self.name = locate(name)
        self.folder = Path(self.name) if Path(self.name).is_absolute() else _download(self.name, patterns, into)
        found = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*") if path.is_file())
        self.paths = sorted(
            path for path in found if not path.startswith(".") and any(fnmatchcase(path, each) for each in patterns)
        )

    def digest(self) -> str:
        """A digest of the content, which outlasts a move of the folder and an edit of the model's README."""
        digest = hashlib.sha256()
        for path in self.paths:
            with (self.folder / path).open("rb") as file:
                digest.update(path.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def read_json(self, *path: str) -> Any:
        """A file's content, or an empty object if there is no such file."""
        file = self.folder.joinpath(*path)
        try:
            return json.loads(file.read_bytes()) if file.exists() else {}
        except (OSError, ValueError) as error:
            raise StageError(f"cannot read {file}: {error}") from error


def fetch_description(name: str) -> Files:
    """The settings and the tokenizer, without weights."""
    return Files(name, _DESCRIPTION)


def fetch_for_torch(name: str, into: Path | None = None) -> Files:
    for weights, suffix in (_SAFETENSORS, ".safetensors"), (_SAFETENSORS + _PICKLED, ".bin"):
        files = Files(name, _DESCRIPTION + weights, into)
        if any(path.endswith(suffix) for path in files.paths):
            return files
    raise StageError(f'the model "{name}" has no weights for torch. If it has them for ONNX, set backend: onnx')


def fetch_for_onnx(name: str, file: str) -> Files:
    files = Files(name, [file, f"{file}_data", f"{file}.data"])  # Weights of over 2 GB lie beside the graph.
    if file in files.paths:
        return files
    if files.name == DEFAULT_MODEL:
        return fetch_for_onnx(_DEFAULT_MODEL_AS_ONNX, file)
    raise StageError(
        f'the model "{name}" has no file {file}. Name its ONNX graph in "onnxModel" and "onnxFile", '
        f"or use backend: torch. {TORCH_ADVICE}"
    )


def _download(name: str, patterns: Sequence[str], into: Path | None) -> Path:
    disable_progress_bars()  # They show even when there is nothing to download, and tear the run's own.
    wanted = [*patterns, "config.json"]  # The client warns if nothing matches, which the callers explain better.
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=wanted, local_dir=into))
    except Exception as error:  # Its HTTP library's errors come through as they are.
        reason = str(error).strip().partition("\n")[0]
        raise StageError(
            f'the model "{name}" is no folder, and cannot be had from the Hugging Face Hub. '
            f"Check its name and the network, and set HF_TOKEN if it is private ({reason})"
        ) from error


class Description:
    """A model's layout, as sentence-transformers saves it. A plain transformer has its tokens averaged."""

    def __init__(self, files: Files) -> None:
        self.name = files.name
        modules = {each["type"].rpartition(".")[2]: each["path"] for each in files.read_json("modules.json")}
        self.modules = list(modules) or ["Transformer", "Pooling"]
        self.normalises = "Normalize" in modules
        root = modules.get("Transformer", "")
        if self.modules[0] != "Transformer" or not (config := files.read_json(root, "config.json")):
            raise StageError(f'"{self.name}" is not a transformer model: it has no config.json for one')
        self.tokenizer_folder = files.folder / root
        self.pooling = files.read_json(modules["Pooling"], "config.json") if "Pooling" in modules else {}
        self._prompts = files.read_json("config_sentence_transformers.json").get("prompts") or {}

        own = files.read_json(root, "sentence_bert_config.json")
        tokenizer = files.read_json(root, "tokenizer_config.json")
        limits = tokenizer.get("model_max_length"), config.get("max_position_embeddings")
        known = [int(limit) for limit in limits if limit and 0 < limit < 2**31]
        self.max_tokens: int = own.get("max_seq_length") or min(known, default=512)
        self.lower_case = bool(own.get("do_lower_case"))
        self.pad_id: int = config.get("pad_token_id") or 0

    def document_prefix(self, given: str | None) -> str:
        return self._prefix(given, "document", "passage", "corpus")

    def query_prefix(self, given: str | None) -> str:
        return self._prefix(given, "query")

    def _prefix(self, given: str | None, *prompts: str) -> str:
        return next(filter(None, map(self._prompts.get, prompts)), "") if given is None else given
