import pickle
import random
import subprocess
import sys

import pytest
from pydantic import TypeAdapter

from lucille import ConfigError, Settings
from lucille.java import Pattern, Replacement, pattern
from lucille.java.regexes import timed

# What java.util.regex finds: pattern, text, matches.
FOUND = [
    (r"\w+", "café_1 ß", ["caf", "_1"]),
    (r"(?U)\w+", "café_1 ß", ["café_1", "ß"]),
    (r"\d+", "12 ٣٤", ["12"]),
    (r"\s", "a\xa0\x1c\x85\vb", ["\v"]),
    (r"\h+", "a\xa0\t\nb", ["\xa0\t"]),
    (r"\R", "a\r\nb\u2028c\r", ["\r\n", "\u2028", "\r"]),
    (r"\bcaf\b", "café cafe", ["caf"]),
    (r"(?U)\bcaf\b", "café", []),
    (r"\B", "", [""]),
    (r"(?i)é|k", "É K \u212a", ["K"]),
    (r"(?iu)é|ß", "É ss", ["É"]),
    (r"(?i)[^a]", "aAb", ["b"]),
    (r"(?i)\p{Lower}\p{Lu}", "Aé", ["Aé"]),
    (r"a(?i)b|c", "aB AB C", ["aB", "C"]),
    (r"(?:(?i)a)b", "Ab AB", ["Ab"]),
    (r"(?i)(a)\1", "aA", ["aA"]),
    (r"\p{Punct}+", "$+«!", ["$+", "!"]),
    (r"\p{Alpha}+|\p{IsHan}+", "aé東京", ["a", "東京"]),
    (r"\pL\P{L}", "é1", ["é1"]),
    (r"\p{InCombiningDiacriticalMarks}", "e\u0301", ["\u0301"]),
    (r"\p{javaLowerCase}+\p{Sc}", "Aéb€", ["éb€"]),
    (r"[a-z&&[^aeiou]]+", "stream", ["str", "m"]),
    (r"[\p{L}&&[^\p{Lu}]]+", "Éé", ["é"]),
    (r"[^a[b]]", "abc", ["c"]),
    (r"[^\W\d]+", "a1b", ["a", "b"]),
    (r"[]a-]+", "]-a", ["]-a"]),
    (r"[\w-.]+", "a-b.c,", ["a-b.c"]),
    (r"[a||b~~c]+", "a|~", ["a|~"]),
    (r"\Qa.b\E+|\Q(", "a.bb axb (", ["a.bb", "("]),
    (r"\\Q", r"\Q", [r"\Q"]),
    (r"\x{1F600}\uD83D\uDE00\0101\cJ\e", "😀😀A\n\x1b", ["😀😀A\n\x1b"]),
    (r"\N{LATIN SMALL LETTER A}", "a", ["a"]),
    (r"\X", "e\u0301a", ["e\u0301", "a"]),
    (r"\G\d", "12a3", ["1", "2"]),
    (r"(?<q>['\"]).*?\k<q>", "'a\"b'", ["'a\"b'"]),
    (r"(a)\10", "aa0", ["aa0"]),
    (r"a*+a|(?>b+)b|c", "aa bb c", ["c"]),
    (r"(?<=a|bc)x", "ax bcx cx", ["x", "x"]),
    (r".+", "a\rb\x85c\u2029d", ["a", "b", "c", "d"]),
    (r"(?s).+", "a\rb", ["a\rb"]),
    (r"(?d).+", "a\rb\nc", ["a\rb", "c"]),
    (r"\w$", "a\nb\r\n", ["b"]),
    (r"\w\Z", "b\u2028", ["b"]),
    (r"\w\z", "b\n", []),
    (r"(?m)^", "a\r\nb\n", ["", ""]),
    (r"(?m)$", "a\r\nb", ["", ""]),
    (r"|a", "a", ["", ""]),
    (r"a*", "baa", ["", "aa", ""]),
    ("(?x) a \\  [b c] # comment\n d", "a bd a  d", ["a bd"]),
    (r"a}]", "a}]", ["a}]"]),
]

# What String.split gives.
SPLIT = [
    (",", ",a,,b,,", ["", "a", "", "b"]),
    (",", "", [""]),
    (",", ",", []),
    (r"\s*(,|;)\s*", "a , b;;", ["a", "b"]),
    ("", "abc", ["a", "b", "c"]),
    ("|", "a|b", ["a", "|", "b"]),
    (".", "a.b", []),
    ("(?=[A-Z])", "OneTwo", ["One", "Two"]),
    (",?", "a,b", ["a", "", "b"]),
]

# What String.replaceAll gives: pattern, replacement, text, result.
REPLACED = [
    (r"(\w+) (\w+)", "$2 $1", "a b", "b a"),
    ("(?<n>a)", "<${n}$0>", "a", "<aa>"),
    ("(a)", "$10", "a", "a0"),
    ("(a)|b", "[$1]", "ab", "[a][]"),
    ("a", r"\$1\\\n\1", "a", r"$1\n1"),
    ("[a]", r"\\g<0>", "a", r"\g<0>"),
    ("(a)?", "[$1]", "ab", "[a][]b[]"),
    ("a*?", "-", "a", "-a-"),
]


@pytest.fixture(params=["re", "regex"])
def either_engine(request, monkeypatch):
    if request.param == "regex":
        monkeypatch.setattr(pattern, "_UNTIMED_STEPS", 0)


@pytest.mark.usefixtures("either_engine")
class TestAsInJava:
    @pytest.mark.parametrize(("source", "text", "found"), FOUND)
    def test_find_all(self, source, text, found):
        assert [match[0] for match in Pattern(source).find_all(text)] == found

    @pytest.mark.parametrize(("source", "text", "pieces"), SPLIT)
    def test_split(self, source, text, pieces):
        assert Pattern(source).split(text) == pieces
        assert [text[start:end] for start, end in Pattern(source).split_spans(text)] == pieces

    @pytest.mark.parametrize(("source", "replacement", "text", "result"), REPLACED)
    def test_replace_all(self, source, replacement, text, result):
        compiled = Pattern(source)
        assert compiled.replace_all(text, Replacement(replacement, compiled)) == result

    @pytest.mark.parametrize("source", ["a", "a+", "a|^$"])
    def test_a_plain_string_is_inserted_as_it_is(self, source):
        assert Pattern(source).replace_all("a", r"$5 C:\tmp\1") == r"$5 C:\tmp\1"

    def test_matches_needs_the_whole_text(self):
        assert Pattern("a|ab").matches("ab")
        assert not Pattern("a").matches("a\n")
        assert Pattern("(?<digit>[0-9])").search("a1")["digit"] == "1"

    def test_extract_takes_the_first_group_where_it_took_part(self):
        assert Pattern("(a)(b)|c").extract("ab c") == ["a"]

    def test_flags(self):
        assert Pattern("^a.b$", ignore_case=True, multiline=True, dotall=True).extract("x\nA\nB\ny") == ["A\nB"]
        assert Pattern(r"a.\E(", literal=True, ignore_case=True).extract(r"A.\e( ax\E(") == [r"A.\e("]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("*.csv", r"or \.\* for any text"),
        ("a**", "nothing to repeat"),
        ("(a", "never closed"),
        ("a)", "closes no group"),
        ("[a", "never closed"),
        ("[]", "never closed"),
        ("[z-a]", "backwards"),
        ("a{,2}", "must start a count"),
        ("{a}", "must start a count"),
        ("a{2,1}", "not a possible range"),
        ("(?P<n>a)", r"is written \(\?<name>"),
        ("(?<a_b>a)", "only letters and digits"),
        ("(?<n>a)(?<n>b)", "two groups"),
        ("(?#note)", "no supported kind"),
        (r"\k<n>", "no group is named"),
        (r"a\1", "invalid group reference$"),
        (r"C:\data\yes", r"\\y is not a valid escape"),
        (r"\x{110000}", "beyond Unicode"),
        (r"\p{Greek}", "names no class"),
        (r"\p{IsKlingon}", "names no class"),
        (r"\b{g}", "not supported"),
        ("a\\", "ends in a backslash"),
        ("(a{1000}){1000}", "more than 200,000"),
        pytest.param("(" * 2000 + ")" * 2000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_pattern_is_refused_with_the_reason(source, reason):
    with pytest.raises(ValueError, match=reason):
        Pattern(source)


@pytest.mark.parametrize(
    ("source", "reason"),
    [("$2", "no group 2"), ("${x}", 'no group named "x"'), ("5$", "dollar sign"), ("a\\", "ends in a backslash")],
)
def test_a_bad_replacement_is_refused_with_the_reason(source, reason):
    with pytest.raises(ValueError, match=reason):
        Replacement(source, Pattern("(a)"))


class TestRunaways:
    @pytest.fixture(autouse=True)
    def short_limit(self, monkeypatch):
        monkeypatch.setattr(timed, "BASE_SECONDS", 0.02)

    @pytest.mark.parametrize("method", ["matches", "search", "find_all", "extract", "split", "split_spans"])
    @pytest.mark.parametrize("source", ["(?:a|aa)+$", "(?:(a|aa)+$)?"])
    def test_every_use_is_stopped(self, source, method):
        with pytest.raises(TimeoutError, match=r"was stopped after .* on a text of 81 characters"):
            getattr(Pattern(source), method)("a" * 80 + "!")

    def test_so_is_replacing_with_a_pattern_that_is_only_quadratic(self):
        with pytest.raises(TimeoutError, match=r'the regex "\\s\+\$"'):
            Pattern(r"\s+$").replace_all(" " * 100_000 + "x", "")

    def test_many_slow_searches_share_one_limit(self):
        with pytest.raises(TimeoutError):
            Pattern("(?:(a|aa){1,14}[bc])?").find_all("a" * 20_000)


def test_a_long_text_is_no_runaway():
    assert len(Pattern(r"\w+").extract("word " * 100_000)) == 100_000


def test_it_survives_pickling_with_its_flags():
    copy = pickle.loads(pickle.dumps(Pattern("a", ignore_case=True)))
    assert copy.matches("A")
    assert copy == Pattern("a", ignore_case=True) != Pattern("a")


def test_it_is_a_type_for_settings():
    class Filter(Settings):
        includes: list[Pattern]

    assert Filter.from_config({"includes": ["a+", 5]}).includes == [Pattern("a+"), Pattern("5")]
    assert TypeAdapter(Pattern).json_schema() == {"type": "string"}
    with pytest.raises(ConfigError) as raised:
        Filter.from_config({"includes": ["(", ["a"]]})
    assert [problem.path for problem in raised.value.problems] == [("includes", 0), ("includes", 1)]


def test_an_ordinary_pattern_does_not_import_the_regex_package():
    script = r"import sys, lucille.java; lucille.java.Pattern(r'(?i)\w+').search('a'); print('regex' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_group_that_is_empty_is_extracted_and_one_that_takes_no_part_is_not():
    assert Pattern(r"a(b*)|c").extract("ab c a") == ["b", ""]


@pytest.mark.parametrize(
    "source",
    [
        r"[A-Z]{2}-\d{2}",
        r"(a|AA)?-(?:1|12)",
        r"\w+@\w+?",
        r"A{0,3}(-1{1,2})a?",
        r"-",
        r"(?:A-)+1",
        r"A-1|a@",
        r"-1$",
        r"^A-",
        r"-1(?=2)",
        r"(?<!A)A-1\b",
        r"(A)-\1",
    ],
)
def test_extract_finds_in_a_long_text_what_a_search_of_all_of_it_finds(source):
    chance, regex = random.Random(source), Pattern(source)
    for _ in range(400):
        middle = "".join(chance.choices(["A", "AA", "a", "-", "-", "@", "1", "12", " "], k=chance.randint(0, 12)))
        padding = chance.choice(" A1") * 60
        text = chance.choice([padding + middle, middle + padding, padding + middle + padding])
        found = [match[regex.group_count] for match in regex.find_all(text)]
        assert regex.extract(text) == [each for each in found if each is not None]
