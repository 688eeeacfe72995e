"""`lucille search`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from lucille.cli.terminal import printable
from lucille.components.search import Hit
from lucille.searching.index import MODES, open_index, plugin_modes
from lucille.serialization import to_json

_TITLE_FIELDS = ("title", "name", "subject")
_PLACE_FIELDS = ("citation", "url", "file_path", "source")
_HASH = re.compile("[0-9a-f]{32}")


def _pairs(parameter: click.Parameter, values: Sequence[str]) -> Iterator[tuple[str, str]]:
    for given in values:
        key, equals, value = given.partition("=")
        if not key or not equals:
            raise click.BadParameter(f'takes {parameter.metavar}, not "{given}"')
        yield key, value


def _parse_filters(_: click.Context, parameter: click.Parameter, values: Sequence[str]) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = {}
    for field, value in _pairs(parameter, values):
        filters.setdefault(field, []).append(value)
    return filters


def check_mode(mode: str) -> None:
    if mode not in MODES and mode not in plugin_modes():
        modes = ", ".join(dict.fromkeys([*MODES, *plugin_modes()]))
        raise click.BadParameter(f"the installed modes are {modes}", param_hint="--mode")


filter_option = click.option(
    "--filter",
    "filters",
    multiple=True,
    metavar="FIELD=VALUE",
    callback=_parse_filters,
    help="Only documents with this value. The same field twice means either, and two fields mean both.",
)
overrides_option = click.option(
    "-D",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda _, parameter, values: dict(_pairs(parameter, values)),
    help="Overrides a value of the config.",
)


@click.command()
@click.argument("source", metavar="INDEX_OR_CONFIG", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(min=1), default=10, show_default=True, help="The most hits to show.")
@click.option("--mode", default="keyword", show_default=True, help="keyword, semantic or hybrid.")
@filter_option
@click.option("--json", "as_json", is_flag=True, help="Prints the hits as a JSON array.")
@overrides_option
def search(
    source: Path,
    query: tuple[str, ...],
    limit: int,
    mode: str,
    filters: dict[str, list[str]],
    as_json: bool,
    overrides: dict[str, str],
) -> None:
    """Searches a config's index, or an embedded index such as lucille.db.

    The query is plain text. Put -- before one that begins with a dash.
    """
    check_mode(mode)
    with open_index(source, overrides) as index:
        hits = index.search(" ".join(query), limit, mode=mode, filters=filters)
        notes = index.explain_unknown_fields(filters) if filters and not hits else []
    if as_json:
        entries = [{"id": hit.id, "score": hit.score, "snippet": hit.snippet, "fields": hit.fields} for hit in hits]
        click.echo(to_json(entries).decode())
    else:
        click.echo("\n".join(line for rank, hit in enumerate(hits, 1) for line in _lines(rank, hit)) or "No hits.")
    for note in notes:
        click.echo(printable(note), err=True)


def _lines(rank: int, hit: Hit) -> Iterator[str]:
    """The hit's title and headings, where it comes from, and its snippet."""
    title, place = _first_text(hit, _TITLE_FIELDS), _first_text(hit, _PLACE_FIELDS)
    path = list(dict.fromkeys(filter(None, [title, *_texts(hit.fields.get("headings"))])))
    name = " > ".join(path) or place or hit.id
    # A file's id is a hash, which says less than its place.
    shows_id = name != hit.id and not (place and (_HASH.search(hit.id) or "citation" in hit.fields))
    details = f"{hit.id}, score {hit.score:.2f}" if shows_id else f"score {hit.score:.2f}"
    yield f"{rank:2}. {click.style(printable(name), bold=True)}  {click.style(printable(details), dim=True)}"
    if place and place != name:
        yield f"    {click.style(printable(place), fg='cyan')}"
    snippet, shown, parts = printable(hit.snippet), 0, []
    for start, end in hit.highlights:
        parts += [snippet[shown:start], click.style(snippet[start:end], fg="yellow", bold=True)]
        shown = end
    yield f"    {''.join(parts)}{snippet[shown:]}"


def _first_text(hit: Hit, fields: Sequence[str]) -> str | None:
    return next((text for field in fields for text in _texts(hit.fields.get(field))), None)


def _texts(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each.strip()]
