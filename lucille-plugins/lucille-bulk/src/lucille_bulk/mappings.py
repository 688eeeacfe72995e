"""An index's mapping as the server reports it, with the notes that Lucille keeps in its `_meta`."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lucille_bulk.client import Client, index_path

TEXT_TYPES = ("text", "match_only_text", "search_as_you_type")
_NOTES = "lucille"


@dataclass(frozen=True)
class IndexMapping:
    """The mapping of one concrete index."""

    index: str
    body: dict[str, Any]

    @classmethod
    def read_all(cls, client: Client, name: str) -> list["IndexMapping"]:
        """Those of the indexes that a name stands for, by name. Empty if the user may not see them."""
        found = client.call("GET", f"{index_path(name)}/_mapping", allow=(403, 404)) or {}
        return [
            cls(index, described["mappings"])
            for index, described in sorted(found.items())
            if isinstance(described, dict) and "mappings" in described
        ]

    @classmethod
    def read(cls, client: Client, name: str) -> "IndexMapping | None":
        """That of the last index, which after a rollover is the one that takes new documents."""
        found = cls.read_all(client, name)
        return found[-1] if found else None

    @property
    def properties(self) -> dict[str, Any]:
        return dict(self.body.get("properties", {}))

    @property
    def is_dynamic(self) -> bool:
        """Whether the server maps the fields that it does not know."""
        return str(self.body.get("dynamic", "true")).lower() == "true"

    @property
    def notes(self) -> dict[str, Any]:
        return dict(self.body.get("_meta", {}).get(_NOTES, {}))

    def meta_with(self, notes: dict[str, Any]) -> dict[str, Any]:
        """A whole `_meta` with these notes, as the server replaces it and does not merge."""
        return {**self.body.get("_meta", {}), _NOTES: notes}

    def fields(self) -> dict[str, dict[str, Any]]:
        """Each field's mapping by its dotted path, with subfields. A plain query cannot reach into nested objects."""
        return dict(_walk(self.properties, ""))

    def exact_field(self, name: str) -> str | None:
        """The field itself, or for text its keyword subfield. None for text that has no such subfield."""
        mapping = self.fields().get(name, {})
        if mapping.get("type") not in TEXT_TYPES:
            return name
        keywords = [key for key, each in mapping.get("fields", {}).items() if each.get("type") == "keyword"]
        return f"{name}.{keywords[0]}" if keywords else None


def _walk(properties: dict[str, Any], prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for name, mapping in properties.items():
        yield prefix + name, mapping
        if mapping.get("type") != "nested":
            yield from _walk(mapping.get("properties") or mapping.get("fields") or {}, f"{prefix}{name}.")
