"""`lucille components`."""

import json
import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click

from lucille.cli.schema import component_schema, config_schema
from lucille.cli.terminal import table
from lucille.components.component import Component
from lucille.components.description import describe
from lucille.errors import ConfigError
from lucille.plugins.catalog import PLUGIN_OF
from lucille.plugins.kinds import KINDS, find_component
from lucille.plugins.registry import distribution_of, find_class, installed


def _complete_name(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    names = (point.name for kind in KINDS.values() for point in installed(kind.entry_point_group))
    return [name for name in names if name.lower().startswith(typed.lower())]


@click.command()
@click.argument("name", required=False, shell_complete=_complete_name)
@click.option("--schema", is_flag=True, help="Prints JSON Schema: of NAME's settings, or else of a whole config.")
def components(name: str | None, schema: bool) -> None:
    """Lists the installed components, or shows the settings of one."""
    cls = find_component(name, Path.cwd()) if name else None
    if schema:
        click.echo(json.dumps(component_schema(cls) if cls else config_schema(), indent=2))
    else:
        click.echo("\n".join(_details(cls) if cls else _listing()))


def _listing() -> Iterator[str]:
    width = shutil.get_terminal_size((200, 0)).columns
    missing = dict(PLUGIN_OF)
    for title, kind in KINDS.items():
        rows = []
        for point in installed(kind.entry_point_group):
            missing.pop(point.name, None)
            plugin = distribution_of(point)
            try:
                summary = describe(find_class(kind, f"{plugin}:{point.name}")).summary
            except ConfigError as error:
                summary = f"BROKEN: {error}"
            rows.append([point.name, plugin, summary])
        yield click.style(title, bold=True)
        yield from (f"  {line}"[:width] for line in table(rows, "<<<"))
        yield ""
    present = {distribution_of(point) for kind in KINDS.values() for point in installed(kind.entry_point_group)}
    if plugins := sorted(set(missing.values()) - present):
        advice = f"Not installed: {', '.join(plugins)}. To add one, run: lucille install NAME"
        yield textwrap.fill(advice, min(width, 100), break_on_hyphens=False)


def _details(cls: type[Component]) -> Iterator[str]:
    description = describe(cls)
    yield f"{click.style(cls.__name__, bold=True)}: {description.summary}"
    if description.details:
        yield f"\n{description.details}"
    # Its own settings first, then those that every component of its kind has.
    for each in sorted(description.settings, key=lambda each: each.owner in KINDS.values()):
        default = {"": "", "required": ", required"}.get(each.default, f", default {each.default}")
        yield f"\n  {click.style(each.key, bold=True)}  {click.style(each.type + default, dim=True)}"
        yield textwrap.fill(each.text, 100, initial_indent="    ", subsequent_indent="    ")
    if description.example:
        yield f"\nExample:\n\n{textwrap.indent(description.example, '  ')}"
