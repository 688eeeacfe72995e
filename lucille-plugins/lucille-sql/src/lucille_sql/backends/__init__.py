"""What each database and its driver need beyond SQLAlchemy's defaults."""

from lucille_sql.backends.base import Backend
from lucille_sql.backends.mysql import PyMySQL
from lucille_sql.backends.sqlite import SQLite


def backend_for(driver: str) -> type[Backend]:
    """The backend for the name of an SQLAlchemy driver."""
    if driver == "psycopg":
        from lucille_sql.backends.postgresql import Psycopg  # It imports its driver, which is optional.

        return Psycopg
    return {"pymysql": PyMySQL, "pysqlite": SQLite}.get(driver, Backend)
