"""Reaching a PostgreSQL server, and telling what its errors mean for a run."""

import re
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from lucille import IndexerError

Connection = psycopg.Connection[tuple[Any, ...]]

# An error while connecting has no SQLSTATE.
_REFUSED_LOGIN = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|certificate|permission denied"
    r"|not permitted to log in|does not support SSL|invalid \w+ value|no such (database|user)"
)
_BLAMES_THE_DATA = ("21", "22", "23", "54", "P0001")
_STATEMENT_TIMEOUT = "57014"
_NO_PRIVILEGE = "42501"
_MAY_PASS = ("08", "25006", "40", "53", "55P03", "57")


def parse_url(url: str) -> dict[str, Any]:
    """libpq's parameters. Raises ValueError, which never repeats the URL."""
    try:
        parameters = conninfo_to_dict(url.removeprefix("jdbc:"))
    except psycopg.Error:
        parameters = {}
    # An @ or / in a password moves the rest of it into the host, the port or the database, which messages show.
    place = f"{parameters.get('host', '')}{parameters.get('dbname', '')}"
    if not parameters or "@" in place or not re.fullmatch(r"[\d,]*", str(parameters.get("port", ""))):
        raise ValueError(
            "must look like postgresql://user:password@host:5432/database, with only libpq's parameters after a ?; "
            "percent-encode @, / and % in the password"
        )
    return parameters


def describe_server(parameters: dict[str, Any]) -> str:
    """Its URL, without secrets."""
    host = parameters.get("host") or parameters.get("service", "")
    return f"postgresql://{host}:{parameters.get('port', 5432)}/{parameters.get('dbname', '')}"


def connect(parameters: dict[str, Any], timeout: float) -> Connection:
    """A connection in autocommit mode. Its placeholders are `$1`, so that a `%` in a name means nothing."""
    defaults: dict[str, Any] = {
        "application_name": "lucille",
        "connect_timeout": max(2, round(timeout)),
        "keepalives_idle": max(1, round(timeout)),
        "keepalives_interval": 10,
        "tcp_user_timeout": round(2000 * timeout),
    }
    parameters = defaults | parameters | {"client_encoding": "utf8"}
    # Behind a pooler in transaction mode, a prepared statement would be on another connection by the next batch.
    return psycopg.connect(autocommit=True, cursor_factory=psycopg.RawCursor, prepare_threshold=None, **parameters)


def as_indexer_error(error: psycopg.Error, server: str) -> IndexerError:
    reason = " ".join((error.diag.message_primary or str(error)).split())
    state = error.sqlstate or ""
    if state.startswith(_BLAMES_THE_DATA) or isinstance(error, psycopg.DataError):
        return IndexerError(f"PostgreSQL refused it: {reason}", retryable=False)
    if state == _STATEMENT_TIMEOUT:  # The batch may be too large, so it is tried again and then halved.
        return IndexerError(f"{server}: {reason}", status=408, retryable=True)
    if state == _NO_PRIVILEGE:
        return IndexerError(f"{server}: {reason}", status=403, fatal=True)
    lost = not state and isinstance(error, psycopg.OperationalError) and not _REFUSED_LOGIN.search(reason)
    may_pass = lost or state.startswith(_MAY_PASS)
    return IndexerError(f"{server}: {reason}", retryable=may_pass, fatal=not may_pass)
