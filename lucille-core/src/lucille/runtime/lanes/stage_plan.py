"""What the runner and a lane must agree on about each stage, before the lane has built it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lucille.components.stage import Stage, is_async
from lucille.plugins.context import Blueprint, release
from lucille.plugins.environment import Environment
from lucille.runtime.lanes.rate_limiter import turns_file


@dataclass(frozen=True)
class StagePlan:
    """How one stage of a pipeline is called."""

    name: str
    index: int
    """Its place in the pipeline, from 0."""
    blueprint: Blueprint[Stage]
    overlapping_calls: int
    """How many of its calls a lane keeps in flight. With 0, the lane's own thread calls it."""
    turns_file: Path | None
    """The file through which the lanes keep its `rateLimit`, if it has one."""
    inherited_fields: tuple[str, ...]
    """The fields that its children take from their parent."""

    @classmethod
    def for_pipeline(
        cls,
        pipeline: str,
        stages: dict[str, Blueprint[Stage]],
        environment: Environment,
        inherited_fields: tuple[str, ...],
    ) -> list[Self]:
        plans = []
        for index, (name, blueprint) in enumerate(stages.items()):
            stage = blueprint.build(environment, name=name)
            release(stage)
            calls = stage.concurrency if stage.concurrency > 1 or is_async(blueprint.cls) else 0
            turns = turns_file(environment.run_id, pipeline, name) if stage.rate_limit else None
            plans.append(cls(name, index, blueprint, calls, turns, inherited_fields))
        return plans


def slots_per_lane(plans: list[StagePlan]) -> int:
    """How many calls a lane can be in at once."""
    return 1 + sum(plan.overlapping_calls for plan in plans)
