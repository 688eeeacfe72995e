"""When `lucille run` forks the spare processes that become its lanes, and what they start with."""

import gc
from collections.abc import Iterator, Mapping
from typing import Any

from lucille.components.component import Component
from lucille.components.connector import Connector
from lucille.components.files import FileHandler
from lucille.components.stage import Stage
from lucille.plugins.registry import installed
from lucille.runtime.hosting.spawning import fork_spares
from lucille.system import available_cores

_MOST_SPARES = 8


def prepare_lanes(values: Mapping[str, Any]) -> None:
    """Forks the spare processes. Call it before validation, so that they have no code of a plugin's or of the user's.

    The core's own classes that the config names are loaded first, which each lane would otherwise do again.
    """
    names = {name.rpartition(".")[2].lower() for name in _names_in(values)}
    kinds: list[type[Component]] = [Stage, Connector, FileHandler]
    for kind in kinds:
        for point in installed(kind.entry_point_group):
            if point.name.lower() in names and point.module.startswith("lucille.builtin."):
                point.load().setting_fields()
    gc.freeze()  # A collection would copy every page that they share.
    fork_spares(min(available_cores(), _MOST_SPARES))


def _names_in(value: Any) -> Iterator[str]:
    """Whatever may name a component in a config that is not yet known to be valid. A wrong guess only costs time."""
    if isinstance(value, list):
        for item in value:
            yield from _names_in(item)
    elif isinstance(value, Mapping):
        if isinstance(name := value.get("class"), str):
            yield name
        if isinstance(handlers := value.get("fileHandlers"), Mapping):
            yield from (f"{extension}FileHandler" for extension in handlers)
        yield from _names_in(list(value.values()))
