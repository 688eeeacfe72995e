"""Turns config values into a RunConfig, or finds every problem that they have. It opens no source or index."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from lucille.components.coercion import coerce, plain
from lucille.components.component import Component
from lucille.components.connector import Connector
from lucille.components.indexer import Delete, Indexer
from lucille.components.indexing_options import IndexingOptions
from lucille.components.problems import did_you_mean
from lucille.components.settings import Settings
from lucille.components.stage import Stage
from lucille.config.blocks import LogOptions, PublisherOptions, RunnerOptions, Threads, WorkerOptions, ZooKeeperOptions
from lucille.config.default_lanes import why_one_lane
from lucille.config.hocon import Source
from lucille.config.indexer_choice import choose_indexer
from lucille.config.run_config import ConnectorConfig, PipelineConfig, RunConfig
from lucille.config.secrets import Scrubber, declared_secrets, find_secrets, find_urls
from lucille.errors import ConfigError, KeyPath, Origin, Problem
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment
from lucille.plugins.hooks import HookCaller

S = TypeVar("S", bound=Settings)
C = TypeVar("C", bound=Component)


class _PipelineBlock(Settings):
    name: str
    stages: list[object]
    threads: Threads | None = None


def validate(source: Source, path: Path | None = None, *, needs_connectors: bool = True) -> RunConfig:
    """The validated config. Raises ConfigError with all problems at once, each with its file and line."""
    return _Validation(source, path).run(needs_connectors)


def scrubber_for(source: Source, path: Path | None) -> Scrubber:
    """The Scrubber for a config that may not be valid. It knows the secrets of disabled stages too."""
    validation = _Validation(source, path, with_disabled=True)
    try:
        return validation.run(needs_connectors=False).scrub
    except ConfigError:
        return validation.scrubber()


class _Validation:
    def __init__(self, source: Source, path: Path | None, *, with_disabled: bool = False) -> None:
        self.with_disabled = with_disabled
        self.source = source
        self.values = source.values
        self.path = path
        self.environment = Environment(config=plain(source.values), config_folder=path.parent if path else None)
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        self.built_indexer: Indexer | None = None
        self.secrets = set(find_secrets(self.environment.config))

    def run(self, needs_connectors: bool) -> RunConfig:
        worker = self.block("worker", WorkerOptions)
        runner = self.block("runner", RunnerOptions)
        self.environment.cache = runner.cache
        publisher = self.block("publisher", PublisherOptions)
        log = self.block("log", LogOptions)
        if self.values.get("zookeeper") is not None:
            with self.within(("zookeeper",), "zookeeper"):
                ZooKeeperOptions.from_config(_as_block(self.values["zookeeper"]))
            self.notes.append("The zookeeper block is not used: documents that kill a lane are found without it.")
        indexer = self.indexer()
        pipelines = self.pipelines(worker)
        connectors = self.connectors(pipelines, indexer, needs_connectors)
        for error in filter(None, HookCaller()("lucille_check_config", config=self.environment.config)):
            with self.within(()):
                raise error
        scrub = self.scrubber()
        if self.problems or indexer is None:
            self.problems.sort(key=lambda each: (each.origin.file, each.origin.line or 0) if each.origin else ("", 0))
            raise ConfigError(replace(problem, message=scrub(problem.message)) for problem in self.problems)
        return RunConfig(
            self.path,
            self.environment,
            connectors,
            pipelines,
            indexer,
            worker,
            runner,
            publisher,
            log,
            scrub,
            self.notes,
            [connector.name for connector in connectors],
        )

    def scrubber(self) -> Scrubber:
        return Scrubber(self.secrets, find_urls(self.environment.config))

    @contextmanager
    def within(self, path: KeyPath, subject: str = "") -> Iterator[None]:
        """Collects the problems of the block at `path`, and finds their lines."""
        try:
            yield
        except ConfigError as error:
            for problem in error.problems:
                origin = self.source.origin(path + problem.path) or (Origin(self.path.name) if self.path else None)
                self.problems.append(replace(problem, origin=problem.origin or origin, subject=subject))

    def block(self, key: str, kind: type[S]) -> S:
        with self.within((key,), key):
            return kind.from_config(_as_block(self.values.get(key)))
        return kind()

    def entries(self, key: str, required: bool) -> list[Any]:
        with self.within(()):
            entries = coerce(self.values.get(key), list[_PipelineBlock])
            if entries is None and required:
                near = did_you_mean(key, self.values).replace("Did you mean", "Is it misspelt as")
                raise ConfigError(f"is required.{near}", at=key)
            if not isinstance(entries, list | None):
                raise ConfigError("must be a list, such as [{ ... }]", at=key)
            return entries or []
        return []

    def build(self, blueprint: Blueprint[C]) -> C:
        self.secrets.update(declared_secrets(blueprint.cls, blueprint.block))
        component = blueprint.build(self.environment)
        self.secrets.update(find_secrets(component))
        return component

    def indexer(self) -> Blueprint[Indexer] | None:
        known = len(self.problems)
        self.environment.indexing = options = self.block("indexer", IndexingOptions)
        if len(self.problems) > known:
            # The indexer's own block can still be checked, if it is clear which indexer is meant.
            given = self.values["indexer"] if isinstance(self.values["indexer"], Mapping) else {}
            choice = {key: given[key] for key in ("type", "class") if isinstance(given.get(key), str)}
            if not choice:
                return None
            options = IndexingOptions.from_config(choice)
        with self.within(()):
            blueprint = choose_indexer(self.values, options, self.environment, self.notes)
            key = blueprint.cls.config_key or "indexer"
            with self.within((key if key in self.values else "indexer",), key):
                indexer = self.built_indexer = self.build(blueprint)
                if options.deletion_marker_field is not None and Delete not in indexer.supports:
                    raise ConfigError(f"{type(indexer).__name__} cannot delete, so remove indexer.deletionMarkerField")
                return blueprint
        return None

    def pipelines(self, worker: WorkerOptions) -> dict[str, PipelineConfig]:
        pipelines: dict[str, PipelineConfig] = {}
        for position, entry in enumerate(self.entries("pipelines", required=False)):
            path, name = ("pipelines", position), _name_of(entry)
            given = entry if isinstance(entry, Mapping) else {}
            threads = None
            with self.within(path, f'pipeline "{name}"' if name else f"pipeline {position + 1}"):
                threads = _PipelineBlock.from_config(self.pipeline_settings(name, _as_block(entry))).threads
                if name in pipelines:
                    raise ConfigError("is already that of another pipeline", at="name")
            stages = coerce(given.get("stages"), list[_PipelineBlock])
            stages, built = self.stages((*path, "stages"), stages if isinstance(stages, list) else [])
            pipelines[name] = PipelineConfig(name, stages, worker.lanes(threads))
            if not (threads or worker.threads) and self.built_indexer is not None:
                reason = why_one_lane(built, self.built_indexer, self.environment.indexing)
                pipelines[name] = replace(pipelines[name], may_add_lanes=reason is None, why_one_lane=reason)
        return pipelines

    def pipeline_settings(self, name: str, block: Mapping[str, Any]) -> dict[str, Any]:
        """The keys of a pipeline to validate: its settings, and what looks like a misspelt one. Java allows others."""
        known = list(_PipelineBlock.setting_fields())
        settings = {}
        for key, value in block.items():
            if key in known or did_you_mean(key, known):
                settings[key] = value
            else:
                self.notes.append(f'"{key}" in pipeline "{name}" has no effect. A pipeline has: {", ".join(known)}.')
        return settings

    def stages(self, path: KeyPath, entries: list[Any]) -> tuple[dict[str, Blueprint[Stage]], dict[str, Stage]]:
        """The stages by name: how to make each, and the instance that was checked."""
        stages: dict[str, Blueprint[Stage]] = {}
        built: dict[str, Stage] = {}
        names: list[str] = []
        for position, entry in enumerate(entries):
            if _is_disabled(entry) and not self.with_disabled:
                continue
            name = _name_of(entry) or f"stage_{len(names) + 1}"
            where = ((*path, position), _subject("stage", name, entry))
            with self.within(*where):
                if name in names:
                    raise ConfigError("is already that of another stage", at="name")
                if name == "connector":  # Its dead letters would pass for unreadable records, and not be replayed.
                    raise ConfigError("is taken: in a failure it stands for the connector", at="name")
            with self.within(*where):
                stages[name] = Blueprint.parse(Stage, entry, self.environment)
                built[name] = self.build(stages[name])
            names.append(name)
        return stages, built

    def connectors(
        self, pipelines: Mapping[str, PipelineConfig], indexer: Blueprint[Indexer] | None, required: bool
    ) -> list[ConnectorConfig]:
        connectors: list[ConnectorConfig] = []
        names: list[str] = []
        for position, entry in enumerate(self.entries("connectors", required)):
            name = _name_of(entry) or f"connector_{position + 1}"
            wanted = _name_of(entry, "pipeline")
            where = (("connectors", position), _subject("connector", name, entry))
            with self.within(*where):
                if name in names:
                    raise ConfigError("is already that of another connector", at="name")
            with self.within(*where):
                if wanted and wanted not in pipelines:
                    advice = did_you_mean(wanted, pipelines) or ' Add it to "pipelines".'
                    raise ConfigError(f'no pipeline is called "{wanted}".{advice}', at="pipeline")
            with self.within(*where):
                blueprint = Blueprint.parse(Connector, entry, self.environment)
                if blueprint.instance is None:
                    blueprint = replace(blueprint, block={**blueprint.block, "name": name})
                if self.build(blueprint).sync is not None:
                    self.check_sync(bool(wanted), indexer)
                connectors.append(ConnectorConfig(name, blueprint, pipelines.get(wanted)))
            names.append(name)
        return connectors

    def check_sync(self, has_pipeline: bool, indexer: Blueprint[Indexer] | None) -> None:
        if not has_pipeline:
            raise ConfigError('needs a "pipeline" setting beside it', at="sync")
        if indexer is not None and Delete not in indexer.cls.supports:
            raise ConfigError(f"needs an indexer that can delete, which {indexer.cls.__name__} cannot", at="sync")
        if self.environment.indexing.delete_by_field_field is not None:
            raise ConfigError(
                "cannot tell what a deletion by field removes. Remove indexer.deleteByFieldField: "
                "sync itself deletes the outputs that a document no longer has",
                at="sync",
            )


def _as_block(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping | None):
        raise ConfigError("must be a block, such as { key: value }")
    return value or {}


def _given(entry: Any, key: str) -> Any:
    """A setting of a block that is not validated yet, or of a component."""
    return entry.get(key) if isinstance(entry, Mapping) else getattr(entry, key, None)


def _name_of(entry: Any, key: str = "name") -> str:
    name = coerce(_given(entry, key), str)
    return name if isinstance(name, str) else ""


def _is_disabled(entry: Any) -> bool:
    try:
        return coerce(_given(entry, "enabled"), bool) is False
    except ValueError:
        return False


def _subject(kind: str, name: str, entry: Any) -> str:
    class_name = _name_of(entry, "class").rpartition(".")[2]
    return f'{kind} "{name}"' + (f" ({class_name})" if class_name and not _name_of(entry) else "")
