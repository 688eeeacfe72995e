"""What one crawl knows of its URLs. It is kept in a temporary file, so that memory does not grow with the site."""

import sqlite3
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE urls (
    number INTEGER PRIMARY KEY, url TEXT UNIQUE, depth INT, referrer TEXT, redirects INT,
    state INT, target TEXT, page TEXT
);
CREATE TABLE left_out (url TEXT PRIMARY KEY, reason TEXT);
CREATE TABLE claims (key TEXT PRIMARY KEY, copies INT) WITHOUT ROWID;
CREATE TABLE sitemaps (url TEXT PRIMARY KEY) WITHOUT ROWID;
"""


class Link(NamedTuple):
    """A URL to visit, and how it was found."""

    url: str
    depth: int = 0
    referrer: str | None = None
    """The page or sitemap that has the link. It is None for a seed."""
    redirects: int = 0


class State(IntEnum):
    """What became of a URL."""

    QUEUED = 0
    INDEXED = 1
    """Its content is in the index, under this URL or that of a copy."""
    ABSENT = 2
    """It has nothing for the index."""
    FAILED = 3
    ALIAS = 4
    """It redirects to another URL, or names another as canonical."""


class Frontier:
    """A first-in, first-out queue that takes each URL once. One thread uses it."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")  # SQLite deletes a file without a name, also if the process is killed.
        self._db.executescript(_SCHEMA)
        self._last_taken = 0

    def close(self) -> None:
        self._db.close()

    def __contains__(self, url: str) -> bool:
        return self._db.execute("SELECT 1 FROM urls WHERE url = ?", (url,)).fetchone() is not None

    def add(self, link: Link) -> None:
        insert = "INSERT OR IGNORE INTO urls (url, depth, referrer, redirects, state) VALUES (?, ?, ?, ?, ?)"
        self._db.execute(insert, (*link, State.QUEUED))

    def take(self, count: int) -> list[Link]:
        select = "SELECT number, url, depth, referrer, redirects FROM urls WHERE number > ? ORDER BY number LIMIT ?"
        rows = self._db.execute(select, (self._last_taken, count)).fetchall()
        if rows:
            self._last_taken = rows[-1][0]
        return [Link(*row[1:]) for row in rows]

    def set_state(self, url: str, state: State) -> None:
        self._db.execute("UPDATE urls SET state = ? WHERE url = ?", (state, url))

    def add_sitemap(self, url: str) -> bool:
        """Returns whether it is new."""
        return self._db.execute("INSERT OR IGNORE INTO sitemaps VALUES (?)", (url,)).rowcount == 1

    # Aliases

    def set_alias(self, url: str, target: str, page: str | None = None) -> None:
        """`page` is the record of a page that names a canonical URL. A redirect has none."""
        self._db.execute(
            "UPDATE urls SET state = ?, target = ?, page = ? WHERE url = ?", (State.ALIAS, target, page, url)
        )

    def aliases(self) -> Iterator[tuple[str, str | None]]:
        """The URL and the record of each alias: first the pages, then the redirects, which may lead to them."""
        for kind in ("page IS NOT NULL", "page IS NULL"):
            select = f"SELECT number, url, page FROM urls WHERE number > ? AND state = ? AND {kind} ORDER BY 1 LIMIT 1"
            number = 0
            while row := self._db.execute(select, (number, State.ALIAS)).fetchone():
                number, url, page = row
                yield url, page

    def follow_aliases(self, url: str) -> tuple[str, State | None]:
        """The URL that an alias leads to, and its state: ALIAS in a loop, and None if it is no part of the crawl."""
        passed = set()
        while url not in passed:
            passed.add(url)
            row = self._db.execute("SELECT state, target FROM urls WHERE url = ?", (url,)).fetchone()
            if row is None or row[0] != State.ALIAS:
                return url, row and State(row[0])
            url = row[1]
        return url, State.ALIAS

    # Duplicates

    def claim(self, key: str) -> int:
        """Notes that a URL has this address or content. Returns how many other URLs had it first."""
        upsert = "INSERT INTO claims VALUES (?, 0) ON CONFLICT DO UPDATE SET copies = copies + 1 RETURNING copies"
        copies: int = self._db.execute(upsert, (key,)).fetchone()[0]
        return copies

    # What is not visited

    def leave_out(self, url: str, reason: str) -> None:
        self._db.execute("INSERT OR IGNORE INTO left_out VALUES (?, ?)", (url, reason))

    def why_left_out(self, url: str) -> str | None:
        row = self._db.execute("SELECT reason FROM left_out WHERE url = ?", (url,)).fetchone()
        return str(row[0]) if row else None

    def left_out(self) -> list[tuple[str, int, str]]:
        """Each reason, with the number of URLs that it kept out for good, and one of them."""
        select = "SELECT reason, count(*), min(url) FROM left_out WHERE url NOT IN (SELECT url FROM urls) GROUP BY 1"
        return self._db.execute(select).fetchall()
