"""The inside of the embedded index. SQLiteIndexer writes it, and `lucille.EmbeddedIndex` reads it."""
