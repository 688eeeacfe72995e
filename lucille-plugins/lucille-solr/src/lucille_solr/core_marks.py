"""Sync's marks for a standalone core, whose index has no place for them.

They are kept in the core's request parameters, which a restore leaves as they are. So each mark carries the time of the
index's last commit, and counts as gone once the index is older than that.
"""

from typing import Any

from lucille import IndexerError, to_json
from lucille_solr.client import NOT_FOUND, SolrClient, collection_path

_PARAMETER_SET = "lucille_marks"
# The user may lack the right, and the configuration may be read-only.
_NO_SUCH_PLACE = (400, 403, 500, *NOT_FOUND)


class CoreMarks:
    """The marks of one core, over one run."""

    def __init__(self, client: SolrClient, core: str) -> None:
        self._client = client
        self._core = core
        self._first_commit_time: int | None = None
        self._written: set[str] = set()

    def note_age(self) -> int:
        """The time of the last commit before this run, whose own writes would hide a restore from later connectors."""
        if self._first_commit_time is None:
            self._first_commit_time = self._commit_time()
        return self._first_commit_time

    def read(self, key: str) -> str | None:
        if (stored := self._stored().get(f"{self._core}.{key}")) is None:
            return None
        value, _, commit_time = str(stored).partition("@")
        return value if key in self._written or self.note_age() >= int(commit_time) else None

    def write(self, key: str, value: str) -> None:
        action = "update" if self._stored() else "set"
        command = {action: {_PARAMETER_SET: {f"{self._core}.{key}": f"{value}@{self._commit_time()}"}}}
        if self._call("POST", "/config/params", to_json(command)):
            self._written.add(key)

    def _stored(self) -> dict[str, Any]:
        answer = self._call("GET", "/config/params")
        return dict(answer.get("response", {}).get("params", {}).get(_PARAMETER_SET, {}))

    def _commit_time(self) -> int:
        index = self._call("GET", "/admin/luke", show="index", numTerms=0).get("index", {})
        return int(index.get("userData", {}).get("commitTimeMSec", 0))

    def _call(self, method: str, path: str, body: bytes | None = None, **params: object) -> dict[str, Any]:
        try:
            content_type = "application/json" if body else ""
            return dict(self._client.call(method, collection_path(self._core) + path, body, content_type, **params))
        except IndexerError as error:
            if error.status not in _NO_SUCH_PLACE:
                raise
            return {}
