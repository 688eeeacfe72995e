"""`lucille run`."""

from dataclasses import replace
from typing import Any

import click

from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.process import OWN_PROCESS
from lucille.cli.running import carry_out, takes_output_options
from lucille.cli.spares import prepare_lanes
from lucille.cli.transport_options import takes_transport
from lucille.components.indexer import Indexer
from lucille.components.problems import did_you_mean
from lucille.config.loading import read_source
from lucille.config.run_config import RunConfig
from lucille.config.validation import validate
from lucille.runtime.hosting.spawning import dismiss_spares
from lucille.runtime.run import run_config
from lucille.runtime.session import RunOptions
from lucille.runtime.transport import Transport
from lucille.system import available_cores


@click.command()
@takes_config
@click.option("--connector", "names", multiple=True, metavar="NAME", help="Runs only this connector. May be repeated.")
@click.option("--plan", is_flag=True, help="Shows what sync would process and delete, and why. Writes nothing.")
@click.option("--full", is_flag=True, help="Processes everything, even what the ledger says is unchanged.")
@click.option("--allow-deletes", is_flag=True, help="Lets sync delete more than sync.maxDeleteShare of the documents.")
@click.option("--rebuild", is_flag=True, help="Fills a new index, checks its count, and then moves the alias to it.")
@click.option("--watch", is_flag=True, help="Stays up, and indexes each change to a local file as it is saved.")
@click.option("--every", metavar="DURATION", help="Stays up, and runs again this long after each run began, as in 10m.")
@takes_transport
@takes_output_options
def run(
    conf: ConfigArgument,
    names: tuple[str, ...],
    plan: bool,
    full: bool,
    allow_deletes: bool,
    rebuild: bool,
    watch: bool,
    every: str | None,
    transport: type[Transport],
    **output: Any,
) -> None:
    """Runs a config's connectors, one after another.

    \b
    Exit codes: 0 success; 1 the run failed; 2 bad config or usage;
    3 more documents failed than runner.allowedFailures; 130 or 143 after a signal.
    """
    source, path = read_source(conf.path, conf.overrides)
    root = click.get_current_context().find_root()
    # A spare ends by SystemExit, so in `init --run` it would go on with the rest of that command.
    if root.obj is OWN_PROCESS and root.invoked_subcommand == "run":
        prepare_lanes(source.values)
    config = validate(source, path)
    transport.check(config)
    dismiss_spares(keep=0 if plan or transport.indexes_elsewhere else _processes_wanted(config))
    click.get_current_context().call_on_close(dismiss_spares)
    if rebuild:
        _check_rebuild(config, transport, is_partial=bool(names) or plan)
    config = only_connectors(names, config)
    options = RunOptions(transport=transport, full=full, allow_deletes=allow_deletes, rebuild=rebuild)
    if watch or every is not None:
        from lucille.cli.staying_up import stay_up

        if plan or rebuild or not transport.carries_claims:
            raise click.UsageError(
                "--watch and --every go with none of --plan, --rebuild, --external and --distributed"
            )
        stay_up(config, options, conf, watch=watch, every=every, **output)
    elif plan:
        from lucille.cli.plan import show_plan

        show_plan(config, options, **output)
    else:
        carry_out(run_config, config, options, conf, **output)


def _processes_wanted(config: RunConfig) -> int:
    pipelines = [each.pipeline for each in config.connectors if each.pipeline]
    lanes = max((available_cores() if each.may_add_lanes else each.lanes for each in pipelines), default=0)
    return config.worker.processes_for(lanes)


def _check_rebuild(config: RunConfig, transport: type[Transport], *, is_partial: bool) -> None:
    indexing, indexer = config.environment.indexing, config.indexer.cls
    if is_partial or not transport.carries_claims:
        raise click.UsageError("--rebuild goes with none of --connector, --plan, --external and --distributed")
    if indexer.begin_rebuild is Indexer.begin_rebuild:
        raise click.UsageError(f"{indexer.__name__} has no aliases, which --rebuild needs. Run with --full instead")
    if indexing.index_override_field is not None or not indexing.send_enabled:
        raise click.UsageError("--rebuild fills one index, so it cannot have indexOverrideField or sendEnabled: false")


def only_connectors(names: tuple[str, ...], config: RunConfig) -> RunConfig:
    known = [connector.name for connector in config.connectors]
    for name in names:
        if name not in known:
            advice = did_you_mean(name, known) or f" There are: {', '.join(known)}."
            raise click.UsageError(f'No connector is called "{name}".{advice}')
    return replace(config, connectors=[each for each in config.connectors if not names or each.name in names])
