"""A validated config."""

from dataclasses import dataclass
from pathlib import Path

from lucille.components.connector import Connector
from lucille.components.indexer import Indexer
from lucille.components.stage import Stage
from lucille.config.blocks import LogOptions, PublisherOptions, RunnerOptions, WorkerOptions
from lucille.config.secrets import Scrubber
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment


@dataclass(frozen=True)
class PipelineConfig:
    name: str
    stages: dict[str, Blueprint[Stage]]
    """The enabled stages by name, in order."""
    lanes: int
    """How many lanes it starts with."""
    may_add_lanes: bool = False
    """Whether the config leaves the number of lanes open, and any number gives the same result."""
    why_one_lane: str | None = None
    """Where the config leaves the number open: why it stays at one."""


@dataclass(frozen=True)
class ConnectorConfig:
    name: str
    blueprint: Blueprint[Connector]
    pipeline: PipelineConfig | None


@dataclass(frozen=True)
class RunConfig:
    """Everything that a run needs, known to be valid."""

    path: Path | None
    environment: Environment
    connectors: list[ConnectorConfig]
    pipelines: dict[str, PipelineConfig]
    indexer: Blueprint[Indexer]
    worker: WorkerOptions
    runner: RunnerOptions
    publisher: PublisherOptions
    log: LogOptions
    scrub: Scrubber
    notes: list[str]
    """What the user should know, though it is no error."""
    connector_names: list[str]
    """All that the config has, even if only some are to run."""
