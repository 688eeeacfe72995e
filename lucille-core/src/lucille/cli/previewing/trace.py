"""Takes one document at a time through the stages, and notes what each did."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from lucille.components.conditions import Condition
from lucille.components.stage import Stage
from lucille.document import Document
from lucille.errors import StageError
from lucille.field_values import are_same
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment
from lucille.results import StageResult
from lucille.runtime.lanes.pipeline import Stages
from lucille.runtime.lanes.progress import ProgressBoard
from lucille.runtime.lanes.stage_plan import StagePlan, slots_per_lane
from lucille.runtime.lanes.stage_runner import BatchInHand
from lucille.runtime.protocol.batch import Fault, Receipt
from lucille.runtime.protocol.messages import Portion

FOLLOWED_CHILDREN = 2
_PARENT = 0


@dataclass
class Step:
    """What one stage did to one document."""

    name: str
    stage: Stage
    before: dict[str, Any]
    after: dict[str, Any]
    applied: bool
    unmet: list[Condition]
    """The conditions that kept the stage from applying."""
    error: str | None = None
    children: int = 0
    followed: list["Trace"] = field(default_factory=list)
    """The first of the children, on their way through the later stages."""
    rejected: list[Fault] = field(default_factory=list)

    @property
    def changed_fields(self) -> list[str]:
        return [name for name in {**self.before, **self.after} if not self._is_same(name)]

    @property
    def had_effect(self) -> bool:
        return bool(self.error or self.children or self.changed_fields)

    def _is_same(self, name: str) -> bool:
        return name in self.before and name in self.after and are_same(self.before[name], self.after[name])


@dataclass
class Trace:
    """One document's way through the stages."""

    first: Document
    """The document as it came."""
    last: Document
    steps: list[Step] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(step.error is not None for step in self.steps)

    def all_steps(self) -> Iterator[Step]:
        """The document's own steps, and those of the children that were followed."""
        for step in self.steps:
            yield step
            for child in step.followed:
                yield from child.all_steps()


class StartedStage:
    """A stage behind the runner that a lane uses, so that it behaves as in a run."""

    def __init__(self, stages: Stages, index: int) -> None:
        self._stages = stages
        self._index = index
        self._runner = stages.runners[index]
        self._name, self._stage = self._runner.name, self._runner.stage
        self._tests = [(condition, condition.compile(self._stage.context)) for condition in self._stage.conditions]

    def apply(self, doc: Document) -> tuple[Step, list[Document]]:
        """Takes a document through the stage, which changes it. Returns the step, and the first of the children."""
        before = doc.to_dict()
        receipt = Receipt(0, stages=[StageResult(runner.name) for runner in self._stages.runners])
        metrics = receipt.stages[self._index]
        children: list[Document] = []
        inputs = itertools.chain[Portion | Receipt | None](
            [Portion(0, [_PARENT], [doc]), receipt], itertools.repeat(None)
        )
        for output in self._runner.run(inputs, {0: BatchInHand(receipt, size=1)}):
            if output is None:
                self._stages.wait()
            elif isinstance(output, Portion):
                children += [each for each in output.docs if each is not doc]
                del children[FOLLOWED_CHILDREN:]
            else:
                break
        applied = metrics.documents > 0
        unmet = [] if applied else [condition for condition, holds in self._tests if not holds(before)]
        step = Step(self._name, self._stage, before, doc.to_dict(), applied, unmet, children=metrics.children)
        step.error = next((fault.reason for fault in receipt.faults if not fault.is_child), None)
        step.rejected = [fault for fault in receipt.faults if fault.is_child]
        return step, children


@contextmanager
def started(
    blueprints: Mapping[str, Blueprint[Stage]], environment: Environment, inherited_fields: tuple[str, ...]
) -> Iterator[list[StartedStage]]:
    """Starts the stages, and stops them when the block ends. Raises StageError if one cannot do either."""
    plans = StagePlan.for_pipeline("preview", dict(blueprints), environment, inherited_fields)
    stages = Stages(plans, environment, 1, ProgressBoard(range(1, 2), slots_per_lane(plans)).slots[1])
    try:
        stages.start()
        yield [StartedStage(stages, plan.index) for plan in plans]
    finally:
        problems = stages.stop()
    if problems:
        raise StageError("\n".join(problems))


def follow(doc: Document, stages: Sequence[StartedStage]) -> Trace:
    trace = Trace(doc.copy(), doc)
    for position, stage in enumerate(stages, 1):
        if doc.dropped or doc.skipped or trace.failed:
            break
        step, children = stage.apply(doc)
        step.followed = [follow(child, stages[position:]) for child in children]
        trace.steps.append(step)
    return trace
