"""The SQL that limits the user's query to the rows from a cursor on."""

import re
from typing import Any

from lucille_sql.database import Database


class Subquery:
    """The user's query inside one that limits and sorts it. Planners push the limit down to an index on the column."""

    def __init__(self, database: Database, setting: str, sql: str) -> None:
        self._database, self._setting = database, setting
        unterminated = re.sub(r";\s*(?:--[^\n']*\s*)*\Z", "", sql)
        self._rows = f"(\n{unterminated}\n) lucille_rows"
        with database.query(setting, [f"SELECT * FROM {self._rows} WHERE 1 = 0"]) as self._shape:
            pass

    def has(self, column: str) -> bool:
        return column.lower() in map(str.lower, self._shape.labels)

    def reaches(self, column: str, bound: Any) -> bool:
        """Whether any row has a value of `bound` or more."""
        name = self._quoted(column, "cursorColumn")
        pieces = [f"SELECT count(*) FROM {self._rows} WHERE {name} >= ", ""]
        with self._database.query(self._setting, pieces, [bound]) as result:
            return any(count for rows in result.batches for (count,) in rows)

    def since(self, column: str, *, bounded: bool) -> list[str]:
        """The pieces around the bound's placeholder. Rows at the bound are read again, as more may have joined them."""
        name = self._quoted(column, "cursorColumn")
        select = f"SELECT * FROM {self._rows}"
        return [f"{select} WHERE {name} IS NULL OR {name} >= ", ""] if bounded else [select]

    def ordered_by(self, **columns: str) -> str:
        """An ORDER BY clause. Each keyword is the setting that names the column."""
        return f" ORDER BY {', '.join(self._quoted(column, setting) for setting, column in columns.items())}"

    def _quoted(self, column: str, setting: str) -> str:
        return self._database.quote(self._shape.labels[self._shape.position(column, setting)])
