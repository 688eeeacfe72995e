"""`lucille preview`."""

import shutil
import sys
import uuid
from collections.abc import Iterator
from dataclasses import replace

import click

from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.logs import set_up_logging
from lucille.cli.previewing.doubts import doubts
from lucille.cli.previewing.report import Report
from lucille.cli.previewing.sample import Sample
from lucille.cli.previewing.trace import Step, follow, started
from lucille.cli.previewing.values import ValueWriter
from lucille.cli.run import only_connectors
from lucille.cli.signals import StopSignals
from lucille.cli.terminal import plural, printable
from lucille.components.records import Rejected
from lucille.config.loading import load_run_config
from lucille.config.run_config import ConnectorConfig, PipelineConfig
from lucille.document import RUN_ID
from lucille.errors import LucilleError, StageError
from lucille.plugins.environment import Environment

_MARGIN = 45
"""The columns that an indent, a field's name and a note on a value's length take."""


@click.command()
@takes_config
@click.option("-n", "--limit", type=click.IntRange(min=1), default=3, show_default=True, help="Documents a connector.")
@click.option("--id", "ids", multiple=True, metavar="ID", help="Reads on to this document. May be repeated.")
@click.option("--connector", "names", multiple=True, metavar="NAME", help="Shows only this connector. May be repeated.")
@click.option("--whole", is_flag=True, help="Shows long values whole.")
def preview(conf: ConfigArgument, limit: int, ids: tuple[str, ...], names: tuple[str, ...], whole: bool) -> None:
    """Shows what each stage does to the first documents.

    It writes nothing: no index, no state, no moved file. A field is marked + where a stage added it, ~ where it changed
    it, and - where it removed it.
    """
    config = only_connectors(names, load_run_config(conf.path, conf.overrides))
    environment = replace(config.environment, run_id=str(uuid.uuid4()))
    set_up_logging(config, environment.run_id, verbosity=-1)
    width = max(shutil.get_terminal_size((120, 0)).columns - _MARGIN, 50)
    report = Report(ValueWriter(config.scrub, None if whole else width))
    signals, errors, unseen = StopSignals(), [], dict.fromkeys(ids)
    for connector in config.connectors:
        if connector.pipeline is None:
            click.echo(f"{click.style(connector.name, bold=True)} has no pipeline, and is not run.\n")
        elif signals.exit_code is None and (unseen or not ids):
            click.echo("\n".join(_introduction(connector, connector.pipeline)))
            sample = Sample(limit, unseen, signals.stop_requested)
            source = connector.blueprint.read_only().build(environment)
            inherited = tuple(source.inherited_fields())
            sample.take_from(source)
            unseen = {each: None for each in unseen if all(each != record.id for record in sample.records)}
            if sample.error is not None:
                errors.append(f'connector "{connector.name}": {sample.error}')
            try:
                for line in _lines(sample, connector.pipeline, environment, inherited, report):
                    click.echo(line)
            except StageError as error:
                errors.append(str(error))
    if signals.exit_code is not None:
        sys.exit(signals.exit_code)
    if errors := errors or [f'no document has the id "{each}"' for each in unseen]:
        raise LucilleError("\n".join(printable(config.scrub(error)) for error in errors))
    click.echo("Nothing was written.")


def _introduction(connector: ConnectorConfig, pipeline: PipelineConfig) -> Iterator[str]:
    name, source = click.style(connector.name, bold=True), connector.blueprint.cls.__name__
    yield f"{name} ({source}) → pipeline {pipeline.name}, {plural(len(pipeline.stages), 'stage')}"
    left_out = connector.blueprint.writing_keys()
    left_out += [f"{key} of {name}" for name, stage in pipeline.stages.items() for key in stage.writing_keys()]
    if left_out:
        yield click.style(f"Left out, so that nothing is written: {', '.join(left_out)}.", dim=True)
    yield ""


def _lines(
    sample: Sample, pipeline: PipelineConfig, environment: Environment, inherited: tuple[str, ...], report: Report
) -> Iterator[str]:
    if not sample.records:
        yield "No documents.\n"
        return
    steps: list[Step] = []
    blueprints = {name: each.read_only() for name, each in pipeline.stages.items()}
    with started(blueprints, environment, inherited) as stages:
        for record in sample.records:
            if isinstance(record, Rejected):
                yield from report.rejected(record)
            else:
                record.fields[RUN_ID] = environment.run_id
                trace = follow(record, stages)
                steps += trace.all_steps()
                yield from report.document(trace)
            yield ""
    if remarks := list(doubts(pipeline.stages, steps)) if steps else []:
        yield click.style("Worth a look", bold=True)
        yield from (f"  {click.style(printable(name), fg='cyan')}: {printable(text)}" for name, text in remarks)
        yield ""
