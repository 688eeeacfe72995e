"""What stages and indexers declare about lanes, and when a pipeline may therefore have more than one."""

import pytest

from lucille import Indexer, Stage
from lucille.components.lane_component import declares_stateless
from lucille.config.loading import load_run_config


class Pure(Stage):
    stateless = True


class Seeded(Stage):
    seed: int | None = None

    @property
    def stateless(self):
        return self.seed is None


def test_a_stage_is_not_stateless_until_it_says_so():
    class Silent(Stage):
        pass

    class Counts(Stage):
        stateless = False

    assert (Silent().stateless, declares_stateless(Silent)) == (False, False)
    assert (Counts().stateless, declares_stateless(Counts)) == (False, True)
    assert (Pure().stateless, declares_stateless(Pure)) == (True, True)


def test_the_claim_may_depend_on_the_settings():
    assert Seeded().stateless is True
    assert Seeded(seed=1).stateless is False


@pytest.mark.parametrize("base", [Pure, Seeded])
def test_a_subclass_does_not_inherit_the_claim(base):
    class Silent(base):
        pass

    class Repeats(Silent):
        stateless = True

    assert (Silent().stateless, declares_stateless(Silent)) == (False, False)
    assert Repeats().stateless is True


def test_a_method_is_refused():
    with pytest.raises(TypeError, match="add @property"):

        class Forgot(Stage):
            def stateless(self):
                return False


class Model(Stage):
    stateless = True
    gains_from_lanes = False


class MyModel(Model):
    stateless = True


class Unsaid(Pure):
    pass


class MyIndexer(Indexer):
    pass


def pipeline_of(stages, threads=None, **blocks):
    pipeline = {"name": "main", "stages": stages, "threads": threads}
    return load_run_config({"connectors": [], "pipelines": [pipeline], "indexer": NOP, **blocks}).pipelines["main"]


NOP = {"type": "Nop"}
BY_FIELD = {"deleteByFieldField": "field", "deleteByFieldValue": "value"}


@pytest.mark.parametrize(
    ("stages", "indexer"),
    [
        ([], NOP),
        ([Pure(), Seeded()], NOP),
        ([Pure(concurrency=4, rate_limit="5/s")], NOP),
        ([{"class": Unsaid, "enabled": False}], NOP),
        ([], {"type": "SQLite", "idOverrideField": "key", **BY_FIELD}),
        ([], {"class": f"{__name__}.MyIndexer", "sendEnabled": False}),
    ],
)
def test_lanes_may_be_added_where_the_result_is_the_same(stages, indexer):
    pipeline = pipeline_of(stages, indexer=indexer)
    assert (pipeline.lanes, pipeline.may_add_lanes, pipeline.why_one_lane) == (1, True, None)


@pytest.mark.parametrize(
    ("stages", "indexer", "reason"),
    [
        ([Pure(), Unsaid()], NOP, "Unsaid does not say that it keeps nothing between documents (`stateless = True`)"),
        ([Seeded(seed=1, name="dice")], NOP, 'stage "dice" keeps something'),
        ([MyModel()], NOP, "uses all cores itself"),
        ([Pure(concurrency=4)], NOP, "4 more calls"),
        ([], {"class": f"{__name__}.MyIndexer"}, "MyIndexer does not say"),
        ([], NOP | {"idOverrideField": "key"}, "idOverrideField"),
        ([], NOP | BY_FIELD, "a deletion by field"),
    ],
)
def test_one_lane_is_kept_where_more_could_change_something(stages, indexer, reason):
    pipeline = pipeline_of(stages, indexer=indexer)
    assert (pipeline.lanes, pipeline.may_add_lanes) == (1, False)
    assert reason in pipeline.why_one_lane


@pytest.mark.parametrize("stage", [Pure(), Unsaid()])
@pytest.mark.parametrize(("own", "workers", "lanes"), [(None, 1, 1), (None, 3, 3), (2, None, 2), (1, 3, 1)])
def test_threads_has_the_last_word(stage, own, workers, lanes):
    pipeline = pipeline_of([stage], own, worker={"threads": workers})
    assert (pipeline.lanes, pipeline.may_add_lanes, pipeline.why_one_lane) == (lanes, False, None)
