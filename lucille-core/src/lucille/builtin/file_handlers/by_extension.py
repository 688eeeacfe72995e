"""A `fileHandlers` block: which handler reads which files."""

from collections.abc import Mapping
from typing import Any

from lucille import ConfigError, Context, FileHandler

_DEFAULT_CLASSES = {
    "csv": "CSVFileHandler",
    "json": "JsonFileHandler",
    "jsonl": "JsonFileHandler",
    "ods": "ExcelFileHandler",
    "parquet": "ParquetFileHandler",
    "xls": "ExcelFileHandler",
    "xlsx": "ExcelFileHandler",
    "xml": "XMLFileHandler",
}


class HandlersByExtension:
    """The handlers of a `fileHandlers` block, found by a file's extension."""

    def __init__(self, blocks: Mapping[str, Mapping[str, Any]], context: Context) -> None:
        self._handlers: dict[str, FileHandler] = {}
        self._blocks: dict[int, Mapping[str, Any]] = {}
        errors = []
        for key, block in blocks.items():
            try:
                self._add(key, block, context)
            except ConfigError as error:
                errors.append(error)
        if errors:
            raise ConfigError(problem for error in errors for problem in error.problems)
        if either := self._handlers.get("json") or self._handlers.get("jsonl"):
            self._handlers = {"json": either, "jsonl": either, **self._handlers}

    def _add(self, key: str, block: Mapping[str, Any], context: Context) -> None:
        extension, at = key.lower(), ("fileHandlers", key)
        if "." in key:
            raise ConfigError(f'must be an extension without a dot, such as "{key.rpartition(".")[2]}"', at=at)
        if extension in self._handlers:
            raise ConfigError("is given twice, as extensions match in any case", at=at)
        if not (handler_class := block.get("class") or _DEFAULT_CLASSES.get(extension)):
            raise ConfigError('needs a "class", such as CSVFileHandler or JsonFileHandler', at=at)
        block = {**block, "class": handler_class}
        handler = self._handlers[extension] = context.create(FileHandler, block, at=at)
        self._blocks[id(handler)] = block

    def find(self, path: str) -> FileHandler | None:
        _, dot, extension = path.rpartition(".")
        return self._handlers.get(extension.lower()) if dot else None

    def find_block(self, path: str) -> Mapping[str, Any] | None:
        """The settings from which another process can make this file's handler."""
        return self._blocks.get(id(self.find(path)))

    def fingerprints(self) -> list[tuple[str, str]]:
        return sorted((extension, handler.fingerprint()) for extension, handler in self._handlers.items())
