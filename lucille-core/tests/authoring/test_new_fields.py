"""Which fields an indexer is told are vectors, exact values and text."""

import pytest

from lucille import Document, IndexingOptions, NewFields, Upsert


def upserts(*bodies):
    return [Upsert(None, "a", body, Document("a")) for body in bodies]


@pytest.mark.parametrize(
    ("bodies", "kind", "length"),
    [
        ([{"f": [0.5] * 384}], "vector", 384),
        ([{"f": (0.6, 0, 0.8)}], "vector", 3),
        ([{"f": [1, 2], "f_model": "m"}], "vector", 2),
        ([{"embedding": [3.0] * 4}, {"embedding": [1.0] * 4}, {"embedding": [1.0]}], "vector", 4),
        ([{"declared": [1, 2]}], "vector", 2),
        ([{"kept": [0.5] * 384}], "other", 0),
        ([{"position": [0.6, 0.8]}], "other", 0),
        ([{"prices": [9.5, 3.0, 4.25]}], "other", 0),
        ([{"readings": [0.5] * 70}, {"readings": [0.5] * 71}], "other", 0),
        ([{"ids": list(range(100))}], "other", 0),
        ([{"readers": ["ann"]}], "exact", 0),
        ([{"citation": {"year": 1999}}], "other", 0),
        ([{"title": "2020-01-01"}], "text", 0),
    ],
)
def test_what_a_field_holds(bodies, kind, length):
    options = IndexingOptions(vector_fields=["declared"], stored_only_vectors=["kept"])
    field = NewFields(options).find(upserts(*bodies))[0]
    assert (field.kind, field.length) == (kind, length)


def test_a_field_is_new_until_it_has_had_a_value_and_is_remembered():
    new_fields = NewFields(IndexingOptions())
    batch = upserts({"a": 1, "b": None, "c": []})
    assert new_fields.find(batch) == new_fields.find(batch)
    new_fields.remember(new_fields.find(batch))
    assert [field.name for field in new_fields.find(upserts({"a": 1, "b": 2, "c": [3]}))] == ["b", "c"]
