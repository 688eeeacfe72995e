"""The definition of an index that `mappingFile` gives."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from lucille import ConfigError, Context
from lucille_bulk.mappings import IndexMapping

_DIGEST = "mapping_file"


@dataclass(frozen=True)
class MappingFile:
    """The settings, mappings and aliases with which an index is created."""

    content: dict[str, Any]

    @classmethod
    def read(cls, context: Context, uri: str) -> "MappingFile":
        try:
            content = json.loads(context.read_text(uri))
        except (OSError, ValueError) as error:
            raise ConfigError(f"cannot be read as JSON from {uri}: {error}", at="mappingFile") from None
        if not isinstance(content, dict) or not isinstance(content.get("mappings", {}), dict):
            raise ConfigError("must hold a JSON object", at="mappingFile")
        return cls(content if content.keys() & {"aliases", "mappings", "settings"} else {"mappings": content})

    def definition(self) -> dict[str, Any]:
        """The body that creates an index, which notes the file's digest."""
        mappings = self._mapping().body | {"_meta": self._mapping().meta_with({_DIGEST: self._digest()})}
        return self.content | {"mappings": mappings}

    def difference_from(self, present: IndexMapping) -> str | None:
        """What shows that an index was not made from this file, if anything does."""
        found = present.fields()
        changed = [
            name
            for name, wanted in self._mapping().fields().items()
            if "properties" not in wanted and _essentials(wanted) != _essentials(found.get(name, {}))
        ]
        if _DIGEST not in present.notes:
            return f"the index maps {', '.join(changed)} otherwise" if changed else None
        if present.notes[_DIGEST] == self._digest():
            return None
        return "the file has changed since the index was created" + (f", in {', '.join(changed)}" if changed else "")

    def _mapping(self) -> IndexMapping:
        return IndexMapping("", self.content.get("mappings", {}))

    def _digest(self) -> str:
        return hashlib.sha256(json.dumps(self.content, sort_keys=True).encode()).hexdigest()[:16]


def _essentials(mapping: dict[str, Any]) -> list[str]:
    """The server leaves defaults out and respells values, so only these compare reliably."""
    return [str(mapping.get("type", "object")), *(str(mapping.get(key)) for key in ("analyzer", "dimension"))]
