"""Batch sizes and the bottleneck, from given times."""

from collections import deque
from types import SimpleNamespace

import pytest

from lucille import ConnectorResult, StageResult
from lucille.runtime.scheduling.batch_sizing import BatchSizer, CallBatchSizer
from lucille.runtime.scheduling.bottleneck import describe_bottleneck


def sizes(sizer, seconds_for):
    """The sizes of 40 batches, of which four are always made before their turn comes."""
    queued, done = deque([sizer.size] * 4), []
    for _ in range(40):
        done.append(queued.popleft())
        sizer.note(done[-1], seconds_for(done[-1]))
        queued.append(sizer.size)
    return done


@pytest.mark.parametrize("seconds", [0.5, 6, 45])
def test_batches_do_not_shrink_when_a_call_takes_as_long_for_one_as_for_many(seconds):
    done = sizes(CallBatchSizer(600), lambda size: seconds)
    assert done == sorted(done)
    assert done[-1] > 16


def test_a_very_slow_call_of_fixed_cost_gets_its_size_back():
    done = sizes(CallBatchSizer(600), lambda size: 100)
    assert (min(done), done[-1] >= 16) == (8, True)


@pytest.mark.parametrize(("each", "size"), [(0.001, 1000), (0.1, 40), (2, 2), (30, 1)])
def test_batches_shrink_where_each_document_costs_time(each, size):
    done = sizes(CallBatchSizer(600), lambda size: each * size)
    assert done[-1] == pytest.approx(size, abs=1)
    assert max(done) * each < 600


def test_without_batch_calls_a_batch_takes_a_tenth_of_a_second():
    assert sizes(BatchSizer(), lambda size: size / 500)[-1] == 50


@pytest.mark.parametrize(
    ("waited", "in_pipeline", "in_indexer", "named"),
    [(1, 0, 0, "the connector"), (9, 19, 1, 'most of all "slow"'), (9, 1, 19, "the indexer"), (9, 5, 1, None)],
)
def test_a_bottleneck_is_a_part_that_was_seen_to_be_busy(waited, in_pipeline, in_indexer, named):
    spec = SimpleNamespace(
        lanes=2, may_grow_to=None, writes_in_runner=False, stages={"slow": SimpleNamespace(block={})}
    )
    result = ConnectorResult(
        "c", published=5, stages=[StageResult("quick"), StageResult("slow", seconds=in_pipeline + 1)]
    )
    found = describe_bottleneck(spec, result, 10, waited, in_pipeline, in_indexer)
    assert found is None if named is None else named in found
