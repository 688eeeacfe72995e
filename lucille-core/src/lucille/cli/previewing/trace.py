"""Takes one document at a time through the stages, and notes what each did."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

from lucille.components.conditions import Condition
from lucille.components.stage import Stage
from lucille.document import Document
from lucille.errors import StageError, describe_error
from lucille.field_values import are_same
from lucille.plugins.context import Blueprint, release
from lucille.plugins.environment import Environment
from lucille.results import StageResult
from lucille.runtime.lanes.progress_slot import MARKER_BYTES, marker_in
from lucille.runtime.lanes.stage_runner import StageRunner
from lucille.runtime.protocol.batch import Fault, Receipt
from lucille.runtime.protocol.messages import Chunk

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
    first: Document
    """The document as it came."""
    last: Document
    steps: list[Step] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(step.error is not None for step in self.steps)

    def all_steps(self) -> Iterator[Step]:
        """Its own, and those of the children that were followed."""
        for step in self.steps:
            yield step
            for child in step.followed:
                yield from child.all_steps()


class StartedStage:
    """A stage behind the runner that a lane uses, so that it behaves as in a run."""

    def __init__(self, name: str, stage: Stage) -> None:
        self._name = name
        self._stage = stage
        self._runner = StageRunner(name, 0, stage, marker_in(bytearray(MARKER_BYTES)))
        self._tests = [(condition, condition.compile(stage.context)) for condition in stage.conditions]

    def apply(self, doc: Document) -> tuple[Step, list[Document]]:
        """Changes the document. Returns the step, and the first of the children."""
        before, receipt, metrics = doc.to_dict(), Receipt(0), StageResult(self._name)
        children: list[Document] = []
        for chunk in self._runner.run([Chunk(0, [_PARENT], [doc])], receipt, metrics):
            children = [*children, *(each for each in chunk.docs if each is not doc)][:FOLLOWED_CHILDREN]
        applied = metrics.documents > 0
        unmet = [] if applied else [condition for condition, holds in self._tests if not holds(before)]
        step = Step(self._name, self._stage, before, doc.to_dict(), applied, unmet, children=metrics.children)
        step.error = next((fault.reason for fault in receipt.faults if not fault.is_child), None)
        step.rejected = [fault for fault in receipt.faults if fault.is_child]
        return step, children


@contextmanager
def started(blueprints: Mapping[str, Blueprint[Stage]], environment: Environment) -> Iterator[list[StartedStage]]:
    with ExitStack() as after:
        stages = []
        for name, blueprint in blueprints.items():
            with _blaming(name, "start"):
                stage = blueprint.build(environment, name=name)
                after.callback(release, stage)
                stage.start()
                after.callback(_blaming(name, "stop")(stage.stop))
                stages.append(StartedStage(name, stage))
        yield stages


@contextmanager
def _blaming(name: str, action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise StageError(f'stage "{name}" cannot {action}: {describe_error(error)}') from error


def follow(doc: Document, stages: Sequence[StartedStage]) -> Trace:
    trace = Trace(doc.copy(), doc)
    for position, stage in enumerate(stages, 1):
        if doc.dropped or doc.skipped or trace.failed:
            break
        step, children = stage.apply(doc)
        step.followed = [follow(child, stages[position:]) for child in children]
        trace.steps.append(step)
    return trace
