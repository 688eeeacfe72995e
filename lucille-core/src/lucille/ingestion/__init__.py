"""What `lucille.ingest` needs to make a run of the caller's own iterable, functions and objects."""

from lucille.ingestion.config import StageLike, ingestion_config
from lucille.ingestion.connector import IterableConnector
from lucille.ingestion.frames import Frame

__all__ = ["Frame", "IterableConnector", "StageLike", "ingestion_config"]
