import time
from datetime import UTC, datetime, timedelta

import pytest

from lucille.java import DatePattern, time_zone

# What DateTimeFormatter reads, in New York: pattern, text, instant.
READ = [
    ("yyyy-MM-dd", "2024-03-05", "2024-03-05T05:00:00Z"),
    ("yyyy-MM-dd", "2024-3-5", None),
    ("yyyy-MM-dd", "２０２４-03-05", None),
    ("d/M/yy", "5/3/99", "2099-03-05T05:00:00Z"),
    ("dd/MM/yyyy", "05/03/20245", None),
    ("y-M-d X", "999-3-5 Z", "0999-03-05T00:00:00Z"),
    ("yyyyMMddHHmmssSSS", "20240305143000120", "2024-03-05T19:30:00.120Z"),
    ("yyyyMMdd", "20240305143000", None),
    ("Mddyy", "30524", "2024-03-05T05:00:00Z"),
    ("yyyyMd", "202435", None),
    ("yyyy-DDD", "2024-366", "2024-12-31T05:00:00Z"),
    ("yyyy-DDD", "2023-366", None),
    ("YYYY-'W'ww-e", "2025-W01-2", "2024-12-30T05:00:00Z"),
    ("yyyy-MM-dd", "2024-02-32", None),
    ("yyyy-MM-dd", "2024-13-30", None),
    ("yyyy-MM-dd", "2024-00-30", None),
    ("EEE, d MMM yyyy", "Tue, 5 Mar 2024", "2024-03-05T05:00:00Z"),
    ("EEE, d MMM yyyy", "Mon, 5 Mar 2024", None),
    ("d MMM yyyy", "5 MAR 2024", None),
    ("EEEE LLLL d ''yy G", "Tuesday March 5 '24 AD", "2024-03-05T05:00:00Z"),
    ("MMM ppd yyyy", "Mar  5 2024", "2024-03-05T05:00:00Z"),
    ("yyyy-MM-dd h 'o''clock' a", "2024-03-05 3 o'clock PM", "2024-03-05T20:00:00Z"),
    ("yyyy-MM-dd hh:mm a", "2024-03-05 12:30 AM", "2024-03-05T05:30:00Z"),
    ("yyyy-MM-dd hh:mm a", "2024-03-05 13:30 PM", None),
    ("yyyy-MM-dd HH:mm a", "2024-03-05 03:30 PM", None),
    ("yyyy-MM-dd kk:mm", "2024-03-05 24:30", "2024-03-05T05:30:00Z"),
    ("yyyy-MM-dd HH:mm", "2024-12-31 24:00", "2025-01-01T05:00:00Z"),
    ("yyyy-MM-dd HH:mm", "2024-12-31 24:01", None),
    ("yyyy-MM-dd HH:mm:ss", "2024-03-05 10:00:60", None),
    ("yyyy-MM-dd HH:MM", "2024-03-05 10:04", None),
    ("yyyy-MM-dd HH:mm:ss.SSSSSSS", "2024-03-05 10:00:00.1234567", "2024-03-05T15:00:00.123456700Z"),
    ("yyyy-MM-dd A", "2024-03-05 1500", "2024-03-05T05:00:01.500Z"),
    ("yyyy-MM-dd[ HH:mm[:ss]]", "2024-03-05 10:15", "2024-03-05T15:15:00Z"),
    ("[yyyy-MM-dd][yyyy/dd/MM]", "2024/05/03", "2024-03-05T05:00:00Z"),
    ("yyyy-MM-dd HH:mm", "2024-03-10 02:30", "2024-03-10T07:30:00Z"),
    ("yyyy-MM-dd HH:mm", "2024-11-03 01:30", "2024-11-03T05:30:00Z"),
    ("yyyy-MM-dd HHX", "2024-03-05 10+0130", "2024-03-05T08:30:00Z"),
    ("yyyy-MM-dd HHXXX", "2024-03-05 10-00:30", "2024-03-05T10:30:00Z"),
    ("yyyy-MM-dd HHXXX", "2024-03-05 10+19:00", None),
    ("yyyy-MM-dd HHZ", "2024-03-05 10Z", None),
    ("yyyy-MM-dd HH O", "2024-03-05 10 GMT+5:30", "2024-03-05T04:30:00Z"),
    ("yyyy-MM-dd HH z", "2024-07-05 10 PST", "2024-07-05T17:00:00Z"),
    ("yyyy-MM-dd HH z", "2024-07-05 10 GMT+02:00", "2024-07-05T08:00:00Z"),
    ("yyyy-MM-dd HH zzzz", "2024-07-05 10 Central European Summer Time", "2024-07-05T08:00:00Z"),
    ("yyyy-MM-dd HH VV", "2024-07-05 10 America/Port-au-Prince", "2024-07-05T14:00:00Z"),
    ("yyyy-MM-dd HH VV", "2024-07-05 10 Europe/Atlantis", None),
    ("yyyy-MM-dd HHXXX'['VV']'", "2024-07-05 10+05:00[Europe/Paris]", "2024-07-05T05:00:00Z"),
]


@pytest.mark.parametrize(("source", "text", "instant"), READ)
def test_reads_as_java_does(source, text, instant):
    assert DatePattern(source).parse(text, time_zone("America/New_York")) == instant


@pytest.mark.parametrize(
    ("source", "text", "instant"),
    [
        ("yyyy", "2024", "2024-01-01T00:00:00Z"),
        ("MMMM yyyy", "March 2024", "2024-03-01T00:00:00Z"),
        ("QQQ yyyy", "Q3 2024", "2024-07-01T00:00:00Z"),
        ("yyyy-MM-dd hh:mm", "2024-03-05 03:45", "2024-03-05T03:45:00Z"),
    ],
)
def test_missing_parts_are_the_first(source, text, instant):
    assert DatePattern(source).parse(text, UTC) == instant


@pytest.mark.parametrize("text", ["0000-1-1 Z", "1-1-1 +05", "9999-12-31 -05x", "9" * 19 + "-1-1 Z", "9" * 5000])
def test_a_date_out_of_range_is_no_date(text):
    assert DatePattern("y-M-d X").parse(text, UTC) is None


@pytest.mark.parametrize(
    ("source", "text", "instant"),
    [
        ("yyyy-MM-dd", "2024-02-30", None),
        ("M/d/y", "3/5/24", None),
        ("MM/dd/yy", "01/02/2024", None),
        ("yyyy-MM-dd HH'Z'", "2024-03-05 10Z", "2024-03-05T10:00:00Z"),
        ("yyyy-MM-dd hh:mm", "2024-03-05 12:30", "2024-03-05T17:30:00Z"),
        ("yyyy-MM-dd HH:mm z", "2024-11-03 01:30 EST", "2024-11-03T06:30:00Z"),
        ("yyyy-MM-dd HH:mm z", "2024-11-03 01:30 EDT", "2024-11-03T05:30:00Z"),
        ("yyyy-MM-dd HH:mmX", "2024-03-05 10:00+05:30", None),
        ("yyyy-MM-dd HH:mm Z", "2024-03-05 10:00 +0100 (CET)", "2024-03-05T09:00:00Z"),
        *(
            ("yyyy-MM-dd HH:mm", f"2024-03-05 10:00{rest}", None)
            for rest in [" PM", "pm", " p.m.", ":00 PM", "Z", ":00.5-08:00", " +0100", " MEZ", " (UTC)", " Asia/Tokyo"]
        ),
        *(
            ("yyyy-MM-dd HH:mm", f"2024-03-05 10:00{rest}", "2024-03-05T15:00:00Z")
            for rest in [" (revised)", ":00.000", "-05:00", " by Sam"]
        ),
    ],
)
def test_no_wrong_instant_is_given(source, text, instant):
    assert DatePattern(source).parse_start(text, time_zone("America/New_York")) == instant


def test_only_parse_start_lets_text_follow():
    pattern = DatePattern("yyyy-MM-dd")
    assert pattern.parse("2024-03-05 (revised)", UTC) is None
    assert pattern.parse_start("2024-03-05 (revised)", UTC) == "2024-03-05T00:00:00Z"
    assert pattern.parse_start(" 2024-03-05", UTC) is None


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the machine's zone cannot be changed")
def test_without_a_zone_the_machines_serves(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        read = [DatePattern("yyyy-MM-dd HH:mm").parse(text, None) for text in ("2024-03-10 02:30", "2024-11-03 01:30")]
    time.tzset()
    assert read == ["2024-03-10T07:30:00Z", "2024-11-03T05:30:00Z"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("YYYY-MM-dd", "write yyyy"),
        ("yyyy-mm-dd", "write MM"),
        ("yyyy-mm-dd HH:mm", "no month"),
        ("HH:mm", "no year"),
        ("yyyy-ww", "write YYYY"),
        ("yyyy-MM-ddTHH", "single quotes"),
        ("yyyy-MM-ddd", '"ddd" has no meaning'),
        ("yyyy 'at", "never closed"),
        ("yyyy]", "reserved"),
        ("yyyy#", "reserved"),
        ("yyyy B", "not supported"),
        ("[" * 51 + "yyyy", "nested more than 50"),
    ],
)
def test_a_bad_pattern_is_refused_with_the_reason(source, reason):
    with pytest.raises(ValueError, match=reason):
        DatePattern(source)


@pytest.mark.parametrize(
    ("zone_id", "hours"),
    [("Z", 0), ("Universal", 0), ("US/Eastern", -5), ("+05:30", 5.5), ("-0330", -3.5), ("GMT-5", -5), ("Etc/GMT-5", 5)],
)
def test_zone_ids(zone_id, hours):
    assert datetime(2024, 1, 1, tzinfo=time_zone(zone_id)).utcoffset() == timedelta(hours=hours)


@pytest.mark.parametrize("zone_id", ["", "EST", "utc", "Europe", "Europe/../UTC", "+5:30", "+19", "localtime"])
def test_unknown_zone_ids(zone_id):
    with pytest.raises(ValueError, match="no time zone has the id"):
        time_zone(zone_id)


def test_an_abbreviation_is_answered_with_its_region():
    with pytest.raises(ValueError, match="America/Los_Angeles"):
        time_zone("PST")


@pytest.mark.parametrize(
    ("text", "instant"),
    [
        ("5 Mar 2024 14:30", "2024-03-05T14:30:00Z"),
        ("5 Mar 2024 24:00", "2024-03-06T00:00:00Z"),
        ("5 Mar 2024", "2024-03-05T00:00:00Z"),
        ("2024", "2024-01-01T00:00:00Z"),
        ("30 Feb 2024 14:30", None),
    ],
)
def test_a_pattern_of_plain_fields_still_has_optional_sections_and_an_end_of_day(text, instant):
    assert DatePattern("[d MMM ]yyyy[ HH:mm]").parse(text, UTC) == instant
