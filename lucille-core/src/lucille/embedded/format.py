"""The embedded index as a file. docs/embedded-index.md describes it, and every later release must open it."""

import contextlib
import sqlite3
import sys
import uuid
from array import array
from collections.abc import Iterable
from pathlib import Path

from lucille.errors import LucilleError

APPLICATION_ID = int.from_bytes(b"Luci", "big")
FORMAT_VERSION = 2
DEFAULT_INDEX = ""
OWN_VECTOR = -1
"""In `vectors.child`: the vector belongs to the document, not to one of its attached children."""
LOCK_WAIT_SECONDS = 30

RECIPES_TABLE = "CREATE TABLE recipes (key INTEGER PRIMARY KEY, recipe TEXT NOT NULL UNIQUE)"
FULLTEXT_TABLE = (
    # It gets finished terms, so its tokenizer only has to split them at spaces.
    """CREATE VIRTUAL TABLE fulltext USING fts5(
        title, body, labels, content = '', tokenize = "ascii tokenchars '+#_'")""",
    # Each batch makes one segment. Merging 32 at a time, not four, rewrites the terms less than half as often.
    "INSERT INTO fulltext (fulltext, rank) VALUES ('hashsize', 16777216), ('automerge', 32), ('crisismerge', 64)",
)
_TABLES = (
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
    """CREATE TABLE documents (
        key INTEGER PRIMARY KEY, index_name TEXT NOT NULL, id TEXT NOT NULL, fields TEXT NOT NULL,
        recipe INTEGER NOT NULL, UNIQUE (id, index_name))""",
    RECIPES_TABLE,
    *FULLTEXT_TABLE,
    """CREATE TABLE vector_fields (
        key INTEGER PRIMARY KEY, name TEXT NOT NULL, model TEXT NOT NULL, dimensions INTEGER NOT NULL,
        UNIQUE (name, model, dimensions))""",
    """CREATE TABLE vectors (
        document INTEGER NOT NULL, child INTEGER NOT NULL, field INTEGER NOT NULL, vector BLOB NOT NULL,
        UNIQUE (document, child, field))""",
    "CREATE INDEX vectors_by_field ON vectors (field, document, child)",
    "CREATE TABLE lookup_fields (name TEXT PRIMARY KEY) WITHOUT ROWID",
    """CREATE TABLE lookups (
        document INTEGER NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (document, field, value)) WITHOUT ROWID""",
    "CREATE INDEX lookups_by_value ON lookups (field, value)",
)


class NotADatabaseError(LucilleError):
    """The file is no SQLite database at all."""


def connect(path: Path, *, writable: bool = False) -> sqlite3.Connection:
    """Opens an index, or a file that is still empty. Raises LucilleError for any other, which it leaves untouched."""
    # A reader asks for the right to write too, or it could not undo what a killed run left half done. Where the file
    # is protected, SQLite opens it for reading.
    uri = f"{path.resolve().as_uri()}?mode=rw"
    if writable:
        _create_private_file(path.resolve())
    try:
        database = sqlite3.connect(
            uri, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            database.execute(f"PRAGMA query_only = {not writable}")
            _check_format(database, path)
        except BaseException:
            database.close()
            raise
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise NotADatabaseError(f"{path} is not a Lucille index, nor any other SQLite database") from None
        raise LucilleError(f"cannot open the index {path}: {error}") from error
    return database


def _create_private_file(path: Path) -> None:
    """Creates a file that only its owner can read. The files that SQLite puts beside it get the same mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


def format_of(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def read_meta(database: sqlite3.Connection, name: str) -> str | None:
    found = database.execute("SELECT value FROM meta WHERE name = ?", (name,)).fetchone()
    return None if found is None else str(found[0])


def write_meta(database: sqlite3.Connection, name: str, value: str) -> None:
    database.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, value))


def is_empty(database: sqlite3.Connection) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master").fetchone() is None


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if is_empty(database):
        return
    application, version = database.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchone()
    if application != APPLICATION_ID:
        raise LucilleError(f"{path} is an SQLite database, but not a Lucille index; name another file")
    if version > FORMAT_VERSION:
        raise LucilleError(
            f"the index {path} has format {version}, and Lucille reads up to {FORMAT_VERSION}; upgrade lucille-core"
        )


def create_tables(database: sqlite3.Connection) -> None:
    """Makes an empty database an index, within the caller's transaction."""
    for statement in _TABLES:
        database.execute(statement)
    write_meta(database, "identity", str(uuid.uuid4()))
    database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def little_endian(numbers: Iterable[float] | bytes) -> "array[float]":
    """Turns numbers into the stored form of a vector, 32-bit floats, and the stored form back into numbers."""
    vector = array("f", numbers)
    if sys.byteorder == "big":
        vector.byteswap()
    return vector
