"""`lucille install`."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib.util import find_spec

import click

from lucille.cli.origin import CORE, FolderOrigin, Origin, Requirements, core_is_editable, origin_at, own_origin
from lucille.components.problems import did_you_mean
from lucille.errors import LucilleError

_PREFIX = "lucille-"
_NAME_AND_EXTRAS = re.compile(r"([\w.-]+)\s*(?:\[([^\]]*)\])?")


@click.command()
@click.argument("plugins", nargs=-1, required=True)
@click.option(
    "--from",
    "location",
    metavar="PATH_OR_URL",
    help="A clone of Lucille, a folder of its wheels, or its git URL. The default is where this Lucille came from.",
)
@click.option("--dry-run", is_flag=True, help="Prints the installer's command, and does not run it.")
def install(plugins: tuple[str, ...], location: str | None, dry_run: bool) -> None:
    """Installs Lucille's own plugins, by their short names.

    `lucille install opensearch web 'nlp[ner]'` installs those three, with the other plugins that they need, into the
    environment that this command runs in.
    """
    try:
        origin = origin_at(location) if location else own_origin()
        available = origin.requirements()
        origin.url_of(CORE)
    except ValueError as error:
        raise click.UsageError(f"{error}. Give --from, with a clone of Lucille or its git URL") from None

    # Each of ours is given by its URL, the core too. So the installer never looks for one of these names in an index,
    # where it could be a stranger's package.
    needed = _with_siblings([CORE, *map(_full_name, plugins)], available)
    command = _installer()
    for name, extras in needed.items():
        command += _arguments_for(name, extras, origin)
    click.echo(shlex.join(command))
    if dry_run:
        return
    if subprocess.run(command, check=False).returncode != 0:
        raise LucilleError("The installer failed, for the reason above.")
    click.echo(f"Installed {', '.join(name for name in needed if name != CORE)}.")


def _full_name(typed: str) -> str:
    if not _NAME_AND_EXTRAS.fullmatch(typed):
        raise click.UsageError(f'"{typed}" is not the name of a plugin. Give a short name, such as web or "nlp[ner]".')
    return _PREFIX + _normalized(typed).removeprefix(_PREFIX)


def _normalized(name: str) -> str:
    return name.lower().replace("_", "-")


def _with_siblings(wanted: Iterable[str], available: dict[str, Requirements]) -> dict[str, set[str]]:
    """The wanted distributions and all of ours that they need, each with its extras. The extra "" is its base."""
    needed: dict[str, set[str]] = {}
    waiting = list(wanted)
    while waiting:
        name, extras = _parse(waiting.pop(0))
        if not name.startswith(_PREFIX):
            continue
        _check_available(name, extras, available)
        for extra in extras - needed.setdefault(name, set()):
            needed[name].add(extra)
            waiting += available[name][extra]
    return needed


def _parse(requirement: str) -> tuple[str, set[str]]:
    found = _NAME_AND_EXTRAS.match(_normalized(requirement))
    assert found is not None
    name, extras = found.groups(default="")
    return name, {"", *(extra.strip() for extra in extras.split(","))}


def _check_available(name: str, extras: set[str], available: dict[str, Requirements]) -> None:
    short_name = name.removeprefix(_PREFIX)
    if name not in available:
        known = sorted(other.removeprefix(_PREFIX) for other in available if other != CORE)
        advice = did_you_mean(short_name, known) or f" There are: {', '.join(known) or 'none'}."
        raise click.UsageError(f'Lucille has no plugin called "{short_name}" where it is installed from.{advice}')
    if unknown := extras - set(available[name]):
        known = sorted(extra for extra in available[name] if extra)
        raise click.UsageError(f'{short_name} has no extra "{min(unknown)}". It has: {", ".join(known) or "none"}.')


def _arguments_for(name: str, extras: set[str], origin: Origin) -> list[str]:
    listed = ",".join(sorted(extras - {""}))
    brackets = f"[{listed}]" if listed else ""
    if isinstance(origin, FolderOrigin) and core_is_editable() and origin.path_of(name).is_dir():
        return ["--editable", f"{origin.path_of(name)}{brackets}"]
    return [f"{name}{brackets} @ {origin.url_of(name)}"]


def _installer() -> list[str]:
    """The start of the command that installs into this environment. One that uv has made has no pip."""
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    raise LucilleError(f"This needs pip or uv. To get pip, run: {shlex.quote(sys.executable)} -m ensurepip")
