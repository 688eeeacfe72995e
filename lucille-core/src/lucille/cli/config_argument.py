"""How a command is told its config: `CONF`, and `-D key=value`."""

import functools
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from lucille.components.classpath import find_resource
from lucille.system import path_from_uri_path

_DEFAULT_FILES = ("lucille.conf", "application.conf")


@dataclass(frozen=True)
class ConfigArgument:
    path: Path
    overrides: dict[str, str]


def takes_config(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds CONF and -D to a command, which gets them as its argument `conf`."""

    @click.argument("conf", required=False, type=click.Path(dir_okay=False, path_type=Path))
    @click.option("-D", "definitions", multiple=True, metavar="KEY=VALUE", help="Overrides a value of the config.")
    @functools.wraps(command)
    def with_config(conf: Path | None, definitions: tuple[str, ...], **others: Any) -> Any:
        return command(conf=find_config(conf, definitions), **others)

    return with_config


def find_config(given: Path | None, definitions: tuple[str, ...]) -> ConfigArgument:
    overrides = {}
    for definition in definitions:
        key, equals, value = definition.partition("=")
        if not key or not equals:
            raise click.UsageError("-D takes KEY=VALUE, such as -D worker.threads=4")
        overrides[key] = value
    paths = [given] if given else []
    if file := overrides.pop("config.file", None):
        paths.append(Path(file))
    if resource := overrides.pop("config.resource", None):
        paths.append(find_resource(resource, None) or Path(resource))
    if url := overrides.pop("config.url", None):
        if urlsplit(url).scheme != "file":
            raise click.UsageError("config.url must be a file: URL. Download the config, and give its path")
        paths.append(Path(path_from_uri_path(urlsplit(url).path)))
    if len(paths) > 1:
        raise click.UsageError("Name one config only: as CONF, config.file, config.resource or config.url")
    return ConfigArgument(paths[0] if paths else _default_config(), overrides)


def _default_config() -> Path:
    if named := os.environ.get("LUCILLE_CONF"):
        return Path(named)
    for name in _DEFAULT_FILES:
        if found := find_resource(name, None):
            return found
    raise click.UsageError(f"Name a config file, as there is no {_DEFAULT_FILES[0]} here")
