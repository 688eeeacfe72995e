"""Converts from and to pyhocon's `ConfigTree`. pyhocon is slow to import, so only a call that needs it does."""

import json
import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def is_config_tree(value: object) -> bool:
    pyhocon = sys.modules.get("pyhocon")  # Whoever has made a ConfigTree has imported it.
    return pyhocon is not None and isinstance(value, pyhocon.ConfigTree)


def from_config_tree(tree: Any) -> dict[str, Any]:
    """The plain values of a resolved tree."""
    from pyhocon.config_tree import NoneValue

    def convert(value: Any) -> Any:
        if isinstance(value, dict):
            # A tree's own `items` takes each key for a path, and keeps the quotes of one that is not.
            return {key.strip('"'): convert(item) for key, item in dict.items(value)}
        if isinstance(value, list):
            return [convert(item) for item in value]
        # pyhocon makes `5 minutes` a timedelta, or dateutil's relativedelta. Settings read a duration from text.
        if hasattr(value, "microseconds"):
            duration = (_EPOCH + value) - _EPOCH
            return f"{duration // timedelta(milliseconds=1)} ms"
        return None if isinstance(value, NoneValue) else value

    converted: dict[str, Any] = convert(tree)
    return converted


def to_hocon(values: Mapping[str, Any]) -> str:
    """HOCON text that reads back as the same values."""
    from pyhocon import ConfigTree, HOCONConverter

    class WrittenTree(ConfigTree):  # type: ignore[misc]
        def items(self) -> Any:
            return dict.items(self)  # A tree's own `items` would look up each key as a path.

    def convert(value: Any) -> Any:
        if isinstance(value, Mapping):
            return WrittenTree((_written_key(key), convert(item)) for key, item in value.items())
        if isinstance(value, list):
            return [convert(item) for item in value]
        if isinstance(value, str) and "\n" in value and '"""' in value:
            return _Verbatim(json.dumps(value, ensure_ascii=False))  # pyhocon escapes nothing in several lines.
        return value

    return str(HOCONConverter.to_hocon(convert(values)))


def _written_key(key: str) -> str:
    """The key, in quotes if it needs them, since pyhocon adds none."""
    is_plain = re.fullmatch(r"[A-Za-z0-9_-]+", key) and key != "include"
    return key if is_plain else json.dumps(key, ensure_ascii=False)


class _Verbatim:
    """A value that is already written as HOCON."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __str__(self) -> str:
        return self._text
