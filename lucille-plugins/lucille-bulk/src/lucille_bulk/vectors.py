"""How an engine maps vectors and searches them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from lucille import SearchQuery


class VectorSupport(ABC):
    """One engine's vector fields. OpenSearch and Elasticsearch spell them differently."""

    field_type: ClassVar[str]
    length_key: ClassVar[str]
    """The parameter of a field's mapping that holds its length."""
    index_settings: ClassVar[Mapping[str, str]] = {}
    """What an index must be created with to take such fields, by name below `index.`."""

    @abstractmethod
    def mappings(self, length: int) -> list[dict[str, Any]]:
        """Mappings for a field that is searched by cosine. Each is tried if the server refuses the one before."""

    @abstractmethod
    def search_body(
        self, query: SearchQuery, mapping: Mapping[str, Any], settings: Mapping[str, Any], passing: dict[str, Any]
    ) -> dict[str, Any]:
        """The request for the nearest among the documents that match `passing`, given the field's mapping."""

    def suits(self, settings: Mapping[str, Any]) -> bool:
        return all(settings.get(name) == value for name, value in self.index_settings.items())
