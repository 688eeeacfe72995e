"""The indexes that one name stands for, and which of them holds a document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from lucille import IndexerError, StoredId
from lucille_bulk.client import Client, describe_refusal, index_path


@dataclass(frozen=True)
class Copy:
    """A stored document's place and its revision there."""

    index: str
    seq_no: int | None
    primary_term: int | None


@dataclass
class Layout:
    """What is behind a name: one index, or the several of a rollover alias or a data stream."""

    name: str
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Some settings of each index, the oldest index first. It is empty if there is none, or the user may not see it."""
    is_stream: bool = False

    @classmethod
    def read(cls, client: Client, name: str) -> "Layout":
        path = f"{index_path(name)}/_settings/index.uuid,index.creation_date,index.knn"
        found = client.call("GET", path, allow=(403, 404)) or {}
        settings = {index: described.get("settings", {}).get("index", {}) for index, described in found.items()}
        by_age = sorted(settings, key=lambda index: (int(settings[index].get("creation_date", 0)), index))
        is_stream = any(index.startswith(".ds-") and index != name for index in by_age)
        return cls(name, {index: settings[index] for index in by_age}, is_stream)

    @property
    def needs_lookup(self) -> bool:
        """Whether a write to the name could miss the stored document, which only the newest index is asked for."""
        return self.is_stream or len(self.settings) > 1

    def identity(self) -> str | None:
        """The oldest index's UUID, which a rollover keeps. It changes when that index goes, with its documents."""
        return next((settings.get("uuid") for settings in self.settings.values()), None)

    def find_copies(self, client: Client, wanted: Sequence[StoredId]) -> list[list[Copy]] | None:
        """Each document's copies, the oldest first, refreshed or not. None if the user may not read them."""
        if not self.settings:
            return None
        requests = [
            {"_index": index, "_id": each.id, "_source": False, **({"routing": each.routing} if each.routing else {})}
            for each in wanted
            for index in self.settings
        ]
        if (answer := client.call("POST", "/_mget", {"docs": requests}, allow=[403])) is None:
            return None
        if len(entries := answer.get("docs", ())) != len(requests):
            raise IndexerError(f"{client.address} did not say which index of {self.name} has each id", fatal=True)
        copies: list[list[Copy]] = [[] for _ in wanted]
        for number, entry in enumerate(entries):
            reason = describe_refusal(entry["error"]) if "error" in entry else ""
            if "security_exception" in reason:
                return None
            if reason and not reason.startswith(("index_not_found_exception", "routing_missing_exception")):
                raise IndexerError(f"cannot look for documents in {entry['_index']}: {reason}", retryable=True)
            if entry.get("found"):
                copy = Copy(entry["_index"], entry.get("_seq_no"), entry.get("_primary_term"))
                copies[number // len(self.settings)].append(copy)
        return copies
