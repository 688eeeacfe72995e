"""The stages that move, count and tidy whole fields."""

import pytest

from lucille import ConfigError, Document, StageError
from lucille.builtin.stages.collapse_children_documents import CollapseChildrenDocuments
from lucille.builtin.stages.copy_fields import CopyFields
from lucille.builtin.stages.create_children_stage import CreateChildrenStage
from lucille.builtin.stages.delete_fields import DeleteFields
from lucille.builtin.stages.drop_document import DropDocument
from lucille.builtin.stages.drop_values import DropValues
from lucille.builtin.stages.emit_nested_children import EmitNestedChildren
from lucille.builtin.stages.hash_field_value_to_bucket import HashFieldValueToBucket
from lucille.builtin.stages.length import Length
from lucille.builtin.stages.normalize_field_names import NormalizeFieldNames
from lucille.builtin.stages.remove_duplicate_values import RemoveDuplicateValues
from lucille.builtin.stages.remove_empty_fields import RemoveEmptyFields
from lucille.builtin.stages.rename_fields import RenameFields
from lucille.builtin.stages.set_static_values import SetStaticValues
from lucille.builtin.stages.skip_document import SkipDocument
from lucille_testing import attach_context, process


def after(stage, fields):
    doc = Document.from_dict({"id": "d", **fields})
    process(attach_context(stage), doc)
    return {name: value for name, value in doc.items() if name != "id"}


@pytest.mark.parametrize(
    ("mode", "expected"), [("overwrite", ["a", 1]), ("append", ["kept", "a", 1]), ("skip", "kept")]
)
def test_rename_onto_a_taken_name(mode, expected):
    stage = RenameFields(field_mapping={"old": "new"}, update_mode=mode)
    assert after(stage, {"old": ["a", 1], "new": "kept"}) == {"new": expected}


def test_rename_cascades_in_written_order_and_reaches_grandchildren():
    stage = RenameFields(field_mapping={"a": "b", "b": "c"}, apply_to_children=True)
    fields = after(stage, {"a": 1, "___children": [{"id": "c", "___children": [{"id": "g", "a": 2}]}]})
    assert fields == {"c": 1, "___children": [{"id": "c", "___children": [{"id": "g", "c": 2}]}]}


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        (RenameFields, {"fieldMapping": {"id": "key"}}),
        (RenameFields, {"fieldMapping": {"key": "id"}}),
        (CopyFields, {"fieldMapping": {"key": ["a", "run_id"]}}),
        (DeleteFields, {"fields": ["___children"]}),
        (SetStaticValues, {"staticValues": {"___dropped": True}}),
        (EmitNestedChildren, {"fieldsToCopy": {"id": "id"}}),
        (Length, {"fieldMapping": {"tags": "id"}}),
    ],
)
def test_writing_a_reserved_field_is_refused(stage, settings):
    with pytest.raises(ConfigError, match="reserved"):
        stage.from_config(settings)


@pytest.mark.parametrize(
    ("value", "copy"),
    [("a", "a"), (42, "42"), (b"hi", "aGk="), (None, None), (["a"], "a"), ([1.0, {"k": 1}], ["1.0", {"k": 1}])],
)
def test_a_flat_copy_is_text(value, copy):
    assert after(CopyFields(field_mapping={"a": "b"}), {"a": value}) == {"a": value, "b": copy}


def test_a_copied_object_is_independent():
    fields = after(CopyFields(field_mapping={"a": "b"}), {"a": {"tags": []}})
    fields["b"]["tags"].append("x")
    assert fields["a"] == {"tags": []}


@pytest.mark.parametrize(("source", "dest"), [("list.name", "out"), ("text", "text.inner"), ("text", "list[5]")])
def test_a_nested_copy_that_cannot_be_made_fails(source, dest):
    with pytest.raises(StageError, match="cannot"):
        after(CopyFields(field_mapping={source: dest}, is_nested=True), {"list": [1], "text": "a"})


def test_a_nested_copy_onto_the_id_is_refused():
    with pytest.raises(StageError, match='cannot write "id"'):
        after(CopyFields(field_mapping={"a": ["id", "b.c"]}, is_nested=True), {"a": 1})


def test_delete_takes_names_literally():
    assert after(DeleteFields(fields=["a.b", "absent"]), {"a.b": 1, "a": {"b": 2}}) == {"a": {"b": 2}}


def test_documents_do_not_share_static_values():
    stage = SetStaticValues(static_values={"acl": ["staff", "admin"], "geo": {"lat": 1}, "note": None})
    first = after(stage, {})
    first["acl"].append("guest")
    first["geo"].clear()
    assert after(stage, {}) == {"acl": ["staff", "admin"], "geo": {"lat": 1}, "note": None}


def test_a_whole_static_number_is_an_integer():
    fields = after(SetStaticValues(static_values={"a": 2.0, "b": 1e30}, skip_document=True), {})
    assert repr(fields) == "{'a': 2, 'b': 1e+30, '___skipped': True}"


def test_skip_only_sets_the_flag():
    assert after(SkipDocument(), {"a": 1}) == {"a": 1, "___skipped": True}


@pytest.mark.parametrize(("chance", "least", "most"), [(0, 0, 0), (0.25, 350, 650), (1, 2000, 2000)])
def test_a_share_is_dropped(chance, least, most):
    stage, docs = DropDocument(percentage=chance), [Document("d") for _ in range(2000)]
    stage.process_batch(docs)
    assert least <= sum(doc.dropped for doc in docs) <= most


@pytest.mark.parametrize("value", [["a", "b"], [{"k": 1}, {"k": 2}]])
def test_emitted_children_do_not_share_copied_values(value):
    doc = Document.from_dict({"id": "p", "tags": value, "___children": [{"id": "a"}, {"id": "b"}]})
    first, second = EmitNestedChildren(fields_to_copy={"tags": "tags"}).process_document(doc)
    if isinstance(value[0], dict):
        first["tags"][0].clear()
    first.add_to_field("tags", "more")
    assert second["tags"] == doc["tags"] == value


def test_emit_unwraps_a_list_of_one_and_passes_over_an_empty_one():
    doc = Document.from_dict({"id": "p", "one": [7], "none": [], "null": None, "___children": [{"id": "c"}]})
    [child] = EmitNestedChildren(fields_to_copy={name: name for name in ("one", "none", "null")}).process_document(doc)
    assert child.to_dict() == {"id": "c", "one": 7, "null": None}


def test_created_children_come_out_before_the_planned_failure():
    children = CreateChildrenStage(drop_child=2, fail_after=2).process_document(Document("p"))
    assert [(child.id, child.dropped) for child in (next(children), next(children))] == [
        ("p_child1", False),
        ("p_child2", True),
    ]
    with pytest.raises(StageError, match="failAfter"):
        next(children)


def test_collapse_puts_the_parents_values_first():
    stage = CollapseChildrenDocuments(fields_to_copy=["a", "b"], drop_children=True)
    children = [{"id": "1", "a": [2, None], "b": "lone"}, {"id": "2", "a": 2}]
    assert after(stage, {"a": 1, "___children": children}) == {"a": [1, 2, None, 2], "b": "lone"}
    assert after(stage, {"___children": []}) == {"___children": []}


def test_drop_values_rebuilds_the_field_as_a_list_of_text():
    stage = DropValues(source=["a", "b", "c"], values=["1", ""])
    assert after(stage, {"a": [1, 2, None, {"k": 1}, ""], "b": 1, "c": "x"}) == {"a": ["2", None, {"k": 1}], "c": ["x"]}


@pytest.mark.parametrize(
    ("value", "java_hash"), [("a", 97), ("polygenelubricants", -(2**31)), ("😀", 1772899), (None, ord("d"))]
)
def test_buckets_follow_javas_string_hash(value, java_hash):
    stage = HashFieldValueToBucket(field_name="key", dest="bucket", buckets=[str(number) for number in range(101)])
    assert after(stage, {"key": value})["bucket"] == str(abs(java_hash) % 101)


@pytest.mark.parametrize(("fields", "count"), [({}, 0), ({"a": None}, 1), ({"a": "abc"}, 1), ({"a": [[1, 2], 3]}, 2)])
def test_length_counts_values(fields, count):
    assert after(Length(field_mapping={"a": "a"}), fields) == {"a": count}


def test_normalized_names_lose_no_value_and_keep_their_order():
    fields = after(NormalizeFieldNames(), {"x y": 0, "a b": [1], "a_b": 2, "a_b!": 3, "価格": 4, "run id": 5})
    assert list(fields.items()) == [("x_y", 0), ("a_b", [2, 1, 3]), ("価格", 4), ("run id", 5)]


def test_a_normalized_name_may_be_anothers_old_one():
    assert after(NormalizeFieldNames(delimiter="-"), {"a b": 1, "a-b": 2}) == {"a-b": 1, "ab": 2}


def test_duplicates_are_told_apart_by_type_at_every_depth():
    values = [1, 1.0, True, "1", None, [1], [True], {"k": 1}, {"k": 1.0}, [], {}]
    assert repr(after(RemoveDuplicateValues(field_mapping={"a": None}), {"a": values * 2})["a"]) == repr(values)


def test_distinct_values_are_appended_to_a_single_valued_target():
    assert after(RemoveDuplicateValues(field_mapping={"a": "b"}), {"a": "x", "b": None}) == {"a": "x", "b": [None, "x"]}


def test_only_fields_with_nothing_in_them_are_removed():
    kept = {"space": " ", "zero": 0, "no": False, "some": ["", "a"], "___children": []}
    assert after(RemoveEmptyFields(), {"a": None, "b": b"", "c": {}, "d": [None, ""], **kept}) == kept
