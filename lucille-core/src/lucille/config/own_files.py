"""The files that a run writes, which it must not also read."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from lucille.components.connector import Connector
from lucille.components.stage import Stage
from lucille.config.run_config import RunConfig
from lucille.errors import LucilleError

_SIDE_FILE_ENDINGS = ("-wal", "-shm", "-journal", ".lock", ".partial")


def with_side_files(paths: Iterable[Path]) -> tuple[Path, ...]:
    """The resolved paths, and beside each the files that writing it may make, such as `lucille.db-wal`."""
    return tuple(Path(f"{path.resolve()}{ending}") for path in paths for ending in ("", *_SIDE_FILE_ENDINGS))


def output_files(config: RunConfig, run_id: str) -> list[Path]:
    """The files of the indexer and of the stages. It builds them, and starts none."""
    files: list[Path] = []
    for pipeline in config.pipelines.values():
        environment = replace(config.environment, run_id=run_id, lanes=pipeline.lanes)
        for stage in pipeline.stages.values():
            if stage.cls.local_files is not Stage.local_files:
                files += stage.build(environment).local_files()
    if config.environment.indexing.send_enabled:
        files += config.indexer.build(config.environment).local_files()
    return files


def refuse_to_overwrite(connector: Connector, outputs: Sequence[Path]) -> None:
    """Refuses a source that is itself an output, and so would be lost. A folder may hold an output."""
    for source in connector.local_sources():
        if source.is_file() and any(output.exists() and source.samefile(output) for output in outputs):
            raise LucilleError(f"{source} is both a source and an output of this run. Write to another file")
