"""The list of the kinds of component, and a search by name across all of them."""

from pathlib import Path
from typing import cast

from lucille.components.component import Component
from lucille.components.connector import Connector
from lucille.components.files import FileHandler
from lucille.components.indexer import Indexer
from lucille.components.problems import did_you_mean
from lucille.components.stage import Stage
from lucille.components.storage import Storage
from lucille.errors import ConfigError
from lucille.plugins.catalog import PLUGIN_OF, install_advice
from lucille.plugins.registry import JAVA_PACKAGE, find_class, installed

KINDS: dict[str, type[Component]] = {
    "Connectors": Connector,
    "File handlers": FileHandler,
    "Storages": Storage,
    "Stages": Stage,
    "Indexers": Indexer,
}


def find_component(name: str, folder: Path | None = None) -> type[Component]:
    """A component of any kind, by any name that a config could give it, in any letter case."""
    if name.startswith(JAVA_PACKAGE):
        name = name.rpartition(".")[2]
    if "." in name:
        return cast(type[Component], find_class(Component, name, folder))
    distribution, colon, short_name = name.rpartition(":")
    kinds = {point.name: kind for kind in KINDS.values() for point in installed(kind.entry_point_group)}
    for known in (*kinds, *PLUGIN_OF):
        if known.lower() in (short_name.lower(), f"{short_name.lower()}indexer"):
            if known not in kinds:
                raise ConfigError(install_advice(known))
            return cast(type[Component], find_class(kinds[known], f"{distribution}{colon}{known}"))
    raise ConfigError(f'No component is called "{name}".{did_you_mean(short_name, [*kinds, *PLUGIN_OF])}')
