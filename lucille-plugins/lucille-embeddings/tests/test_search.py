import json

import numpy as np
import pytest

import lucille
from lucille import EmbeddedIndex, LucilleError
from lucille_embeddings.search import hybrid_search, semantic_search

TEXTS = {
    "dog": "The puppy barked at the postman.",
    "bank": "Interest rates rose again.",
    "part": "Order ZX81 has shipped.",
    "sea": "Waves broke over the harbour wall.",
}


@pytest.fixture
def stage(model):
    return {"class": "Embed", "source": "text", "model": str(model)}


def index_of(*stages, docs=None):
    docs = docs or [{"id": key, "text": text} for key, text in TEXTS.items()]
    lucille.ingest(docs, stages=stages).raise_for_status()
    return EmbeddedIndex("lucille.db")


def test_hits_are_ranked_by_cosine_to_the_query_with_its_prefix(stage, reference):
    with index_of({**stage, "queryPrefix": "query: "}) as index:
        hits = semantic_search(index, "noisy dogs", 3)
    cosines = reference.encode(list(TEXTS.values())) @ reference.encode("query: noisy dogs")
    assert hits[0].id == "dog"
    np.testing.assert_allclose([hit.score for hit in hits], sorted(cosines, reverse=True)[:3], atol=1e-5)


def test_hybrid_search_adds_up_both_rankings(stage):
    with index_of(stage) as index:
        assert [(hit.id, hit.score) for hit in hybrid_search(index, "zx81", 1)] == [("part", 1)]
        assert [(hit.id, hit.score) for hit in hybrid_search(index, "stormy ocean", 1)] == [("sea", 0.5)]
        assert hybrid_search(index, " ") == []


def test_a_config_is_searched_with_the_model_that_its_index_records(stage):
    index_of(stage).close()
    changed = {"pipelines": [{"name": "main", "stages": [{**stage, "model": "absent/model"}]}]}
    with lucille.open_index(changed) as index:
        assert index.search("noisy dogs", mode="semantic")[0].id == "dog"
        assert [hit.id for hit in index.search("noisy dogs", mode="hybrid", filters={"id": "sea"})] == ["sea"]


def test_a_document_with_several_vectors_is_one_hit(stage):
    docs = [{"id": "both", "text": TEXTS["bank"], "title": TEXTS["dog"]}, {"id": "sea", "text": TEXTS["sea"]}]
    with index_of(stage, {**stage, "source": "title", "dest": "title_vector"}, docs=docs) as index:
        for query in "noisy dogs", "costly loans":
            assert [hit.id for hit in semantic_search(index, query)] == ["both", "sea"]


def test_an_index_without_a_recorded_model_says_what_to_do(stage):
    with index_of({**stage, "recordModel": False}) as index, pytest.raises(LucilleError, match="add the stage Embed"):
        semantic_search(index, "dogs")


def test_vectors_that_do_not_fit_their_model_are_refused(model):
    docs = [{"id": "1", "embeddings": [0.5, 0.5], "embeddings_model": str(model)}]
    with index_of(docs=docs) as index, pytest.raises(LucilleError, match="index the documents again"):
        semantic_search(index, "dogs")


def test_the_command_uses_the_back_end_that_the_index_records(stage, command):
    index_of({**stage, "backend": "onnx", "onnxModel": "Xenova/all-MiniLM-L6-v2"}).close()
    for mode in "semantic", "hybrid":
        (hit,) = json.loads(command("search", "lucille.db", "costly loans", "--mode", mode, "--limit", "1", "--json"))
        assert hit["id"] == "bank"
