"""SQLite, whose columns are read by their declared types."""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from lucille_sql.backends.base import Backend, Reader
from lucille_sql.values import decode_text, parse_json


class SQLite(Backend):
    def set_up(self) -> None:
        self.driver.text_factory = decode_text  # By default, one cell that is not UTF-8 ends the whole query.

    def check(self, pieces: Sequence[str]) -> None:
        self.driver.execute(f"EXPLAIN {'NULL'.join(pieces)}").close()

    def run_script(self, sql: str) -> None:
        self.driver.executescript(sql)

    def wall_clock(self) -> datetime:
        [now] = self.driver.execute("SELECT min(datetime('now'), datetime('now', 'localtime'))").fetchone()
        return datetime.fromisoformat(now)

    def readers(self, pieces: Sequence[str], description: Sequence[Sequence[Any]]) -> dict[int, Reader]:
        # sqlite3 does not tell a result's declared types, but those of a view can be asked for.
        view = f"lucille_columns_{abs(hash(tuple(pieces)))}"
        try:
            self.driver.execute(f"CREATE TEMP VIEW IF NOT EXISTS {view} AS {'NULL'.join(pieces)}")
        except sqlite3.Error:
            return {}  # It is not a SELECT.
        by_type = _READERS | {"JSON": _json_if_text} if self.options.parse_json else _READERS
        columns = self.driver.execute("SELECT cid, upper(type) FROM pragma_table_info(?)", (view,))
        return {n: reader for n, kind in columns if (reader := by_type.get(kind.partition("(")[0].strip()))}


def _boolean_if_0_or_1(value: Any) -> Any:
    return bool(value) if value in (0, 1) else value


def _float_if_exact(value: Any) -> Any:
    return float(value) if isinstance(value, int) and float(value) == value else value


def _timestamp_if_iso(value: Any) -> Any:
    try:
        return datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return value


def _json_if_text(value: Any) -> Any:
    return parse_json(value) if type(value) is str else value


_READERS: dict[str, Reader] = {
    "BOOLEAN": _boolean_if_0_or_1,
    "DECIMAL": _float_if_exact,
    "NUMERIC": _float_if_exact,
    "DATE": _timestamp_if_iso,
    "DATETIME": _timestamp_if_iso,
    "TIMESTAMP": _timestamp_if_iso,
}
