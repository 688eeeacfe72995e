"""The rules that every handler of tables shares: which row is the header, what the fields are called, and the ids.

A handler subclasses `TableHandler`, and gives the rows of each table to its `read_table`.
"""

from lucille.tables.handler import TableHandler, TableOptions
from lucille.tables.header import SAMPLE_ROWS, AmbiguousHeader, SampleRow, find_header, refuse_record, sample_rows
from lucille.tables.ids import IdRule
from lucille.tables.rows import RowMapper

__all__ = [
    "SAMPLE_ROWS",
    "AmbiguousHeader",
    "IdRule",
    "RowMapper",
    "SampleRow",
    "TableHandler",
    "TableOptions",
    "find_header",
    "refuse_record",
    "sample_rows",
]
