"""The configs that the server holds, in memory."""

import logging
import threading
import uuid
from pathlib import Path

from fastapi import HTTPException

from lucille import ConfigError, to_json
from lucille.provisional import StoredConfig

log = logging.getLogger("lucille.api")

MAX_CONFIGS = 10_000
_PRESET_SUFFIXES = (".conf", ".json", ".hocon")


class Configs:
    def __init__(self) -> None:
        self._by_id: dict[str, StoredConfig] = {}
        self._adding = threading.Lock()  # Importing a config's components is not made for threads.

    def load_presets(self, folder: Path) -> None:
        try:
            paths = sorted(path for path in folder.iterdir() if path.suffix in _PRESET_SUFFIXES and path.is_file())
        except OSError as error:
            raise ConfigError(f"cannot read the presets in {folder}: {error.strerror}") from None
        if len(paths) > MAX_CONFIGS:
            raise ConfigError(f"{folder} has more than {MAX_CONFIGS:,} presets")
        for path in paths:
            try:
                self._keep(path.name, StoredConfig.from_file(path))
            except ValueError as error:
                log.warning("Skipping the preset %s: %s", path.name, error)

    def upload(self, body: bytes) -> str:
        config_id = str(uuid.uuid4())
        with self._adding:
            if len(self._by_id) >= MAX_CONFIGS:
                raise HTTPException(400, f"The server holds {MAX_CONFIGS:,} configs. Delete one first.")
            try:
                self._keep(config_id, StoredConfig.from_text(body.decode("utf-8-sig")))
            except ValueError as error:
                raise HTTPException(400, f"Invalid configuration provided: {error}") from None
        return config_id

    def all(self) -> dict[str, StoredConfig]:
        return self._by_id.copy()

    def get(self, config_id: str) -> StoredConfig:
        if (config := self._by_id.get(config_id)) is None:
            raise HTTPException(404, f"No config has the id {config_id}.")
        return config

    def delete(self, config_id: str) -> None:
        self.get(config_id)
        self._by_id.pop(config_id, None)

    def _keep(self, config_id: str, config: StoredConfig) -> None:
        to_json({config_id: config.shown})  # One that cannot be shown would spoil the list of all.
        self._by_id[config_id] = config
