"""`lucille new-plugin`."""

import shlex
from pathlib import Path

import click

from lucille.cli.origin import origin_at, own_origin
from lucille.cli.scaffolding.plugin_names import PluginNames
from lucille.cli.scaffolding.plugin_package import package_files


@click.command("new-plugin")
@click.argument("name")
@click.option("--kind", type=click.Choice(["stage", "connector", "indexer"]), default="stage", show_default=True)
@click.option(
    "--lucille",
    "location",
    metavar="PATH_OR_URL",
    help="A clone of Lucille, or its git URL. The default is where this Lucille was installed from.",
)
def new_plugin(name: str, kind: str, location: str | None) -> None:
    """Writes a plugin package, with its tests.

    `lucille new-plugin reading-time` makes the folder lucille-reading-time, with the stage ReadingTime.
    """
    try:
        names = PluginNames.parse(name, kind)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="NAME") from None
    try:
        origin = origin_at(location) if location else own_origin()
        files = package_files(names, origin)
    except ValueError as error:
        raise click.UsageError(f"{error}. Give --lucille, with a clone of Lucille or its git URL") from None
    folder = Path(names.distribution)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise click.UsageError(f"{folder} exists. Remove it, or choose another name")
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.FileError(str(error.filename), error.strerror) from error
    click.echo(
        f"Wrote {folder}, with the {kind} {click.style(names.class_name, bold=True)} in "
        f"src/{names.package}/{kind}.py.\n\n"
        f"Next:\n  cd {shlex.quote(str(folder))}\n  uv run pytest\n  uv run lucille run example.conf\n\n"
        "Its README.md has the same steps for pip."
    )
