from datetime import UTC, datetime

import pytest

from lucille import ConfigError, Document
from lucille.builtin.stages import parse_date
from lucille.builtin.stages.parse_date import ParseDate
from lucille_testing import run_stages, start_stage

MARCH_5 = "2024-03-05T00:00:00Z"


def start(**settings):
    return start_stage(ParseDate, **{"source": ["a"], "dest": ["a"], "time_zone_id": "UTC", **settings})


def parsed(stage, value):
    stage.process_document(doc := Document("d", a=value))
    return doc.get("a", "removed")


@pytest.mark.parametrize(
    ("value", "result"),
    [
        ("2024-03-05", MARCH_5),
        ("2024-03-05 10:00", "2024-03-05T10:00:00Z"),
        ("2024-03-05 or so", MARCH_5),
        (["soon", "2024-03-05", None, 20240305], [MARCH_5, MARCH_5]),
        ("soon", "removed"),
        (" 2024-03-05 ", MARCH_5),
        (datetime(2024, 3, 5, 9, tzinfo=UTC), "2024-03-05T09:00:00Z"),
        (None, None),
        ([], []),
    ],
)
def test_in_place_and_again_from_the_cache(value, result):
    stage = start(format_strs=["yyyy-MM-dd", "yyyy-MM-dd HH:mm", "yyyyMMdd"])
    assert [parsed(stage, value), parsed(stage, value)] == [result, result]


@pytest.mark.parametrize(("mode", "result"), [("append", ["2024-03-05", MARCH_5]), ("skip", "2024-03-05")])
def test_update_mode_holds_for_a_cached_date_too(mode, result):
    stage = start(format_strs=["yyyy-MM-dd"], update_mode=mode)
    assert [parsed(stage, "2024-03-05"), parsed(stage, "2024-03-05")] == [result, result]


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(parse_date, "_CACHE_SIZE", 3)
    stage = start(format_strs=["yyyy"])
    parsed(stage, [*range(2000, 2010), "2024" + " " * 1000])
    assert list(stage._cache) == ["2009"]


@pytest.mark.parametrize(
    ("formatter", "value", "result"),
    [
        ("DateMonthStrFormatter", "Posted March 5, 2024 by Ada", "2024-03-04T15:00:00Z"),
        ("DateMonthStrFormatter", "Room 5, 2024", "removed"),
        ("DatePipeFormatter", "rev 2024|3|5.", "2024-03-04T15:00:00Z"),
        ("DateMonthStrFormatter", "March 5, 20245", "removed"),
        ("DatePipeFormatter", "24|3|5", "removed"),
        ("DatePipeFormatter", "2024|13|5", "removed"),
        ("DateTwoYearsFormatter", "season 2018/19", "2017-12-31T15:00:00Z"),
        ("DateTwoYearsFormatter", "3/15/2024", "removed"),
        ("DateYearOnlyFormatter", 1987, "1986-12-31T15:00:00Z"),
        ("DateYearOnlyFormatter", "1987 or so", "removed"),
        ("UnixTimestampFormatter", -1, "1969-12-31T23:59:59.999Z"),
        ("UnixTimestampFormatter", 2**63 - 1, "+292278994-08-17T07:12:55.807Z"),
        ("UnixTimestampFormatter", -62198755200000, "-0001-01-01T00:00:00Z"),
        ("UnixTimestampFormatter", 2**63, "removed"),
        ("UnixTimestampFormatter", "1_000", "removed"),
    ],
)
def test_formatters(formatter, value, result):
    formatters = [{"class": f"com.kmwllc.lucille.stage.dateformatters.{formatter}"}]
    assert parsed(start(formatters=formatters, time_zone_id="Asia/Tokyo"), value) == result


@pytest.mark.parametrize(
    ("settings", "path"),
    [
        ({"formatStrs": ["yyyy", "YYYY-MM-dd"]}, ("formatStrs", 1)),
        ({"formatters": [{"class": "my.DatePipeFormatter"}]}, ("formatters", 0, "class")),
        ({"timeZoneId": "PST"}, ("timeZoneId",)),
    ],
)
def test_a_refusal_points_at_its_setting(settings, path):
    with pytest.raises(ConfigError) as raised:
        ParseDate.from_config({"source": ["a"], "dest": ["a"], **settings})
    assert [problem.path for problem in raised.value.problems] == [path]


def test_values_that_no_pattern_reads_are_counted():
    stage = {"class": "ParseDate", "source": ["a"], "dest": ["b"], "formatStrs": ["MM/dd/yy"]}
    result = run_stages([stage], [{"id": "d", "a": ["01/02/2024", "soon", "01/02/24"]}]).result
    assert result.connectors[0].counters == {"values that are no date": 2}
