from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

import pytest

from lucille import RESERVED_FIELDS, Document, UpdateMode, to_json

ABSENT = object()
MOMENT = datetime(2024, 3, 9, 14, 5, tzinfo=UTC)


def having(value):
    return Document("d", {} if value is ABSENT else {"f": value})


def test_it_reads_like_a_dict_in_insertion_order():
    doc = Document("d", a=1, b=2, c=3)
    doc["a"] = 10
    del doc["b"]
    doc["b"] = 20
    assert list(doc.items()) == [("id", "d"), ("a", 10), ("c", 3), ("b", 20)]
    assert dict(doc) == doc.to_dict()
    assert ("a" in doc, "A" in doc, doc.get("A", 5)) == (True, False, 5)
    with pytest.raises(KeyError):
        doc["A"]


@pytest.mark.parametrize("doc_id", ["", None, 7])
def test_an_id_is_a_non_empty_string(doc_id):
    with pytest.raises(ValueError, match="non-empty string"):
        Document(doc_id)
    with pytest.raises(ValueError, match="non-empty string"):
        Document.from_dict({"id": doc_id})


def test_copies_share_nothing():
    given = {"id": "d", "f": [{"g": [1]}]}
    doc = Document.from_dict(given)
    for other in (given, doc.to_dict(), doc.copy()):
        other["f"][0]["g"].append(2)
    assert doc["f"] == [{"g": [1]}]


def test_equality_ignores_order_and_respects_types():
    assert Document("d", a=1, b=[{"x": 1, "y": 2}]) == Document("d", b=[{"y": 2, "x": 1}], a=1)
    values = [1, 1.0, "1", True, [1], [True], {"g": 1}, {"g": 1.0}, None, [], ABSENT]
    for position, value in enumerate(values):
        assert [at for at, other in enumerate(values) if having(value) == having(other)] == [position]


@pytest.mark.parametrize("name", [*sorted(RESERVED_FIELDS), ""])
@pytest.mark.parametrize(
    "write",
    [
        lambda doc, name: doc.set_field(name, 1),
        lambda doc, name: doc.setdefault(name, 1),
        lambda doc, name: doc.add_to_field(name, 1),
        lambda doc, name: doc.set_or_add(name, 1),
        lambda doc, name: doc.merge_field(name, 1),
        lambda doc, name: doc.update(name, UpdateMode.SKIP, 1),
        lambda doc, name: doc.rename_field("f", name),
        lambda doc, name: doc.set_nested(name, 1),
    ],
)
def test_reserved_and_empty_names_cannot_be_written(write, name):
    doc = having(1)
    with pytest.raises(ValueError, match=r"reserved|needs a name|not a path"):
        write(doc, name)
    assert doc == having(1)


@pytest.mark.parametrize(
    "remove", [Document.remove_field, Document.remove_nested, lambda doc, name: doc.rename_field(name, "other")]
)
def test_the_id_cannot_be_removed(remove):
    doc = Document("d")
    with pytest.raises(ValueError, match="reserved"):
        remove(doc, "id")
    assert doc.to_dict() == {"id": "d"}


@pytest.mark.parametrize(
    ("getter", "value", "expected"),
    [
        *(("string", *case) for case in [(42, "42"), (5.0, "5.0"), (1e10, "1.0E10"), (True, "true"), (b"hi", "aGk=")]),
        *(("string", *case) for case in [(["a", "b"], "a"), ({"a": 1}, ""), (MOMENT, "2024-03-09T14:05:00Z")]),
        *(("int", *case) for case in [(" 12 ", 12), ("3.9", 3), (-3.9, -3), ("x", 0), (True, 1), (b"1", 0)]),
        *(("int", *case) for case in [("+9007199254740993", 2**53 + 1), ("1_000", 0), ("1e3", 1000), ("NaN", 0)]),
        *(("float", *case) for case in [(" 1.5 ", 1.5), ("x", 0.0), (2, 2.0), (True, 1.0), ("1_0", 0.0)]),
        *(("float", *case) for case in [("Nan", 0.0), ("inf", 0.0), ("-Infinity", float("-inf"))]),
        ("float", 10**400, float("inf")),
        *(("boolean", *case) for case in [(" true ", True), ("TRUE", False), (2, True), (0, False), (1.0, False)]),
        *(("bytes", *case) for case in [("aGk=", b"hi"), ("aGVs\nbG8=", b"hello"), ("aGk", None), (5, None)]),
        ("datetime", "2024-03-09T15:05:00+01:00", MOMENT),
        ("datetime", MOMENT.astimezone(timezone(timedelta(hours=5))), MOMENT),
        ("string_list", [1, "a", 2.0], ["1", "a", "2.0"]),
        ("string_list", "a", ["a"]),
        ("list", None, [None]),
        ("list", ABSENT, []),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_getters_convert(getter, value, expected):
    assert repr(getattr(having(value), f"get_{getter}")("f")) == repr(expected)


@pytest.mark.parametrize("getter", ["first", "string", "int", "float", "boolean", "bytes", "datetime"])
def test_no_value_reads_as_none(getter):
    assert [getattr(having(value), f"get_{getter}")("f") for value in (ABSENT, None, [], [None])] == [None] * 4


@pytest.mark.parametrize("value", ["2024-03-09", "2024-03-09T14:05:00", "soon", 5])
def test_what_is_no_instant_is_an_error(value):
    with pytest.raises(ValueError, match="is not an instant such as"):
        having(value).get_datetime("f")


@pytest.mark.parametrize(
    ("verb", "before", "value", "after"),
    [
        ("add_to_field", ABSENT, 1, [1]),
        ("add_to_field", None, 1, [None, 1]),
        ("add_to_field", [0], [1, 2], [0, [1, 2]]),
        ("set_or_add", ABSENT, 1, 1),
        ("set_or_add", 0, 1, [0, 1]),
        ("merge_field", ABSENT, [1], [1]),
        ("merge_field", 1, [1, 2], [1, 1, 2]),
    ],
)
def test_adding(verb, before, value, after):
    doc = having(before)
    getattr(doc, verb)("f", value)
    assert doc["f"] == after


@pytest.mark.parametrize(
    ("mode", "updated", "renamed"),
    [("overwrite", [1, 2], [1]), ("append", [None, 1, 2], [None, 1]), ("skip", None, None)],
)
def test_update_modes(mode, updated, renamed):
    doc, mode = Document("d", present=None, taken=None, old=[1]), UpdateMode(mode)
    doc.update("present", mode, 1, 2)
    doc.update("present", mode)
    doc.update("absent", mode, 1)
    doc.rename_field("old", "taken", mode)
    assert doc.to_dict() == {"id": "d", "present": updated, "taken": renamed, "absent": 1}


@pytest.mark.parametrize("before", [ABSENT, 1])
def test_update_without_a_mode_is_an_error_and_loses_no_value(before):
    with pytest.raises(ValueError, match="not a valid UpdateMode"):
        having(before).update("f", "first", "second")
    with pytest.raises(ValueError, match="not a valid UpdateMode"):
        having(before).update("f", "only")


def test_renaming_a_field_to_itself_moves_it():
    doc = Document("d", a=1, b=2)
    doc.rename_field("a", "a", UpdateMode.APPEND)
    assert list(doc.items()) == [("id", "d"), ("b", 2), ("a", 1)]


def test_paths():
    doc, value = Document("d", {"a.b": "literal"}), {"x": None}
    doc.set_nested("a..b[0].c", value)
    doc.set_nested("a.b[1]", 2)
    doc.set_nested("a.0", "named")
    value["x"] = "later"
    assert doc["a"] == {"b": [{"c": {"x": None}}, 2], "0": "named"}
    assert doc.get_nested("a.b[0].c.x", "default") is None
    assert {doc.get_nested(path, "default") for path in ("z", "a.b[2]", "a.b[-1]", "a[0]", "a.0.x")} == {"default"}
    for path in ("a.b[0]", "a.0", "a.z.z"):
        doc.remove_nested(path)
    assert doc.to_dict() == {"id": "d", "a.b": "literal", "a": {"b": [2]}}


@pytest.mark.parametrize("path", ["a b", "[0]", "a[", "a]", "a[]", "a[[0]]", "a[x]", "."])
def test_a_malformed_path_is_an_error(path):
    with pytest.raises(ValueError, match="is not a path"):
        Document("d").get_nested(path)


@pytest.mark.parametrize("path", ["f.list[2]", "f.list[-1]", "f.list.name", "f[0]", "f.null.x", "new.deep[1]"])
def test_a_path_that_cannot_be_set_changes_nothing(path):
    doc = having({"list": [0], "null": None})
    with pytest.raises((LookupError, TypeError)):
        doc.set_nested(path, 1)
    assert doc == having({"list": [0], "null": None})


def test_attached_children_nest():
    parent, child = Document("p"), Document("c")
    child.add_child(Document("g"))
    parent.add_child(child)
    assert parent.to_dict() == {"id": "p", "___children": [{"id": "c", "___children": [{"id": "g"}]}]}
    assert parent.children == [child]
    parent.remove_children()
    assert parent.to_dict() == {"id": "p"}


@pytest.mark.parametrize("children", ["text", [1], [{"id": 5}], [{"title": "no id"}]])
def test_malformed_children_are_an_error(children):
    with pytest.raises(ValueError, match="___children"):
        _ = Document.from_dict({"id": "p", "___children": children}).children


def test_flags():
    doc = Document.from_dict({"id": "d", "___dropped": False, "___skipped": False})
    assert (doc.dropped, doc.skipped) == (False, False)
    doc.drop()
    doc.skip(False)
    assert doc.to_dict() == {"id": "d", "___dropped": True}


def test_json_is_compact_and_keeps_what_json_lacks():
    doc = Document("é", bytes=b"hi", at=MOMENT, big=2**70, odd=[float("nan"), float("-inf"), None])
    assert to_json(doc).decode() == (
        '{"id":"é","bytes":"aGk=","at":"2024-03-09T14:05:00Z",'
        '"big":1180591620717411303424,"odd":["NaN","-Infinity",null]}'
    )


def test_what_json_cannot_hold_is_named():
    with pytest.raises(ValueError, match="type object"):
        to_json(having(object()))


def test_half_an_emoji_becomes_the_replacement_character():
    assert to_json({"\ud83d": ["a\ud83d", "\ud83d\ude00"]}).decode() == '{"\ufffd":["a\ufffd","😀"]}'


def test_a_subclass_of_datetime_is_written_as_one():
    class Moment(datetime):
        pass

    assert to_json(Moment(2024, 3, 9, 14, tzinfo=UTC)) == b'"2024-03-09T14:00:00Z"'


def test_a_decimal_that_is_not_finite_is_written_as_text():
    values = [Decimal("NaN"), Decimal("-Infinity"), Decimal("1.50")]
    assert to_json(values) == b'["NaN","-Infinity",1.50]'
