"""Loading a config from wherever the caller has it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lucille.config import hocon
from lucille.config.run_config import RunConfig
from lucille.config.validation import validate

ConfigLike = str | os.PathLike[str] | Mapping[str, Any]


def read_source(config: ConfigLike, overrides: Mapping[str, str] | None = None) -> tuple[hocon.Source, Path | None]:
    """Reads a config, and returns its resolved values and the absolute path of their file, if they have one."""
    if isinstance(config, Mapping):
        return hocon.from_values(config, overrides), None
    return hocon.load(Path(config), overrides), Path(config).resolve()


def load_run_config(
    config: ConfigLike, overrides: Mapping[str, str] | None = None, *, needs_connectors: bool = True
) -> RunConfig:
    """Reads and validates a config. Raises ConfigError with every problem."""
    return validate(*read_source(config, overrides), needs_connectors=needs_connectors)
