import json
from pathlib import Path

import gguf
import huggingface_hub
import ollama
import pytest
import safetensors.numpy
import tiktoken

from lucille_testing.servers import needs


@pytest.fixture(scope="session")
def embedding_model(ollama_server):
    """Its name on the real server, which converts it."""
    needs("a model")
    patterns = ["*.json", "model.safetensors"]
    folder = Path(huggingface_hub.snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=patterns))
    paths = [path for pattern in patterns for path in folder.rglob(pattern)]
    with ollama.Client(ollama_server.url) as client:
        files = {path.relative_to(folder).as_posix(): client.create_blob(path) for path in paths}
        client.create("all-minilm-l6-v2", files=files)
    return "all-minilm-l6-v2"


@pytest.fixture(scope="session")
def language_model(ollama_server, tmp_path_factory):
    """Its name on the real server. It follows no orders: it reads the document, then continues the system prompt."""
    needs("a model")
    path = tmp_path_factory.mktemp("model") / "distilgpt2.gguf"
    write_gguf("distilbert/distilgpt2", path)
    with ollama.Client(ollama_server.url) as client:
        client.create("distilgpt2", files={path.name: client.create_blob(path)}, template="{{.Prompt}}\n{{.System}}")
    path.unlink()
    return "distilgpt2"


def write_gguf(repository, path):
    """Ollama runs GPT-2 models, but cannot convert them."""

    def download(name):
        return Path(huggingface_hub.hf_hub_download(repository, name))

    config = json.loads(download("config.json").read_bytes())
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_ctx"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])

    tokenizer = json.loads(download("tokenizer.json").read_bytes())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(sorted(tokenizer["vocab"], key=tokenizer["vocab"].get))
    writer.add_token_merges(tokenizer["merges"])
    writer.add_eos_token_id(config["eos_token_id"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, config["n_layer"])
    for name, tensor in safetensors.numpy.load_file(download("model.safetensors")).items():
        if not name.endswith(".attn.bias"):  # The causal mask, not a weight.
            stored = tensor.T.copy() if ".c_" in name else tensor  # GPT-2 keeps its linear layers transposed.
            writer.add_tensor(names.get_name(name.removeprefix("transformer."), (".weight", ".bias")), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(autouse=True)
def small_vocabulary(monkeypatch):
    """Stands in for OpenAI's, which is a download: each byte is a token, and so is `ab`."""
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"ab": 256}
    encoding = tiktoken.Encoding("small", pat_str=r"\S+|\s+", mergeable_ranks=ranks, special_tokens={"<|end|>": 257})
    monkeypatch.setattr(tiktoken, "encoding_for_model", lambda model: encoding)


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("lucille_llm.retries._FIRST_WAIT_SECONDS", 0.001)
