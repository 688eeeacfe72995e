"""A connector's `sync` block."""

from lucille.components.settings import Settings, setting


class SyncOptions(Settings):
    """How a connector's source and the index are kept equal."""

    ignore_fields: list[str] = ["file_modification_date", "file_creation_date"]
    """Fields whose change alone does not make a document count as changed."""
    max_delete_share: float = setting(0.5, ge=0, le=1)
    """The share of the documents that one run may delete without `--allow-deletes`."""
    shared_index: bool = False
    """Says that something else writes to the index too, so that documents which no connector claims are no fault."""
