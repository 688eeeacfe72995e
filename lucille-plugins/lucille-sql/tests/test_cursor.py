# ruff: noqa: DTZ001, DTZ901 - columns without a zone are the subject here.
import json
import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from lucille import LucilleError
from lucille_sql.cursor import Cursor

NOW = datetime.now(UTC).replace(tzinfo=None)
HOUR = timedelta(hours=1)


def next_bound(*values, zone=UTC, clock=NOW, overlap=None, count=None):
    """Where the run after one that has read these values starts."""
    saved = json.dumps(Cursor(overlap, count, zone, clock).advance(values))
    return Cursor(overlap, count, zone, clock).lower_bound(json.loads(saved))


@pytest.mark.parametrize(
    ("value", "bound"),
    [
        (5000, 4000),
        (1_700_000_000, 1_699_999_000),
        (1_700_000_000_000, 1_699_999_700_000),
        (date(2024, 3, 5), date(2024, 3, 4)),
        (datetime(2024, 3, 5, 10), datetime(2024, 3, 5, 9, 55)),
        (datetime(2024, 10, 27, 1, tzinfo=UTC), datetime(2024, 10, 27, 0, 55, tzinfo=UTC)),
        ("2024-03-05", "2024-03-04"),
        ("2024-03-05T10:00:00.250Z", "2024-03-05 09:55"),
        ("2024-03-05 10:00:00+02:00", "2024-03-04 19:55"),
        (datetime.min, None),
    ],
)
def test_the_default_overlap(value, bound):
    assert next_bound(None, value) == bound


@pytest.mark.parametrize(
    ("seen", "unseen"),
    [
        ("2024-11-03 01:59:00", "2024-11-03 01:00:00"),  # New York's hour repeats.
        ("2024-03-10 03:01:00", "2024-03-10 01:59:00"),  # There, these are two minutes apart.
    ],
)
def test_a_change_of_the_clocks_hides_no_row(seen, unseen):
    assert next_bound(seen) <= unseen
    assert next_bound(datetime.fromisoformat(seen)) <= datetime.fromisoformat(unseen)


@pytest.mark.parametrize(
    ("past", "future"),
    [
        (datetime(2024, 3, 5), NOW + HOUR),
        (datetime(2024, 3, 5, tzinfo=UTC), datetime.now(UTC) + HOUR),
        (date(2024, 3, 5), date.max),
        ("2024-03-05", "2204-03-05"),
        (1_700_000_000, int(time.time()) + 86400),
        (1_700_000_000_000, 7_000_000_000_000),
        (1.5, float("nan")),
        (12, "a stray word"),
    ],
)
def test_a_value_ahead_of_the_present_does_not_move_it(past, future):
    assert next_bound(past, future) == next_bound(past) is not None


def test_the_present_is_that_of_the_slowest_clock():
    assert next_bound(NOW - HOUR) is not None
    assert next_bound(NOW - HOUR, zone=ZoneInfo("America/New_York")) is None
    assert next_bound(NOW - HOUR, clock=NOW - 2 * HOUR) is None


def test_a_counter_passes_the_present_unix_time():
    now = int(time.time())
    assert next_bound(*range(now - 5000, now + 5001, 10)) == now + 4000


def test_other_text_overlaps_by_rows():
    keys = [f"k{n:04}" for n in range(1500)]
    assert (next_bound(*keys), next_bound(*keys[:10]), next_bound(*keys, count=0)) == ("k0499", None, "k1499")


def test_a_cursor_of_the_first_release_may_have_passed_rows_and_is_not_trusted():
    assert Cursor(None, None, UTC, NOW).lower_bound({"source": "ab12", "type": "int", "value": "7"}) is None


@pytest.mark.parametrize(
    ("value", "settings", "message"),
    [
        ("05/03/2024 10:00", {}, "does not sort by time"),
        (b"x", {}, "not bytes"),
        ("k1", {"overlap": HOUR}, "use cursorOverlapCount"),
        (NOW, {"count": 5}, "use cursorOverlap in"),
    ],
)
def test_a_column_that_cannot_serve_fails_the_first_run(value, settings, message):
    with pytest.raises(LucilleError, match=message):
        Cursor(settings.get("overlap"), settings.get("count"), UTC, NOW).advance([value])
