"""What the commands that run documents have in common: log, signals, progress, summary, report and exit code."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

import click

from lucille.cli.config_argument import ConfigArgument
from lucille.cli.logs import set_up_logging
from lucille.cli.signals import StopSignals
from lucille.cli.summary import summarize
from lucille.config.run_config import RunConfig
from lucille.results import RunResult
from lucille.runtime.session import RunOptions
from lucille.system import guard_programs


def _check_report_path(ctx: click.Context, param: click.Parameter, path: Path | None) -> Path | None:
    if path is not None and not path.exists() and not os.access(path.parent, os.W_OK):
        raise click.BadParameter(f"cannot write in the folder {path.parent}")
    return path


def takes_output_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the options that `carry_out` takes."""
    report_type = click.Path(dir_okay=False, writable=True, path_type=Path)
    for option in (
        click.option("-q", "--quiet", is_flag=True, help="Logs warnings only, and shows no progress."),
        click.option("-v", "--verbose", count=True, help="Logs details. Twice, each step of each document."),
        click.option("--report", type=report_type, callback=_check_report_path, help="Writes the result as JSON."),
    ):
        command = option(command)
    return command


def write_report(path: Path, report: dict[str, Any]) -> None:
    try:
        path.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        raise click.FileError(str(path), error.strerror) from error


def carry_out(
    run: Callable[[RunConfig, RunOptions], RunResult],
    config: RunConfig,
    options: RunOptions,
    conf: ConfigArgument,
    *,
    report: Path | None,
    verbose: int,
    quiet: bool,
) -> NoReturn:
    set_up_logging(config, options.run_id, -1 if quiet else verbose)
    options = replace(options, own_files=[report] if report else [])
    result, exit_code = run_with_progress(run, config, options, quiet=quiet)
    try:
        if report is not None:
            write_report(report, result.to_dict())
    finally:
        click.echo("\n".join(summarize(result, config, conf)))
    sys.exit(exit_code)


def run_with_progress(
    run: Callable[[RunConfig, RunOptions], RunResult], config: RunConfig, options: RunOptions, *, quiet: bool
) -> tuple[RunResult, int]:
    """Runs with lanes in processes, until the end or a signal. Returns the result and the exit code."""
    guard_programs()
    signals = StopSignals(silent=config.log.format == "json")
    with ExitStack() as stack:
        observers = []
        if sys.stderr.isatty() and not quiet and config.log.format == "text":
            from lucille.cli.progress import ProgressBar  # rich takes as long to import as a small run takes.

            observers.append(stack.enter_context(ProgressBar()))
        result = run(config, replace(options, isolate=True, observers=observers, stop_requested=signals.stop_requested))
    return result, signals.exit_code if signals.exit_code and result.error is not None else result.exit_code
