from dataclasses import replace

import pytest

from lucille.runtime.scheduling.growth_policy import Load, WarmUp, lanes_to_add, seconds_to_repay

MB = 2**20
LOAD = Load(lanes=1, cores_a_lane=1, indexer_share=0, bytes_a_lane=100 * MB, free_bytes=100_000 * MB)


def steps(cores=16, most_lanes=16, **changes):
    """The number of lanes after each step, where each new lane takes as much memory as the first."""
    load, seen = replace(LOAD, **changes), []
    while count := lanes_to_add(load, most_lanes, cores):
        load = replace(load, lanes=load.lanes + count, free_bytes=load.free_bytes - count * load.bytes_a_lane)
        seen.append(load.lanes)
    return seen


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [2, 4, 8, 16]),
        ({"most_lanes": 5}, [2, 4, 5]),
        ({"cores": 2, "cores_a_lane": 1.3}, [2]),
        ({"cores": 3, "cores_a_lane": 0.01}, [2, 3]),
        ({"cores_a_lane": 3.8}, [2, 4]),
        ({"cores_a_lane": 12}, []),
        ({"indexer_share": 0.95}, [2, 4]),
        ({"free_bytes": 299 * MB}, []),
        ({"free_bytes": 300 * MB}, [2]),
        ({"free_bytes": 900 * MB}, [2, 4, 5]),
        ({"free_bytes": -MB}, []),
        ({"bytes_a_lane": 0}, []),
    ],
    ids=str,
)
def test_lanes_double_until_a_limit(given, expected):
    assert steps(**given) == expected


@pytest.mark.parametrize(("start", "wait"), [(0.01, 0.2), (0.5, 0.5), (10, 20)])
def test_a_slow_start_must_be_repaid_twice(start, wait):
    assert seconds_to_repay(start) == wait


@pytest.mark.parametrize(
    ("first", "second", "seconds"), [((1, 10.5), (4, 2), 10), ((16, 8), (8, 4), 0), ((1, 1), (1, 5), 0)]
)
def test_the_warm_up_is_what_the_first_batch_took_beyond_the_pace_of_the_second(first, second, seconds):
    warm_up = WarmUp()
    warm_up.note(*first)
    assert not warm_up.is_over
    warm_up.note(*second)
    warm_up.note(1, 0)
    assert (warm_up.is_over, warm_up.seconds) == (True, seconds)
