"""One connector of a first config, with its pipeline."""

import itertools
from dataclasses import dataclass, field

from lucille.cli.scaffolding.hocon_text import quoted
from lucille.plugins.registry import installed

_GROUPS = ("lucille.stages", "lucille.connectors", "lucille.file_handlers")


@dataclass(frozen=True)
class Wishes:
    """What the user asked for on the command line."""

    semantic: bool = False
    encoding: str | None = None

    @property
    def encoding_setting(self) -> list[str]:
        return [f"encoding: {quoted(self.encoding)}"] if self.encoding else []


@dataclass
class Source:
    """A connector and its pipeline, as lines of HOCON, with what to tell the user about them."""

    name: str
    summary: str
    file_count: int | None
    """How many files it has to read today. For a website that is not known."""
    settings: list[str] = field(default_factory=list)
    """The lines of the connector's block, apart from its name, its class and its pipeline."""
    stages: list[str] = field(default_factory=list)
    connector_class: str = "FileConnector"
    warnings: list[str] = field(default_factory=list)
    sample_text: str = ""
    """Text that the index will have, for a first search."""


class Names:
    """Hands out each name once."""

    def __init__(self, *taken: str) -> None:
        self._taken = set(taken)

    def take(self, wanted: str) -> str:
        numbered = (f"{wanted}_{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([wanted], numbered) if each not in self._taken)
        self._taken.add(name)
        return name


def is_installed(component: str) -> bool:
    return any(point.name == component for group in _GROUPS for point in installed(group))
