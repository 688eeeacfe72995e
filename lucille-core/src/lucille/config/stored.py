"""A config that a server keeps for later runs, and shows to its clients."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lucille.components.coercion import plain
from lucille.config.hocon import Source, parser
from lucille.config.hocon.files import Reader
from lucille.config.hocon.overrides import outside_value
from lucille.config.hocon.resolver import resolve
from lucille.config.hocon.syntax import refusal
from lucille.config.run_config import RunConfig
from lucille.config.validation import scrubber_for, validate


@dataclass(frozen=True)
class StoredConfig:
    """A config that is resolved, but need not be valid. One that cannot be read raises ConfigError."""

    shown: dict[str, Any]
    """Its values without secrets, and with `${NAME}` for whatever came from the environment."""
    _source: Source
    _path: Path

    @classmethod
    def from_file(cls, path: Path) -> Self:
        written = Reader(path.parent).read(path)
        source = Source(*resolve([written]))
        unfilled, _ = resolve([written], lambda name: None if outside_value(name) is None else f"${{{name}}}")
        return cls(scrubber_for(source, path.resolve()).mask(plain(unfilled)), source, path.resolve())

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Reads an uploaded config, which can neither include a file nor read the environment."""
        written, includes = parser.parse(text, "config")
        if includes:
            raise refusal("an uploaded config cannot include a file. Paste its text in", includes[0].origin)
        source = Source(*resolve([written], lambda name: None))
        scrub, values = scrubber_for(source, None), plain(source.values)
        # State is kept and locked by a config's path. This one is the same for each upload of the same config.
        digest = hashlib.sha256(repr(scrub.mask_secrets(values)).encode()).hexdigest()[:16]
        return cls(scrub.mask(values), source, Path.cwd() / f"upload-{digest}")

    def validate(self) -> RunConfig:
        return validate(self._source, self._path)
