from decimal import Decimal

import pytest

from lucille import ConfigError, Document, StageError
from lucille.builtin.stages.parse_number import ParseNumber


def parsed(value, locale, **settings):
    doc = Document("d", a=value)
    ParseNumber(source=["a"], dest=["a"], locale=locale, **settings).process_document(doc)
    return doc.get("a", "removed")


@pytest.mark.parametrize(
    ("locale", "value", "number"),
    [
        ("en", "12.50", 12.5),
        ("en_US", " -1,234,567.5 ", -1234567.5),
        ("en", "1,250", 1250.0),
        ("en-IN", "12,34,567", 1234567.0),
        ("en", ".5e3", 500.0),
        ("en", "($1,200.00)", -1200.0),
        ("en", "-£3", -3.0),
        ("de", "12,50 €", 12.5),
        ("de-DE", "1.250", 1250.0),
        ("de", "1 234,5", 1234.5),
        ("fr", "−1\u202f234\u202f567,5", -1234567.5),
        ("de-CH", "1’234.5", 1234.5),
        ("es-MX", "1,234.5", 1234.5),
        ("de", [1.5, "2,5", None, "", Decimal("3.5")], [1.5, 2.5, 3.5]),
        ("de", " ", "removed"),
        ("de", None, None),
    ],
)
def test_numbers_are_read_as_the_locale_writes_them(locale, value, number):
    assert repr(parsed(value, locale)) == repr(number)


@pytest.mark.parametrize(
    ("locale", "value"),
    [
        *(("en", text) for text in ["12,50", "0,125", "1,2345", "1,234 567", "1.2.3", "5%", "12 kg", "-", "NaN"]),
        *(("en", value) for value in ["1e999", "(-1)", "1_000", "9" * 5000, True, {"a": 1}]),
        ("de", "12.50"),
        ("de-CH", "1,234"),
        ("fr", "1.234"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_anything_else_fails_and_names_the_locale(locale, value):
    with pytest.raises(StageError, match=f'no number in the locale "{locale}"'):
        parsed(value, locale)


def test_integers_keep_every_digit():
    assert parsed("9,007,199,254,740,993.0", "en", type="integer") == 2**53 + 1
    with pytest.raises(StageError, match="set type: integer"):
        parsed("9007199254740993", "en")
    with pytest.raises(StageError, match="no integer"):
        parsed("1.5", "en", type="integer")


def test_an_unknown_locale_is_refused_with_those_to_use():
    with pytest.raises(ConfigError, match=r"de \(1\.234,5\)"):
        parsed("1", "german")
