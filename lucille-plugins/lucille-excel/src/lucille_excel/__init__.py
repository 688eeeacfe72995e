"""Excel and OpenDocument workbooks for Lucille."""
