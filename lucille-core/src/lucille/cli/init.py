"""`lucille init`."""

import codecs
import logging
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from lucille.cli.scaffolding.first_config import FirstConfig
from lucille.cli.scaffolding.source import Wishes, is_installed
from lucille.cli.scaffolding.survey import survey
from lucille.cli.terminal import printable
from lucille.config.own_files import with_side_files
from lucille.errors import LucilleError
from lucille.plugins.catalog import PLUGIN_OF, install_hint

_DEFAULT_OUTPUT = Path("lucille.conf")


def _check_encoding(ctx: click.Context, param: click.Parameter, encoding: str | None) -> str | None:
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise click.BadParameter("is no known encoding. Give a name such as windows-1252") from None
    return encoding


@click.command()
@click.argument("source", metavar="PATH_OR_URL")
@click.option("--run", "runs", is_flag=True, help="Also runs the config.")
@click.option("--semantic", is_flag=True, help="Adds embeddings, for a search by meaning.")
@click.option("--encoding", callback=_check_encoding, help="That of text files which state none. The default is UTF-8.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default=_DEFAULT_OUTPUT,
    show_default=True,
    help="The config to write. Its index gets the same name, with .db.",
)
@click.option("--force", is_flag=True, help="Replaces the config if it exists.")
@click.pass_context
def init(
    ctx: click.Context, source: str, runs: bool, semantic: bool, encoding: str | None, output: Path, force: bool
) -> None:
    """Writes a config that indexes a folder, a file or a website, and keeps the index in step with it.

    Documents become cited passages. Each row of a CSV file and each JSON record becomes a document, with an id from
    a field that can be one.
    """
    if output.suffix != ".conf":
        raise click.BadParameter("must end in .conf", param_hint="--output")
    is_site = re.match(r"https?://", source, re.IGNORECASE) is not None
    _require([*(["WebCrawler", "ReadDocument"] if is_site else []), *(["Embed"] if semantic else [])])
    wishes, index = Wishes(semantic, encoding), output.with_suffix(".db")
    config = FirstConfig.for_site(source, wishes) if is_site else _config_for_path(Path(source), wishes, output, index)
    _write(output, config.text(index), force)
    click.echo("\n".join([f"Wrote {output}.", "", *_findings(config), ""]))
    search = _search_command(config, output, semantic)
    conf = "" if output == _DEFAULT_OUTPUT else f" {shlex.quote(str(output))}"
    if not runs:
        click.echo(f"Next:\n  lucille preview{conf}\n  lucille run{conf}\n  {search}")
        return
    exit_code = _run(ctx, output)
    if exit_code in (0, 3):
        click.echo(f"\nNext:\n  {search}\n  lucille run{conf}  # reads only what has changed")
    ctx.exit(exit_code)


def _require(components: list[str]) -> None:
    if missing := [PLUGIN_OF[name] for name in components if not is_installed(name)]:
        raise click.UsageError(f"this needs {' and '.join(missing)}. {install_hint(*missing)}")


def _config_for_path(path: Path, wishes: Wishes, output: Path, index: Path) -> FirstConfig:
    if not path.exists():
        raise click.UsageError(f"{printable(str(path))} does not exist. For a website, begin with https://")
    log = logging.getLogger("lucille.file_handlers")
    log.setLevel(logging.ERROR)  # Records are read before their id is known.
    try:
        own_files = [output, *with_side_files([index])]
        config = FirstConfig.for_survey(survey(path, own_files, wishes.encoding), wishes)
    finally:
        log.setLevel(logging.NOTSET)
    if not any(source.file_count for source in config.sources):
        reasons = [f"  {printable(reason)}" for reason in config.notes] or ["  It has no files."]
        raise LucilleError("\n".join([f"found nothing to index in {path}", *reasons]))
    return config


def _write(output: Path, text: str, force: bool) -> None:
    try:
        if not force and output.exists() and output.read_text(encoding="utf-8", errors="replace") != text:
            raise click.UsageError(
                f"{output} exists. Run it with `lucille run`, give --force to replace it, or --output for another name"
            )
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.FileError(str(output), error.strerror) from error


def _findings(config: FirstConfig) -> Iterator[str]:
    for source in config.sources:
        if source.file_count != 0:
            yield f"  {click.style(source.name, bold=True)}: {printable(source.summary)}"
            yield from (click.style(f"    {printable(warning)}", fg="yellow") for warning in source.warnings)
    yield from (f"  {click.style(printable(note), fg='yellow')}" for note in config.notes)


def _search_command(config: FirstConfig, output: Path, semantic: bool) -> str:
    words = (word for source in config.sources for word in re.findall(r"\b[^\W\d_]{4,20}\b", source.sample_text))
    index = shlex.quote(str(output.with_suffix(".db")))
    return f"lucille search {index} {next(words, 'WORDS')}{' --mode hybrid' if semantic else ''}"


def _run(ctx: click.Context, config: Path) -> int:
    """Does what `lucille run` does, and returns its exit code."""
    from lucille.cli.run import run

    try:
        with run.make_context("run", ["--", str(config)], parent=ctx.parent) as context:
            run.invoke(context)
    except SystemExit as end:
        return int(end.code or 0)
    return 0
