"""The CSV handler: `layout` finds the separator and the header, and `reading` goes through the rows."""
