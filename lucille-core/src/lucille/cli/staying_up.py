"""`lucille run --watch` and `--every`."""

import logging
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import click

from lucille.cli.config_argument import ConfigArgument
from lucille.cli.logs import set_up_logging
from lucille.cli.running import write_report
from lucille.cli.signals import StopSignals
from lucille.cli.summary import summarize
from lucille.components.settings import Settings
from lucille.config.run_config import RunConfig
from lucille.continuous.rounds import run_in_rounds
from lucille.errors import ConfigError
from lucille.plugins.hooks import HookCaller
from lucille.results import RunResult
from lucille.runtime.hosting.spawning import dismiss_spares
from lucille.runtime.session import RunOptions
from lucille.system import guard_programs

log = logging.getLogger("lucille")

_SHORTEST_SECONDS = 1


class _Interval(Settings):
    """Reads `--every` as a config's durations are read."""

    every: timedelta


def stay_up(
    config: RunConfig,
    options: RunOptions,
    conf: ConfigArgument,
    *,
    watch: bool,
    every: str | None,
    report: Path | None,
    verbose: int,
    quiet: bool,
) -> None:
    """Runs a config again and again, until a signal ends that.

    It prints the first run's summary, and logs a line for each later run that did anything.
    """
    interval = None if every is None else _seconds(every)
    set_up_logging(config, options.run_id, -1 if quiet else verbose)
    guard_programs()
    signals = StopSignals(silent=config.log.format == "json")
    options = replace(
        options, isolate=True, stop_requested=signals.stop_requested, own_files=[report] if report else []
    )
    HookCaller()("lucille_staying_up", config=config.environment.config)
    with closing(run_in_rounds(config, options, watch=watch, every=interval)) as results:
        for number, result in enumerate(results):
            if report is not None:
                write_report(report, result.to_dict())
            if number == 0:
                dismiss_spares()  # Later runs add no lanes.
                click.echo("\n".join(summarize(result, config, conf)))
                log.info("Watching for changes" if watch else f"Running again every {every}")
            else:
                _log_outcome(result)


def _seconds(text: str) -> float:
    try:
        seconds = _Interval.from_config({"every": text}).every.total_seconds()
    except ConfigError:
        seconds = 0
    if seconds < _SHORTEST_SECONDS:
        raise click.BadParameter("give a second or more, with its unit, such as 30s, 10m or 6h", param_hint="--every")
    return seconds


def _log_outcome(result: RunResult) -> None:
    for each in result.connectors:
        if each.published or each.deleted:
            counts = f"{each.succeeded:,} succeeded, {each.failed:,} failed, {each.deleted:,} deleted"
            log.info("%s: %s in %.1f s", each.name, counts, each.seconds)
        for warning in each.warnings:
            log.warning("%s: %s", each.name, warning)
    for problem in result.problems:
        log.warning(problem)
