"""`lucille validate` and `lucille render`."""

import json

import click

from lucille.cli.config_argument import ConfigArgument, takes_config
from lucille.cli.terminal import plural
from lucille.components.coercion import plain
from lucille.config.hocon.config_trees import to_hocon
from lucille.config.loading import load_run_config, read_source
from lucille.config.validation import scrubber_for


@click.command()
@takes_config
@click.option("--render", is_flag=True, hidden=True, help="For Java's -render -validate.")
def validate(conf: ConfigArgument, render: bool) -> None:
    """Reports every error in a config, and touches nothing."""
    if render:
        _render(conf)
    config = load_run_config(conf.path, conf.overrides)
    stages = sum(len(pipeline.stages) for pipeline in config.pipelines.values())
    parts = [plural(len(config.connectors), "connector"), plural(stages, "stage"), config.indexer.cls.__name__]
    click.echo("\n".join([f"{conf.path} is valid: {', '.join(parts)}.", *config.notes]))


@click.command()
@takes_config
@click.option("--format", "notation", type=click.Choice(["json", "hocon"]), default="json", show_default=True)
def render(conf: ConfigArgument, notation: str) -> None:
    """Prints the resolved config, with its secrets masked."""
    _render(conf, notation)


def _render(conf: ConfigArgument, notation: str = "json") -> None:
    source, path = read_source(conf.path, conf.overrides)
    values = scrubber_for(source, path).mask(plain(source.values))
    click.echo(to_hocon(values) if notation == "hocon" else json.dumps(values, indent=2, ensure_ascii=False))
