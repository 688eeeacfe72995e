"""`lucille worker`, `indexer`, `worker-indexer` and `prune-events`."""

import sys
from datetime import timedelta
from pathlib import Path

import click

from lucille.provisional import ConfigArgument, RunConfig, did_you_mean, load_run_config, set_up_logging, takes_config

_JAVAS_HEARTBEAT = Path("log/heartbeat.log")
_ENDING = """

    It runs until SIGTERM or SIGINT, finishes and commits what it has read, and exits with 0.
    After an error it exits with 1, and what it has not finished is delivered again.
    """


def _service_command(role: str, summary: str) -> click.Command:
    @click.command(role, help=summary + _ENDING)
    @takes_config
    @click.argument("pipeline", required=False)
    @click.option("--heartbeat", type=click.Path(dir_okay=False, path_type=Path), help="A file to touch while healthy.")
    @click.option("-v", "--verbose", count=True, help="Logs details. Twice, each step of each document.")
    def command(conf: ConfigArgument, pipeline: str | None, heartbeat: Path | None, verbose: int) -> None:
        from lucille_kafka.service import Role
        from lucille_kafka.serving import serve

        config = load_run_config(conf.path, conf.overrides, needs_connectors=False)
        set_up_logging(config, verbosity=verbose)
        if role == "indexer":
            pipeline = pipeline or config.environment.indexing.pipeline
        heartbeat = heartbeat or (_JAVAS_HEARTBEAT if config.worker.enable_heartbeat else None)
        sys.exit(serve(Role(role), config, _choose_pipeline(config, pipeline or config.worker.pipeline), heartbeat))

    return command


def _choose_pipeline(config: RunConfig, name: str | None) -> str:
    known = f" The config has: {', '.join(config.pipelines) or 'none'}."
    if name is None:
        if len(config.pipelines) != 1:
            raise click.UsageError(f"Name the pipeline to serve, after CONF.{known}")
        return next(iter(config.pipelines))
    if name not in config.pipelines:
        raise click.UsageError(f'No pipeline is called "{name}".{did_you_mean(name, config.pipelines) or known}')
    return name


@click.command("prune-events")
@takes_config
@click.option("--days", type=click.FloatRange(0, 36_500), default=7, show_default=True, help="How long to keep one.")
def prune_events(conf: ConfigArgument, days: float) -> None:
    """Deletes the event topics that past runs left on Kafka.

    Those of the config's pipelines go, if their last event is old enough.
    """
    from lucille_kafka.pruning import prune

    config = load_run_config(conf.path, conf.overrides, needs_connectors=False)
    for topic in prune(config, timedelta(days=days)):
        click.echo(f"Deleted {topic}")


COMMANDS = [
    _service_command("worker", "Takes documents from Kafka through a pipeline, for an indexer."),
    _service_command("indexer", "Writes the documents that workers have processed to the index."),
    _service_command("worker-indexer", "Takes documents from Kafka through a pipeline, and into the index."),
    prune_events,
]
