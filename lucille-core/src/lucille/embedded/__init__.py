"""The embedded index: one SQLite file, which SQLiteIndexer writes and EmbeddedIndex reads."""

from lucille.components.search import Hit
from lucille.embedded.reader import EmbeddedIndex, VectorBatch, VectorField

__all__ = ["EmbeddedIndex", "Hit", "VectorBatch", "VectorField"]
