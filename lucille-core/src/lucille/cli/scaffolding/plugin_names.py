"""The names in a new plugin, all made from the one that the user typed."""

import builtins
import re
from dataclasses import dataclass
from typing import Self

import lucille
from lucille.plugins.catalog import INDEXER_OF_BLOCK, PLUGIN_OF, PLUGINS
from lucille.plugins.kinds import KINDS
from lucille.plugins.registry import distribution_of, installed

_LONGEST = 30
_OWN_DISTRIBUTIONS = {*PLUGINS, *(f"lucille-{each}" for each in ("api", "bulk", "core", "prometheus", "testing"))}
_OWN_BLOCKS = {*INDEXER_OF_BLOCK, "connectors", "log", "pipelines", "publisher", "runner", "worker", "zookeeper"}


@dataclass(frozen=True)
class PluginNames:
    kind: str
    words: list[str]
    """Each with a capital first."""

    @classmethod
    def parse(cls, name: str, kind: str) -> Self:
        """The names for a plugin, from `reading-time`, `ReadingTime` or `lucille_reading_time` alike.

        Raises ValueError for an unfit name.
        """
        words = [word[0].upper() + word[1:] for word in re.findall(r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+", name)]
        words = words[1:] if words[:1] == ["Lucille"] else words
        words = words[:-1] if words[-1:] == [kind.capitalize()] else words
        if not re.fullmatch(r"[A-Za-z0-9_ -]+", name) or not words or words[0][0].isdigit():
            raise ValueError("must be like reading-time: a word of its own, in ASCII letters and then digits")
        if len("-".join(words)) > _LONGEST:
            raise ValueError(f"must have at most {_LONGEST} characters")
        names = cls(kind, words)
        if taken := names._taken():
            raise ValueError(f"{taken} is taken. Choose another name")
        return names

    @property
    def distribution(self) -> str:
        return "-".join(["lucille", *self.words]).lower()

    @property
    def package(self) -> str:
        return self.distribution.replace("-", "_")

    @property
    def short_name(self) -> str:
        return "".join(self.words)

    @property
    def class_name(self) -> str:
        return self.short_name + ("" if self.kind == "stage" else self.kind.capitalize())

    @property
    def config_key(self) -> str:
        return "".join([self.words[0].lower(), *self.words[1:]])

    def _taken(self) -> str | None:
        points = [point for kind in KINDS.values() for point in installed(kind.entry_point_group)]
        of_core = [point.name for point in points if distribution_of(point) == "lucille-core"]
        if self.distribution in _OWN_DISTRIBUTIONS:
            return self.distribution
        if self.class_name.lower() in map(str.lower, [*of_core, *PLUGIN_OF]):
            return self.class_name
        if self.class_name in lucille.__all__ or hasattr(builtins, self.class_name):
            return self.class_name
        return f'The block "{self.config_key}"' if self.kind == "indexer" and self.config_key in _OWN_BLOCKS else None
