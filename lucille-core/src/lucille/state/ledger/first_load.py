"""Fills an empty ledger without its indexes of keys, and builds them afterwards.

Ids come in no order, so each would cost a page written to disk. Sorting them all once is several times cheaper.
While the indexes are missing, so are the flags of shared ids. Both come in one commit, which whoever next needs them
makes if the run is killed. The statements are SQLite's.
"""

from lucille.state.schema import KEY_INDEXES
from lucille.state.statements import Sql
from lucille.state.store import JobState

MOST_DEFERRED_ROWS = 10_000_000
"""Other runs wait for the store while the indexes are built, and not for ever."""

_HAS_INDEXES = f"SELECT 1 FROM sqlite_master WHERE name = '{next(iter(KEY_INDEXES))}'"
_FLAG_SHARED = [
    """UPDATE lucille_documents SET shared = 1
       WHERE key IN (SELECT key FROM lucille_documents GROUP BY key HAVING count(*) > 1)""",
    """UPDATE lucille_documents SET shared = 1 WHERE (source, number) IN (
           SELECT source, document FROM lucille_claims
           WHERE place IN (SELECT place FROM lucille_claims GROUP BY place HAVING count(*) > 1))""",
]


def begin_first_load(state: JobState) -> None:
    """Drops the indexes of keys for a first load, unless the ledger has any job's rows."""
    if state.defers_indexes:
        with state.transaction(durable=False) as sql:
            if not list(sql.execute("SELECT 1 FROM lucille_items LIMIT 1")):
                for name in KEY_INDEXES:
                    sql.execute(f"DROP INDEX IF EXISTS {name}")


def is_first_load(state: JobState, sql: Sql) -> bool:
    """Whether a first load is under way. Ask in each transaction, since another run may end it."""
    return state.defers_indexes and not list(sql.execute(_HAS_INDEXES))


def end_first_load(state: JobState) -> None:
    """Builds the indexes of keys if a first load was begun, and else writes nothing.

    Call it before anything is looked up by key.
    """
    if state.defers_indexes and state.exists() and not state.query(_HAS_INDEXES):
        with state.transaction() as sql:
            if is_first_load(state, sql):
                build_indexes(sql)


def build_indexes(sql: Sql) -> None:
    ((temp_store,),) = sql.execute("PRAGMA temp_store")
    sql.execute("PRAGMA temp_store = FILE")  # Or all keys are sorted in memory.
    for statement in [*KEY_INDEXES.values(), *_FLAG_SHARED]:
        sql.execute(statement)
    sql.execute(f"PRAGMA temp_store = {temp_store}")
