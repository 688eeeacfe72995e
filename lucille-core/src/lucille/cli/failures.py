"""`lucille failures` and `lucille replay`."""

import json
from dataclasses import replace
from typing import Any

import click

from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.running import carry_out, takes_output_options
from lucille.cli.terminal import plural, printable
from lucille.cli.transport_options import takes_transport
from lucille.components.connector import Connector
from lucille.config.loading import load_run_config
from lucille.config.run_config import ConnectorConfig, RunConfig
from lucille.plugins.context import Blueprint
from lucille.plugins.registry import find_class
from lucille.runtime.replay import dead_letters_of, replay_config
from lucille.runtime.run import run_config
from lucille.runtime.session import RunOptions
from lucille.runtime.transport import Transport
from lucille.serialization import to_json
from lucille.state.dead_letters import DeadLetter, DeadLetters


@click.command()
@takes_config
@click.option("--json", "as_json", is_flag=True, help="Prints a JSON array, with each document as it was published.")
@click.option("--clear", is_flag=True, help="Forgets them, after listing them.")
def failures(conf: ConfigArgument, as_json: bool, clear: bool) -> None:
    """Lists the documents that failed, and why."""
    with dead_letters_of(load_run_config(conf.path, conf.overrides)) as letters:
        (_print_json if as_json else _print_text)(letters)
        if clear:
            letters.clear()


def _print_text(letters: DeadLetters) -> None:
    for letter in letters.read():
        child = f", its child {letter.failed_id}" if letter.failed_id != letter.id else ""
        where = f"{letter.connector} > {letter.step}, {letter.failed_at}{child}"
        click.echo(f"{click.style(printable(letter.id), bold=True)}  {click.style(printable(where), dim=True)}")
        click.echo(f"  {printable(letter.reason)}")
    click.echo(f"{plural(letters.count(), 'failed document')}.")


def _print_json(letters: DeadLetters) -> None:
    click.echo("[", nl=False)
    for position, letter in enumerate(letters.read()):
        click.echo(f"{',' if position else ''}\n{_as_json(letter)}", nl=False)
    click.echo("\n]")


def _as_json(letter: DeadLetter) -> str:
    entry = {
        "id": letter.id,
        "failedId": letter.failed_id,
        "connector": letter.connector,
        "stage": letter.step,
        "reason": letter.reason,
        "runId": letter.run_id,
        "failedAt": letter.failed_at,
        "document": letter.document and letter.document.fields,
    }
    try:
        return to_json(entry).decode()
    except ValueError:  # Perhaps the very reason why it failed.
        return json.dumps(entry, default=repr)


@click.command()
@takes_config
@click.option("--fail-topic", is_flag=True, help="Takes them from the fail topics on Kafka, not from the dead letters.")
@takes_transport
@takes_output_options
def replay(conf: ConfigArgument, fail_topic: bool, transport: type[Transport], **output: Any) -> None:
    """Sends the failed documents through the pipeline again, as it is now."""
    config = load_run_config(conf.path, conf.overrides, needs_connectors=not fail_topic)
    transport.check(config)
    options = RunOptions(transport=transport, appending=True)
    if fail_topic:
        carry_out(run_config, _reading_fail_topics(config), options, conf, **output)
    with dead_letters_of(config) as letters:
        total, replayable = letters.count(), letters.count_replayable()
    running = [connector.name for connector in config.connectors if connector.pipeline]
    if unreadable := total - sum(replayable.values()):
        click.echo(
            f"{plural(unreadable, 'record')} could not be read at all. Mend the source, and run again.", err=True
        )
    for name, count in replayable.items():
        if count and name not in running:
            click.echo(f'{plural(count, "document")} came from "{name}", which is no longer in the config.', err=True)
    carry_out(replay_config, config, options, conf, **output)


def _reading_fail_topics(config: RunConfig) -> RunConfig:
    kind = find_class(Connector, "KafkaFailTopicConnector")
    connectors = [
        ConnectorConfig(f"{name}_fail", Blueprint(kind, {"name": f"{name}_fail", "pipeline": name}), pipeline)
        for name, pipeline in config.pipelines.items()
    ]
    for each in connectors:
        each.blueprint.build(config.environment)  # A fault in the config is a usage error, not a failed run.
    return replace(config, connectors=connectors)
