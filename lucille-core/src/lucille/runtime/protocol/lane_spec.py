"""The description of one connector's lanes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from lucille.components.indexer import Indexer
from lucille.components.stage import Stage
from lucille.config.blocks import WorkerOptions
from lucille.document import Document
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment


@dataclass(frozen=True, kw_only=True)
class LaneSpec:
    """All that a lane needs to know. It is pickled for lanes in other processes."""

    pipeline: str
    stages: dict[str, Blueprint[Stage]]
    indexer: Blueprint[Indexer] | None
    """None bypasses the indexer: every document counts as indexed."""
    environment: Environment
    worker: WorkerOptions
    lanes: int
    """How many there are so far."""
    processes: int
    may_grow_to: int | None = None
    """The most lanes, if more may be added to the first, each in a process of its own."""
    run_id: str | None
    """What documents are stamped with. None leaves them the `run_id` that they came with."""
    scrub: Callable[[str], str] = str
    """Masks the config's secrets in a text, for a transport that sends reasons on."""
    trace: Literal["ids", "documents"] | Callable[[Document], Any] | None = None
    """Makes receipts list each output. A function is called in the lane, and its result stands for the document."""
    claims: Literal["all", "children"] | None = None
    """Which writes lanes announce. They make these only once the runner has recorded them."""
    inherited_fields: tuple[str, ...] = ()
    """Fields that every child takes from its parent in place of its own, such as who may read it."""
    index: str | None = None
    """An index to write to in place of the indexer's own."""

    @property
    def writes_in_runner(self) -> bool:
        """Whether the lanes share the runner's indexer. One that the caller constructed is the only one there is."""
        return self.indexer is not None and (self.indexer.cls.single_writer or self.indexer.instance is not None)
