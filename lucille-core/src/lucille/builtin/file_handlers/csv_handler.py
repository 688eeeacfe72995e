"""Where the entry point still looks for the CSV handler."""

from lucille.builtin.file_handlers.csv.handler import CSVFileHandler

__all__ = ["CSVFileHandler"]
