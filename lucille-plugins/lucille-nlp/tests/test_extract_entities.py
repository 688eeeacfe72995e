import random

import pytest

from lucille import Document
from lucille_nlp.extract_entities import ExtractEntities
from lucille_nlp.extract_entities_fst import ExtractEntitiesFST
from lucille_testing import process, start_stage

PLACES = "New York,NY\nYork,YOR\nNew York City,NYC\nYork City Council,YCC\nLima\nİzmir,IZM\n,no term\n"
BOTH = pytest.mark.parametrize("kind", [ExtractEntities, ExtractEntitiesFST])


@pytest.fixture
def start(tmp_path):
    def start(kind, dictionary=PLACES, **settings):
        path = tmp_path / f"{hash(dictionary)}.csv"
        path.write_text(dictionary, encoding=settings.get("encoding", "utf-8"))
        return start_stage(kind, source=["text"], dest=["found"], dictionaries=[str(path)], **settings)

    return start


def found(stage, text, field="found"):
    doc = Document("d", text=text)
    process(stage, doc)
    return doc.get_list(field)


@pytest.mark.parametrize(
    ("settings", "by_end", "by_start"),
    [
        ({}, ["NY", "YOR", "NYC", "YCC", "Lima"], ["NY", "NYC", "YOR", "YCC", "Lima"]),
        ({"ignore_overlaps": True}, ["YCC", "Lima"], ["NYC", "Lima"]),
        ({"stop_on_hit": True}, ["NY", "Lima"], ["NY", "NYC"]),
        ({"stop_on_hit": True, "ignore_overlaps": True}, ["NY", "Lima"], ["NYC"]),
    ],
)
def test_each_stage_has_its_own_rules_for_overlaps(start, settings, by_end, by_start):
    texts = ["Yorkshire", "The New York City Council", None, "Lima"]
    assert found(start(ExtractEntities, **settings), texts) == by_end
    assert found(start(ExtractEntitiesFST, **settings), texts) == by_start


@BOTH
def test_letters_whose_lower_case_is_longer_shift_nothing(start, kind):
    assert found(start(kind, ignore_case=True), "İİİ YORK, İyork 😀İZMİR") == ["YOR", "IZM"]


def test_terms_are_reported_as_spelt_or_in_lower_case(start):
    settings = {"dictionary": "Java,a\nJAVA,b\nJava,c", "ignore_case": True, "entity_field": "terms"}
    assert found(start(ExtractEntities, **settings), "jAva", "terms") == ["JAVA", "Java"]
    assert found(start(ExtractEntitiesFST, **settings), "jAva", "terms") == ["java"]
    assert found(start(ExtractEntities, use_payloads=False, **settings), "jAva", "terms") == []


def test_a_vowel_sign_is_alphabetic_but_no_letter(start):
    assert found(start(ExtractEntities, "कम"), "कमी") == []
    assert found(start(ExtractEntitiesFST, "कम"), "कमी") == ["कम"]


def test_a_no_break_space_does_not_separate(start):
    stage = start(ExtractEntities, only_whitespace_separated=True, only_whole_words=False)
    assert found(stage, "Lima\u3000York\xa0Lima, Lima") == ["Lima", "Lima"]


@BOTH
def test_encoding_and_separator(start, kind):
    assert found(start(kind, "Zürich|CH", encoding="cp1252", separator="|"), "in Zürich") == ["CH"]


@BOTH
def test_a_large_dictionary(start, kind):
    stage = start(kind, "".join(f"term{number}x,{number}\n" for number in range(20_000)))
    assert found(stage, "term19999x term20000x term7x") == ["19999", "7"]


@BOTH
def test_the_fingerprint_follows_the_files(start, kind):
    assert start(kind, "a").fingerprint() == start(kind, "a").fingerprint() != start(kind, "b").fingerprint()


def test_longer_hits_push_out_shorter_ones_as_a_plain_search_has_it(start):
    chance = random.Random(1)
    for _ in range(20):
        terms = sorted({"".join(chance.choices("aé😀", k=chance.randint(1, 4))) for _ in range(8)})
        text = "".join(chance.choices("aé😀", k=60))
        spans = [range(at, at + len(term)) for at in range(60) for term in terms if text.startswith(term, at)]
        kept = []
        for span in sorted(spans, key=len, reverse=True):
            if all(set(span).isdisjoint(other) for other in kept):
                kept.append(span)
        stage = start(ExtractEntities, "\n".join(terms), only_whole_words=False, ignore_overlaps=True)
        assert found(stage, text) == [text[span.start : span.stop] for span in sorted(kept, key=min)]


@BOTH
def test_a_no_break_space_is_a_space(start, kind):
    stage = start(kind, "New\xa0York,NY\nSan Jose,SJ\n")
    assert found(stage, "New York, New\xa0York and San\xa0Jose") == ["NY", "NY", "SJ"]
