"""Migration of an embedded index that another release wrote, or other versions of the stemmers and of Unicode."""

import logging
import sqlite3
from typing import Any

import msgspec

from lucille.embedded.analyzer import ANALYZER_VERSION
from lucille.embedded.format import FULLTEXT_TABLE, RECIPES_TABLE, format_of, read_meta, write_meta
from lucille.embedded.format1_recipes import recover_recipe
from lucille.embedded.texts import finder_for

log = logging.getLogger("lucille")


def bring_up_to_date(database: sqlite3.Connection) -> None:
    """Migrates the file within the caller's transaction, so that a kill leaves it as it was."""
    if format_of(database) == 1:
        _add_recipes(database)
        database.execute("PRAGMA user_version = 2")
    if read_meta(database, "analyzer") != ANALYZER_VERSION:
        if database.execute("SELECT 1 FROM documents LIMIT 1").fetchall():
            log.info("Building the embedded index's terms again, as another version made them")
        _rebuild_fulltext(database)
        write_meta(database, "analyzer", ANALYZER_VERSION)


def recipe_key(database: sqlite3.Connection, as_json: str) -> Any:
    """The key of a recipe, which is added if it is new."""
    database.execute("INSERT OR IGNORE INTO recipes VALUES (NULL, ?)", (as_json,))
    return database.execute("SELECT key FROM recipes WHERE recipe = ?", (as_json,)).fetchone()[0]


def _add_recipes(database: sqlite3.Connection) -> None:
    database.execute(RECIPES_TABLE)
    database.execute("ALTER TABLE documents ADD COLUMN recipe INTEGER NOT NULL DEFAULT 0")
    last_key = 0
    while documents := database.execute(
        "SELECT key, fields, coalesce(title, ''), coalesce(body || char(10) || labels, '')"
        " FROM documents LEFT JOIN fulltext ON fulltext.rowid = key WHERE key > ? ORDER BY key LIMIT 100",
        (last_key,),
    ).fetchall():
        recipes = {key: recover_recipe(msgspec.json.decode(fields), *texts) for key, fields, *texts in documents}
        keys = {each: recipe_key(database, each) for each in set(recipes.values())}
        updates = [(keys[each], key) for key, each in recipes.items()]
        database.executemany("UPDATE documents SET recipe = ? WHERE key = ?", updates)
        last_key = documents[-1][0]


def _rebuild_fulltext(database: sqlite3.Connection) -> None:
    database.execute("DROP TABLE fulltext")
    for statement in FULLTEXT_TABLE:
        database.execute(statement)
    documents = database.execute(
        "SELECT documents.key, fields, recipes.recipe"
        " FROM documents CROSS JOIN recipes ON recipes.key = documents.recipe ORDER BY documents.key"
    )
    database.executemany(
        "INSERT INTO fulltext (rowid, title, body, labels) VALUES (?, ?, ?, ?)",
        ((key, *finder_for(recipe).terms(fields)) for key, fields, recipe in documents),
    )
