"""Sharing an SQLite file between lanes and runs."""

import sqlite3
import time


def use_write_ahead_log(database: sqlite3.Connection) -> None:
    """Switches to WAL mode, and waits up to the connection's timeout for another writer.

    SQLite itself does not wait here, so of two that open a file at once, one would fail with "database is locked".
    """
    (milliseconds,) = database.execute("PRAGMA busy_timeout").fetchone()
    deadline = time.monotonic() + milliseconds / 1000
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
        else:
            return
