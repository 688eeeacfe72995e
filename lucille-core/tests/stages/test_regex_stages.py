import pytest

from lucille import ConfigError, Document
from lucille.builtin.stages.apply_regex import ApplyRegex
from lucille.builtin.stages.replace_patterns import ReplacePatterns
from lucille.builtin.stages.split_field_values import SplitFieldValues
from lucille.java.regexes import timed
from lucille_testing import run_stages


def result(stage, **fields):
    doc = Document("d", fields)
    stage.process_document(doc)
    return {name: value for name, value in doc.items() if name != "id"}


class TestApplyRegex:
    @pytest.mark.parametrize(
        ("value", "found"),
        [("a 12", "12"), ("1 2 1", ["1", "2", "1"]), (["1", None, 2.5], ["1", "2", "5"]), ("a", None), (None, None)],
    )
    def test_copies_every_match_of_every_value(self, value, found):
        assert result(ApplyRegex(source=["a"], dest=["b"], regex=r"\d+"), a=value).get("b") == found

    def test_copies_the_first_group_where_it_took_part(self):
        assert result(ApplyRegex(source=["a"], dest=["a"], regex=r"#(\d)(\d)|x"), a="x #12") == {"a": "1"}

    @pytest.mark.parametrize(("mode", "found"), [("overwrite", "2"), ("append", ["1", "2"]), ("skip", "1")])
    def test_each_source_is_one_update(self, mode, found):
        stage = ApplyRegex(source=["a", "b", "c"], dest=["out"], regex=r"\d", update_mode=mode)
        assert result(stage, a="1", b="2", c="none")["out"] == found

    @pytest.mark.parametrize(
        ("flag", "regex", "text"),
        [("ignore_case", "a", "A"), ("multiline", "^b", "a\nb"), ("dotall", ".", "\n"), ("literal", "a+b", "a+b")],
    )
    def test_flags(self, flag, regex, text):
        assert "b" not in result(ApplyRegex(source=["a"], dest=["b"], regex=regex), a=text)
        assert "b" in result(ApplyRegex(source=["a"], dest=["b"], regex=regex, **{flag: True}), a=text)

    def test_a_runaway_fails_only_its_document(self, monkeypatch):
        monkeypatch.setattr(timed, "BASE_SECONDS", 0.2)
        stage = {"class": "ApplyRegex", "source": ["a"], "dest": ["b"], "regex": "(a|aa)+$"}
        history = run_stages([stage], [{"id": "bad", "a": "a" * 80 + "!"}, {"id": "good", "a": "a"}])
        assert [doc.id for doc in history.indexed] == ["good"]
        assert 'the regex "(a|aa)+$" was stopped' in history.failed[0].reason


class TestReplacePatterns:
    def test_each_regex_works_on_the_result_of_the_last(self):
        stage = ReplacePatterns(source=["a"], dest=["b"], regex=["(x)", "(<)"], replacement="<$1")
        assert result(stage, a=["x", 5, None])["b"] == ["<<x", "5"]

    @pytest.mark.parametrize(("field", "replaced"), [(r"$5 C:\tmp", r"$5 C:\tmp"), ("", ""), (None, "[x]")])
    def test_a_fields_value_comes_first_and_is_no_syntax(self, field, replaced):
        stage = ReplacePatterns(source=["a"], dest=["a"], regex=["x"], replacement="[$0]", replacement_field="r")
        assert result(stage, a="x", r=field)["a"] == replaced

    def test_without_any_replacement_the_document_is_untouched(self):
        stage = ReplacePatterns(source=["a"], dest=["b"], regex=["x"], replacement_field="r")
        assert result(stage, a="x") == {"a": "x"}

    @pytest.mark.parametrize(
        ("settings", "path"),
        [
            ({"regex": ["a"]}, ()),
            ({"regex": ["a", "("], "replacement": ""}, ("regex", 1)),
            ({"regex": ["a"], "replacement": "$1"}, ("replacement",)),
        ],
    )
    def test_a_refusal_points_at_its_setting(self, settings, path):
        with pytest.raises(ConfigError) as raised:
            ReplacePatterns(source=["a"], dest=["a"], **settings)
        assert [problem.path for problem in raised.value.problems] == [path]


class TestSplitFieldValues:
    @pytest.mark.parametrize(
        ("value", "fields"),
        [
            ("a", {"a": ["a"]}),
            ("", {"a": [""]}),
            (" a ,,b, ", {"a": ["a", "", "b", ""]}),
            (["a,b,", None, 7], {"a": ["a", "b", "7"]}),
            (",", {}),
            ([], {}),
            (None, {"a": None}),
        ],
    )
    def test_in_place(self, value, fields):
        stage = SplitFieldValues(input_field="a", output_field="a", delimiter=",", trim_whitespace=True)
        assert result(stage, a=value) == fields

    def test_pieces_follow_the_outputs_old_values(self):
        stage = SplitFieldValues(input_field="a", output_field="b", delimiter="[;|]", trim_whitespace=False)
        assert result(stage, a="x; y|z", b="old") == {"a": "x; y|z", "b": ["old", "x", " y", "z"]}

    def test_a_bad_delimiter_is_refused(self):
        with pytest.raises(ConfigError, match=r'"delimiter" cannot use the regex "\+"'):
            SplitFieldValues(input_field="a", output_field="b", delimiter="+", trim_whitespace=False)


def test_objects_are_not_turned_into_empty_text():
    replace = ReplacePatterns(source=["a"], dest=["a"], regex=["x"], replacement="y")
    split = SplitFieldValues(input_field="a", output_field="a", delimiter=",", trim_whitespace=True)
    doc = Document("d", a=["x, z", {"k": "x"}])
    replace.process_document(doc)
    split.process_document(doc)
    assert doc["a"] == ["y", "z", {"k": "x"}]
