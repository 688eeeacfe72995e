"""Reads HOCON as Java's Typesafe Config does, and remembers where each value was written.

`parser` turns text into the statements of `syntax`, `files` follows the includes, and `resolver` merges the
statements, with the `overrides` on top, and fills in the substitutions.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lucille.config.hocon.files import Reader
from lucille.config.hocon.overrides import override_layer
from lucille.config.hocon.resolver import resolve
from lucille.config.hocon.syntax import Node, from_python
from lucille.errors import KeyPath, Origin

__all__ = ["Source", "from_values", "load", "loads"]


@dataclass(frozen=True)
class Source:
    """A resolved config. Its values are plain Python, but for a `WrittenNumber` where the spelling would be lost."""

    values: dict[str, Any]
    origins: dict[KeyPath, Origin]
    """Where each key and list element got its value. For an object written in parts, the first part."""

    def __repr__(self) -> str:
        return f"<Source with keys {list(self.values)}>"  # Values may be secrets.

    def origin(self, path: KeyPath) -> Origin | None:
        """Where `path` was written or, if it was not, the nearest block around it."""
        prefixes = (path[:length] for length in range(len(path), -1, -1))
        return next((self.origins[prefix] for prefix in prefixes if prefix in self.origins), None)


def load(path: Path, overrides: Mapping[str, str] | None = None) -> Source:
    """Reads a HOCON, `.json` or `.properties` file. `overrides` are the `-D` options, as `{"a.b": "value"}`."""
    return _source(Reader(path.parent).read(path), overrides)


def loads(
    text: str, *, name: str = "<string>", folder: Path | None = None, overrides: Mapping[str, str] | None = None
) -> Source:
    """Reads HOCON text as if it were the file `name` in `folder` (by default, the working directory)."""
    return _source(Reader(folder).parse(text, name, folder or Path()), overrides)


def from_values(values: Mapping[str, Any], overrides: Mapping[str, str] | None = None) -> Source:
    """Takes a config that is already Python. Its keys are not split at dots, and `${...}` is just text."""
    return _source(from_python(values), overrides)


def _source(root: Node, overrides: Mapping[str, str] | None) -> Source:
    return Source(*resolve([root, override_layer(overrides or {})]))
