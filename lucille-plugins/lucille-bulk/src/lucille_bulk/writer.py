"""Bulk requests that reach each document in the index where it lives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from lucille import Failure, IndexerError, StoredId, to_json
from lucille_bulk.client import Client, describe_refusal
from lucille_bulk.layout import Copy, Layout

_ROLLED_OVER = re.compile(r"-(?!000001)\d{6}$")
_ONLY_CREATE = "op_type of create are allowed in data streams"
_NOT_THE_CLUSTER = (301, 302, 307, 308, 404, 405)


@dataclass(slots=True)
class Change:
    """One operation in the bulk API's terms."""

    position: int
    action: str
    """`index`, `update` or `delete`."""
    target: dict[str, Any]
    """The action's parameters, such as `_index` and `_id`."""
    body: bytes | None = None

    def redirected(self, action: str, **parameters: Any) -> "Change":
        return Change(self.position, action, self.target | parameters, None if action == "delete" else self.body)


class Writer:
    """Writes to one name, and follows it when it rolls over or turns out to be a data stream."""

    def __init__(self, client: Client, layout: Layout, *, refresh: bool) -> None:
        self._client = client
        self._path = "/_bulk?refresh=true" if refresh else "/_bulk"
        self._seen_indexes: set[str | None] = {None, layout.name}
        self.layout = layout

    def write(self, changes: Sequence[Change]) -> list[Failure]:
        while True:
            placed = self._place(changes) if self.layout.needs_lookup else changes
            results = self._post(placed)
            if not self._follow_layout(results):
                failures = (self._failure(*each) for each in zip(placed, results, strict=True) if "error" in each[1])
                return [failure for failure in failures if failure is not None]

    def _place(self, changes: Sequence[Change]) -> list[Change]:
        wanted = [StoredId(change.target["_id"], change.target.get("routing")) for change in changes]
        copies = self.layout.find_copies(self._client, wanted)
        if copies is None:
            if not self.layout.is_stream or any(change.action != "index" for change in changes):
                raise self._cannot_look()
            copies = [[] for _ in changes]  # A user who may only append can do so.
        return [placed for each in zip(changes, copies, strict=True) for placed in self._place_one(*each)]

    def _place_one(self, change: Change, copies: list[Copy]) -> list[Change]:
        is_stream = self.layout.is_stream
        if is_stream and change.action == "update":
            raise IndexerError(f"{self.layout.name} is a data stream, which cannot merge: take update out", fatal=True)
        if not copies:
            if is_stream and change.action == "delete":
                return [change.redirected("delete", _index=list(self.layout.settings)[-1])]
            return [change.redirected("create") if is_stream else change]
        oldest, *duplicates = copies
        revision = {"if_seq_no": oldest.seq_no, "if_primary_term": oldest.primary_term} if is_stream else {}
        removals = [change.redirected("delete", _index=duplicate.index) for duplicate in duplicates]
        return [change.redirected(change.action, _index=oldest.index, **revision), *removals]

    def _post(self, changes: Sequence[Change]) -> list[dict[str, Any]]:
        lines = []
        for change in changes:
            lines.append(to_json({change.action: change.target}))
            if change.body is not None:
                lines.append(change.body)
        try:
            answer = self._client.post_lines(self._path, lines)
        except IndexerError as error:
            if error.status in _NOT_THE_CLUSTER:
                raise IndexerError(f"{error}. Check that url is the cluster's", fatal=True) from None
            raise
        results = [result for item in answer.get("items", ()) for result in item.values()]
        if len(results) != len(changes):
            message = f"{self._client.address} answered for {len(results)} of {len(changes)} operations"
            raise IndexerError(message, fatal=True)
        return results

    def _follow_layout(self, results: list[dict[str, Any]]) -> bool:
        """Reads the layout again if the results show that it has changed. True means that they must be sent again."""
        before = self.layout
        unknown = {result.get("_index") for result in results} - self._seen_indexes - before.settings.keys()
        is_stream = any(_ONLY_CREATE in str(result["error"]) for result in results if "error" in result)
        if not unknown and (before.is_stream or not is_stream):
            return False
        after = Layout.read(self._client, before.name)
        after.is_stream = after.is_stream or before.is_stream or is_stream
        if not after.settings and not after.is_stream and any(_ROLLED_OVER.search(str(each)) for each in unknown):
            raise self._cannot_look()
        self.layout = after
        self._seen_indexes |= unknown
        has_rolled_over = len(after.settings) > 1 and after.settings.keys() != before.settings.keys()
        return has_rolled_over or after.is_stream != before.is_stream

    def _failure(self, change: Change, result: dict[str, Any]) -> Failure | None:
        status, index = result["status"], change.target["_index"]
        reason = f"{status} {describe_refusal(result['error'])}"
        if change.action == "delete" and status == 404:
            return None
        if index != self.layout.name and status == 403:
            raise IndexerError(f'cannot change "{change.target["_id"]}" where it is, in {index}: {reason}', fatal=True)
        if status == 409 and "if_seq_no" in change.target:
            return Failure(change.position, reason, 503)  # It changed since it was looked up, so look again.
        return Failure(change.position, reason, status)

    def _cannot_look(self) -> IndexerError:
        return IndexerError(
            f"{self.layout.name} stands for several indexes, so an update or a delete must first find its document. "
            "Let this user read them (the privileges read and view_index_metadata), or name one index",
            fatal=True,
        )
