"""Documents as JSON Lines."""

from lucille import Operation, Upsert, to_json
from lucille.builtin.indexers.file_indexer import FileIndexer, describe_deletion, with_children


class JSONLIndexer(FileIndexer):
    """Writes each document as one line of JSON.

    Bytes are base64, dates are ISO 8601, and attached children are under `___children`. The file is a log, in which
    a later line overrides an earlier one. A deletion is the line `{"id": "b1", "___deleted": true}`, and a deletion
    by field is `{"___deleted": {"shelf": "b2"}}`. Under `indexer.indexOverrideField`, a line names its index in
    `___index`.

    Example:
        indexer.type: JSONL
        jsonl.path: "out/documents.jsonl"
    """

    config_key = "jsonl"
    record_end = b"\n"

    def record(self, operation: Operation) -> bytes:
        line = with_children(operation) if isinstance(operation, Upsert) else describe_deletion(operation)
        return to_json(line if operation.index is None else {**line, "___index": operation.index})
