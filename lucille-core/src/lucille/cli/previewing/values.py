"""A field's value on one line."""

import json
import os
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from lucille.cli.terminal import printable
from lucille.config.secrets import Scrubber
from lucille.java import as_text

_UNITS: dict[type, str] = {str: "characters", list: "values", dict: "keys"}
_CONTEXT = 15
"""How many characters are shown before the place where two long values part."""


@dataclass(frozen=True)
class ValueWriter:
    """Writes values as JSON does, so that `"12"`, `12` and `["12"]` look different."""

    scrub: Scrubber
    width: int | None
    """None shows every value whole."""

    def one(self, value: Any) -> str:
        return self._cut(self._spell(value), value, self.width)

    def change(self, old: Any, new: Any) -> str:
        before, after = self._spell(old), self._spell(new)
        width = self.width
        if width is not None and len(before) + len(after) > width:
            width //= 2
            common = len(os.path.commonprefix([before, after]))  # noqa: RUF071 - these are not paths
            if common > width - _CONTEXT:
                before, after = (f"…{text[common - _CONTEXT :]}" for text in (before, after))
        return f"{self._cut(before, old, width)} → {self._cut(after, new, width)}"

    def _spell(self, value: Any) -> str:
        return printable(self.scrub.mask_secrets(_spell(value)))

    @staticmethod
    def _cut(text: str, value: Any, width: int | None) -> str:
        if width is None or len(text) <= width:
            return text
        unit = _UNITS.get(type(value))
        return f"{text[:width]}…" + (f" ({len(value):,} {unit})" if unit else "")


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_spell(key)}: {_spell(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, datetime):
        return f"<date {as_text(value)}>"
    if isinstance(value, str | int | float | None):
        return json.dumps(value, ensure_ascii=False)
    return repr(value)
