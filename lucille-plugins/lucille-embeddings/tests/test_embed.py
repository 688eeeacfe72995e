import contextlib
import hashlib
import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest

from lucille import ConfigError, Document, StageError
from lucille_embeddings import libraries
from lucille_embeddings.embed import Embed
from lucille_embeddings.files import DEFAULT_MODEL
from lucille_embeddings.jlama_embed import JlamaEmbed
from lucille_embeddings.model import Model, Recipe, batches
from lucille_embeddings.tokens import token_counter
from lucille_testing import process, run_stages, start_stage

ONNX = {"backend": "onnx", "onnxModel": "Xenova/all-MiniLM-L6-v2"}
TEXTS = ["The tide turns at noon.", "Café crème, 東京 🌊", "ebb and flow " * 40, "x"]
LONG = "Spring tides follow the new moon. " * 3000


@pytest.fixture
def embed(model):
    """Runs texts through the stage as one batch."""

    def run(texts, **settings):
        children = [{"id": str(number), "text": text} for number, text in enumerate(texts)]
        stage = {"class": "Embed", "source": "text", "model": str(model), **settings}
        batch = {"id": "batch", "___children": children}
        return run_stages([{"class": "EmitNestedChildren", "dropParent": True}, stage], [batch])

    return run


def vectors(history):
    return [doc.get("embeddings") for doc in history.indexed]


def counters(history):
    return history.result.connectors[0].counters


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("settings", [{}, ONNX], ids=["torch", "onnx"])
def test_vectors_are_those_of_sentence_transformers(embed, reference, settings):
    history = embed([*TEXTS, LONG], overLong="truncate", **settings)
    np.testing.assert_allclose(vectors(history), reference.encode([*TEXTS, LONG]), atol=1e-5)
    assert counters(history)["texts cut off at the model's limit"] == 1


def test_a_long_text_gets_the_weighted_mean_of_its_parts(embed, reference):
    parts = ["tide " * 199 + "tide.", "bread " * 99 + "bread."]
    text = "\n\n".join(parts)
    embed([text], overLong="truncate")  # Its cached vector must not serve.
    mean = np.average(reference.encode(parts), axis=0, weights=[203, 103])
    np.testing.assert_allclose(vectors(embed([text])), [mean / np.linalg.norm(mean)], atol=1e-5)


def test_headings_stand_before_the_text(model, reference):
    docs = [{"id": "1", "text": "At noon.", "headings": ["Tides", "Times"]}, {"id": "2", "headings": ["Tides"]}]
    stage = {"class": "Embed", "source": "text", "model": str(model)}
    passage, empty = vectors(run_stages([stage], docs))
    np.testing.assert_allclose(passage, reference.encode("Tides\nTimes\nAt noon."), atol=1e-5)
    assert empty is None
    bare, _ = vectors(run_stages([{**stage, "contextFields": []}], docs))
    np.testing.assert_allclose(bare, reference.encode("At noon."), atol=1e-5)


def test_without_torch_the_default_model_runs_on_onnx_and_questions_follow(reference, monkeypatch):
    find_spec = libraries.find_spec
    with monkeypatch.context() as bare:
        bare.setattr(libraries, "find_spec", lambda name: find_spec(name) if name == "onnxruntime" else None)
        (doc,) = run_stages([{"class": "Embed", "source": "text"}], [{"id": "1", "text": TEXTS[0]}]).indexed
    assert doc["embeddings_model"] == f"{DEFAULT_MODEL}?backend=onnx"
    np.testing.assert_allclose(doc["embeddings"], reference.encode(TEXTS[0]), atol=1e-5)
    monkeypatch.setattr("lucille_embeddings.model.TorchBackend", None)
    with Embed(source="text").query_embedder(doc["embeddings_model"]) as embed_question:
        np.testing.assert_allclose(embed_question(TEXTS[0]), doc["embeddings"], atol=1e-6)


def test_a_token_counter_counts_a_whole_input():
    ruler = token_counter(None)
    assert (ruler.count("ebb and \ud83c flow"), ruler.limit) == (ruler.count("ebb and flow"), 256)
    assert ruler.count("tide") == 3


def test_the_back_ends_agree_on_other_pooling_and_a_prompt(embed, model_copy):
    edit_json(model_copy / "1_Pooling/config.json", pooling_mode_cls_token=True, pooling_mode_mean_tokens=False)
    edit_json(model_copy / "config_sentence_transformers.json", prompts={"document": "passage: "})
    by_torch, by_onnx = (vectors(embed(TEXTS, model=str(model_copy), **settings)) for settings in ({}, ONNX))
    np.testing.assert_allclose(by_torch, by_onnx, atol=1e-5)
    assert not np.allclose(by_torch, vectors(embed(TEXTS, model=str(model_copy), documentPrefix="")), atol=1e-3)


def test_pooling_that_onnx_lacks_is_refused(embed, model_copy):
    edit_json(model_copy / "1_Pooling/config.json", pooling_mode_max_tokens=True)
    assert "only backend: torch has" in embed(TEXTS, model=str(model_copy), **ONNX).result.error


def test_odd_texts_cost_no_other_document_its_vector(embed, reference):
    history = embed(["", TEXTS[0], "tide " * 300, None, b"raw", " \n", "half \ud800 a pair", "\0", TEXTS[1]])
    found = dict(zip((doc.id for doc in history.indexed), vectors(history), strict=True))
    assert [key for key, vector in found.items() if vector is None] == ["0", "3", "5"]
    np.testing.assert_allclose([found["1"], found["8"]], reference.encode(TEXTS[:2]), atol=1e-5)
    assert [(each.id, "holds bytes" in each.reason) for each in history.failed] == [("4", True)]
    assert counters(history) == {
        "texts embedded": 6,
        "documents without text to embed": 3,
        "long texts averaged over their parts": 1,
    }


def test_an_over_long_text_may_fail_alone(embed):
    history = embed(["tide " * 254, "tide " * 255], overLong="fail")
    assert [doc.id for doc in history.indexed] == ["0"]
    assert "more than the 256 tokens" in history.failed[0].reason


def test_a_second_run_embeds_nothing_and_loads_no_model(embed, monkeypatch):
    first = embed([*TEXTS, TEXTS[0]])
    assert counters(first) == {"texts embedded": 4, "embeddings reused": 1}
    monkeypatch.setattr(libraries, "load", pytest.fail)
    second = embed([*TEXTS, TEXTS[0]])
    assert (counters(second), vectors(second)) == ({"embeddings reused": 5}, vectors(first))


def test_the_cache_and_the_fingerprint_go_by_the_models_content(embed, model_copy):
    def fingerprint():
        return Embed(source="text", model=str(model_copy)).fingerprint()

    embed(TEXTS)
    before = fingerprint()
    assert counters(embed(TEXTS, model=str(model_copy))) == {"embeddings reused": 4}
    edit_json(model_copy / "sentence_bert_config.json", max_seq_length=200)
    assert fingerprint() != before
    for settings in ({"model": str(model_copy)}, {"documentPrefix": "passage: "}, {"cache": False}):
        assert counters(embed(TEXTS, **settings)) == {"texts embedded": 4}


@pytest.mark.parametrize("folder", [None, "vectors"])
def test_vectors_in_the_file_of_the_first_release_are_found(embed, model, folder):
    file = Path(folder or "cache/lucille/embeddings", f"{Model(Recipe(str(model))).digest()[:32]}.db")
    file.parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(file, isolation_level=None)) as old:
        old.execute("PRAGMA journal_mode = WAL")
        old.execute("CREATE TABLE vectors (text_hash BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        key = hashlib.blake2b(b"0:x", digest_size=20).digest()
        old.execute("INSERT INTO vectors VALUES (?, ?)", [key, np.array([0.5, 0.25], "<f4").tobytes()])
    assert vectors(embed(["x"], cacheFolder=folder)) == [[0.5, 0.25]]
    file.unlink()
    assert vectors(embed(["x"], cacheFolder=folder)) == [[0.5, 0.25]]


def test_a_damaged_cache_only_costs_time(embed, caplog):
    first = embed(TEXTS, cacheFolder="vectors")
    (file,) = Path("vectors").iterdir()
    file.write_text("not a database " * 100)
    assert vectors(embed(TEXTS, cacheFolder="vectors")) == vectors(first)
    assert "Going on without the cache" in caplog.text


def test_the_vector_replaces_the_field_and_its_model_is_recorded():
    stage = start_stage(Embed, source="text", dest="vector", model="all-MiniLM-L6-v2")
    process(stage, doc := Document("1", text=["first", "second"], vector=[1.0]))
    stage.stop()
    assert (len(doc["vector"]), doc["vector_model"]) == (384, DEFAULT_MODEL)


def test_every_value_of_the_field_is_embedded(embed):
    several, joined, first = vectors(embed([["ebb", "flow"], "ebb\n\nflow", "ebb"], **ONNX))
    assert several == joined != first


@pytest.mark.parametrize("recipe", [Recipe("a/b"), Recipe("/why?/b"), Recipe("a/b", "onnx", "c/d", "q.onnx", "q&a: ")])
def test_a_label_gives_its_recipe_back(recipe):
    assert Recipe.from_label(recipe.label()) == recipe


def test_batches_hold_texts_of_like_length():
    counts = {"a": 10, "b": 200, "c": 12, "d": 190, "e": 11}
    assert list(batches(counts, 2, None)) == [["b", "d"], ["c", "e"], ["a"]]
    assert list(batches(counts, 32, 48)) == [["b", "d"], ["c", "e", "a"]]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "./missing"}, "neither a folder nor a name"),
        ({"model": "."}, "no weights for torch"),
        ({"backend": "onnx", "onnxFile": "other.onnx"}, "no file other.onnx"),
        ({"device": "abacus"}, "cannot load the model"),
        ({"device": "abacus", **ONNX}, 'no device "abacus"'),
    ],
)
def test_a_model_that_cannot_run_ends_the_run_before_any_document(embed, settings, message):
    history = embed(TEXTS, **settings)
    assert message in history.result.error
    assert history.published == []


def test_a_missing_library_is_named(model, monkeypatch):
    monkeypatch.setattr(libraries, "find_spec", lambda name: None)
    with pytest.raises(StageError, match=r"not installed\. Run: pip install sentence-transformers"):
        start_stage(Embed, source="text", model=str(model), backend="torch")


def test_onnx_settings_need_that_back_end():
    with pytest.raises(ConfigError, match="needs backend: onnx"):
        Embed(source="text", backend="torch", onnx_file="other.onnx")


def test_a_jlama_config_keeps_its_model_where_it_says(reference):
    settings = {"source": "text", "model": DEFAULT_MODEL, "pathToStoreModel": "models", "workingMemoryType": "f32"}
    folder = Path("models/sentence-transformers_all-MiniLM-L6-v2")
    for delete in False, True:
        stage = {"class": "com.kmwllc.lucille.jlama.stage.JlamaEmbed", **settings, "deleteModelAfter": delete}
        (doc,) = run_stages([stage], [{"id": "1", "text": TEXTS[0]}]).indexed
        np.testing.assert_allclose(doc["embeddings"], reference.encode(TEXTS[0]), atol=1e-5)
        assert set(doc) == {"id", "run_id", "text", "embeddings"}
        assert folder.exists() != delete


def test_jlama_never_deletes_a_folder_that_it_did_not_fill(model_copy):
    with pytest.raises(StageError, match="is a folder"):
        start_stage(JlamaEmbed, source="text", model="model", path_to_store_model=".", delete_model_after=True)
    assert (model_copy / "model.safetensors").exists()
