"""The JlamaEmbed stage."""

import dataclasses
import shutil
from pathlib import Path
from typing import Literal

from filelock import FileLock

from lucille import ConfigError, StageError, setting
from lucille_embeddings import libraries
from lucille_embeddings.embed import Embed
from lucille_embeddings.files import fetch_for_torch
from lucille_embeddings.model import Recipe


class JlamaEmbed(Embed):
    """Embed, for configs that were written for Java Lucille's Jlama plugin.

    The vectors are those of sentence-transformers, which pools tokens differently from Jlama: embed an index again
    rather than mixing the two. It needs the extra `torch`.

    Example:
        { class: JlamaEmbed, source: text, model: intfloat/e5-small-v2, pathToStoreModel: models }
    """

    stateless = True

    model: str = setting(min_length=1)
    """A name on the Hugging Face Hub, as `owner/name`."""
    path_to_store_model: str
    """The model is downloaded to `<owner>_<name>` in this folder, unless it is there."""
    delete_model_after: bool = setting(False, tuning=True)
    """Removes the model's folder when the stage stops."""
    backend: Literal["torch", "onnx"] | None = "torch"
    """Only `torch`. For ONNX, use Embed."""
    record_model: bool = False
    """Names the model in the field `<dest>_model`, which `lucille search --mode semantic` needs."""
    working_memory_type: str = setting("F32", tuning=True)
    """Accepted for Java Lucille's configs. It has no effect."""
    working_quantization_type: str = setting("I8", tuning=True)
    """Accepted for Java Lucille's configs. It has no effect."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.backend != "torch":
            raise ConfigError("must be torch: for ONNX, use the stage Embed", at="backend")
        name = self.model.replace("/", "_") if "/" in self.model else f"na_{self.model}"
        self._folder = Path(self.path_to_store_model, name)

    def start(self) -> None:
        super().start()
        if self.delete_model_after:
            self._model.load()  # Another lane may stop first.

    def stop(self) -> None:
        if self.delete_model_after:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _recipe_to_run(self) -> Recipe:
        libraries.require("sentence_transformers")  # Before a download that could not be used.
        if not self._folder.is_dir():
            try:
                self._download()
            except OSError as error:
                raise StageError(f"cannot store the model in {self._folder}: {error.strerror}") from error
        return dataclasses.replace(self._recipe(), name=str(self._folder.resolve()))

    def _download(self) -> None:
        """Downloads the model in one lane. The folder gets its name only when it is whole."""
        self._folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self._folder.with_name(f".{self._folder.name}.lock")):
            if not self._folder.is_dir():
                partial = self._folder.with_name(f".{self._folder.name}.partial")
                if fetch_for_torch(self.model, into=partial).folder.resolve() != partial.resolve():
                    raise StageError(f'"{self.model}" is a folder: for a model in a folder, use the stage Embed')
                partial.rename(self._folder)
