"""The state store's tables. A change here needs a new format version, and a tested migration to it."""

from lucille.errors import StateError
from lucille.state.statements import Sql

FORMAT_VERSION = 3

# Text that comes from a source is stored as bytes, since it may hold NUL or half of a surrogate pair.
_TABLES = [
    "CREATE TABLE IF NOT EXISTS lucille_format (version INTEGER PRIMARY KEY)",
    """CREATE TABLE IF NOT EXISTS lucille_dead_letters (
        job TEXT NOT NULL,
        key {bytes} NOT NULL,
        id {bytes} NOT NULL,
        connector TEXT NOT NULL,
        failed_id {bytes} NOT NULL,
        step TEXT NOT NULL,
        reason {bytes} NOT NULL,
        item {bytes},
        run_id TEXT NOT NULL,
        failed_at TEXT NOT NULL,
        document {bytes},
        PRIMARY KEY (job, key, connector)
    )""",
    "CREATE INDEX IF NOT EXISTS lucille_rejections ON lucille_dead_letters (job, item) WHERE document IS NULL",
    """CREATE TABLE IF NOT EXISTS lucille_sources (
        source BIGINT PRIMARY KEY,
        run INTEGER NOT NULL,
        fingerprint TEXT NOT NULL,
        index_identity TEXT,
        valid_from INTEGER NOT NULL,
        redo_reason TEXT NOT NULL,
        saved_cursor TEXT,
        baseline BIGINT NOT NULL,
        routed INTEGER NOT NULL
    )""",
    """CREATE TABLE IF NOT EXISTS lucille_runs (
        source BIGINT NOT NULL,
        run INTEGER NOT NULL,
        run_id TEXT NOT NULL,
        started_at TEXT NOT NULL,
        PRIMARY KEY (source, run)
    ) {clustered}""",
    """CREATE TABLE IF NOT EXISTS lucille_items (
        source BIGINT NOT NULL,
        number BIGINT NOT NULL,
        key {bytes} NOT NULL,
        version {bytes},
        run INTEGER NOT NULL,
        documents BIGINT NOT NULL,
        strays BIGINT NOT NULL,
        leftovers INTEGER NOT NULL,
        missed INTEGER NOT NULL,
        read_at DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (source, number)
    ) {clustered}""",
    """CREATE TABLE IF NOT EXISTS lucille_documents (
        source BIGINT NOT NULL,
        number BIGINT NOT NULL,
        key {bytes} NOT NULL,
        item BIGINT NOT NULL,
        hash {bytes},
        outcome INTEGER NOT NULL,
        run INTEGER NOT NULL,
        live_from INTEGER,
        untidy INTEGER,
        shared INTEGER NOT NULL DEFAULT 0,
        refused INTEGER NOT NULL DEFAULT 0,
        location {bytes},
        PRIMARY KEY (source, number)
    ) {clustered}""",
    "CREATE INDEX IF NOT EXISTS lucille_documents_by_item ON lucille_documents (source, item, number)",
    "CREATE INDEX IF NOT EXISTS lucille_shared ON lucille_documents (source, shared, number) WHERE shared = 1",
    "CREATE INDEX IF NOT EXISTS lucille_untidy ON lucille_documents (source, untidy, number) WHERE untidy = 1",
    """CREATE TABLE IF NOT EXISTS lucille_claims (
        source BIGINT NOT NULL,
        document BIGINT NOT NULL,
        place {bytes} NOT NULL,
        variant BIGINT NOT NULL,
        detail TEXT,
        run INTEGER NOT NULL,
        PRIMARY KEY (source, document, place, variant)
    ) {clustered}""",
]
KEY_INDEXES = {
    name: f"CREATE INDEX IF NOT EXISTS {name} ON {columns}"
    for name, columns in [
        ("lucille_items_by_key", "lucille_items (key)"),
        ("lucille_documents_by_key", "lucille_documents (key)"),
        ("lucille_claims_by_place", "lucille_claims (place)"),
    ]
}


_UPGRADES = {
    2: [
        "ALTER TABLE lucille_sources ADD COLUMN job TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN target TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN config TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN host TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN reading TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN baseline_item BIGINT",
        "ALTER TABLE lucille_sources ADD COLUMN mark_key TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN mark TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN next_mark TEXT",
        "ALTER TABLE lucille_sources ADD COLUMN unchecked INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE lucille_items ADD COLUMN stray_digests {bytes}",
        "ALTER TABLE lucille_claims ADD COLUMN kind INTEGER",
        """CREATE TABLE lucille_item_data (
            source BIGINT NOT NULL,
            item BIGINT NOT NULL,
            data TEXT NOT NULL,
            PRIMARY KEY (source, item)
        )""",
        """CREATE TABLE lucille_finished (
            place {bytes} NOT NULL,
            source BIGINT NOT NULL,
            PRIMARY KEY (place, source)
        ) {clustered}""",
        """CREATE TABLE lucille_children (
            source BIGINT NOT NULL,
            parent {bytes} NOT NULL,
            place {bytes} NOT NULL,
            variant BIGINT NOT NULL,
            detail TEXT,
            run BIGINT NOT NULL,
            publication BIGINT NOT NULL,
            leaving {bytes},
            refused INTEGER,
            PRIMARY KEY (source, parent, place, variant)
        ) {clustered}""",
        "CREATE INDEX lucille_children_by_place ON lucille_children (place)",
        "CREATE INDEX lucille_children_leaving ON lucille_children (leaving) WHERE leaving IS NOT NULL",
    ],
    3: [
        """CREATE TABLE lucille_splits (
            source BIGINT NOT NULL,
            item BIGINT NOT NULL,
            version {bytes} NOT NULL,
            documents TEXT NOT NULL,
            run INTEGER NOT NULL,
            PRIMARY KEY (source, item, version)
        ) {clustered}""",
    ],
}
"""What brings a store from the format before to each format."""


def create_tables(sql: Sql, bytes_type: str, clustered: str) -> None:
    """Makes a store of format 1, so that a new store and an old one reach today's format by the same steps."""
    for statement in [*_TABLES, *KEY_INDEXES.values()]:
        sql.execute(statement.format(bytes=bytes_type, clustered=clustered))
    sql.execute("INSERT INTO lucille_format VALUES (1) ON CONFLICT DO NOTHING")


def upgrade(sql: Sql, bytes_type: str, clustered: str) -> None:
    """Brings the store to today's format in the caller's transaction, so that a kill leaves one format or the other."""
    ((version,),) = sql.execute("SELECT max(version) FROM lucille_format")
    if version > FORMAT_VERSION:
        raise StateError(
            f"the state store has format {version}, and this release reads format {FORMAT_VERSION}. Upgrade Lucille"
        )
    for step in range(version + 1, FORMAT_VERSION + 1):
        # Of two runs that come here at once, the second waits for the first, and then inserts nothing.
        if list(sql.execute("INSERT INTO lucille_format VALUES (?) ON CONFLICT DO NOTHING RETURNING version", [step])):
            for statement in _UPGRADES[step]:
                sql.execute(statement.format(bytes=bytes_type, clustered=clustered))
