import shutil
import subprocess
import sys

import pytest
from huggingface_hub.constants import HF_HOME

from lucille_embeddings.files import DEFAULT_MODEL, fetch_for_torch


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Each test has its own working directory and its own cache of vectors. Downloaded models are shared."""
    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("LUCILLE_CACHE", str(tmp_path / "cache/lucille"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def model():
    """The default model's folder, which spares each test a call to the Hub."""
    return fetch_for_torch(DEFAULT_MODEL).folder


@pytest.fixture
def model_copy(model, tmp_path):
    return shutil.copytree(model, tmp_path / "model")


@pytest.fixture(scope="session")
def reference(model):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(model))


@pytest.fixture
def command():
    """Runs `lucille`, and gives what it printed."""

    def run(*arguments):
        result = subprocess.run([sys.executable, "-m", "lucille", *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run
