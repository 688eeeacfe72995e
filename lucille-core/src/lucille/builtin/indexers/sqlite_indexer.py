"""The indexer of the embedded index, which is SQLite with FTS5."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from pydantic import field_validator

from lucille import (
    Delete,
    DeleteByField,
    Failure,
    Hit,
    Indexer,
    IndexerError,
    LucilleError,
    Operation,
    SearchQuery,
    StoredId,
    Upsert,
    setting,
)
from lucille.embedded import EmbeddedIndex
from lucille.embedded.format import DEFAULT_INDEX, connect, is_empty, read_meta
from lucille.embedded.rows import Row, RowMaker, stored_id, valid_unicode
from lucille.embedded.texts import DEFAULT_TITLE_FIELDS, Recipe
from lucille.embedded.writer import EmbeddedWriter

_pack_row = msgspec.msgpack.Encoder().encode
_unpack_row = msgspec.msgpack.Decoder(Row).decode

_IDS_PER_PAGE = 5000
_ISO_639_1 = frozenset(
    "aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de dv dz ee el en eo "  # noqa: SIM905
    "es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io is it iu ja jv ka "
    "kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng "
    "nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss st su "
    "sv sw ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu".split()
)


class SQLiteIndexer(Indexer):
    """Writes to the embedded index, one SQLite file that `lucille search` queries.

    It needs no server, and is used when a config names no indexer. Every field is stored. Text is searched, apart
    from bookkeeping such as ids and file dates. A list of 64 or more floats is kept as a vector.

    Example:
        indexer.type: SQLite
        sqlite { path: "books.db", searchFields: [title, summary] }
    """

    config_key = "sqlite"
    supports = frozenset({Upsert, Delete, DeleteByField})
    single_writer = True
    # Each transaction costs a segment of the full-text index. The lanes fill the next while one is written.
    default_batch_size = 10_000
    batch_grace_seconds = 1
    least_in_flight = 3 * default_batch_size

    path: str = setting("lucille.db", min_length=1)
    """The index file. It is created, with its folders, if it is missing, and only its owner can then read it."""
    language: str = "en"
    """The language of the text, as an ISO 639-1 code such as `de`. Words are stemmed if Snowball knows it."""
    search_fields: list[str] = []
    """If not empty, only these fields are searched. The others are still stored."""
    title_fields: list[str] = list(DEFAULT_TITLE_FIELDS)
    """Fields in which a match counts twice, as it does in a passage's `headings`."""
    vector_fields: list[str] = []
    """Fields whose lists of numbers are vectors, however short."""

    @field_validator("language")
    @classmethod
    def _check_language(cls, language: str) -> str:
        code = language.lower().replace("_", "-").partition("-")[0]
        if code not in _ISO_639_1:
            raise ValueError("must be a language's two letters from ISO 639-1, such as en, de or ja")
        return code

    def __post_init__(self) -> None:
        self._recipe = Recipe(self.language, tuple(self.title_fields), tuple(self.search_fields))
        self._rows = RowMaker(self._recipe, self.vector_fields)
        self._shared_settings: list[list[str]] = []
        self._writer: EmbeddedWriter | None = None
        self._reader: EmbeddedIndex | None = None

    def check(self) -> None:
        options = self.context.indexing
        self._rows = RowMaker(self._recipe, [*self.vector_fields, *options.vector_fields], options.stored_only_vectors)
        self._shared_settings = [options.vector_fields, options.stored_only_vectors]

    def target(self) -> str:
        return str(Path(self.path).resolve())

    def validate_connection(self) -> None:
        self.identity()

    def identity(self) -> str | None:
        if (identity := self._read_meta("identity")) is None:
            return None
        # Documents that were written under other settings must be written again. Configs whose identities differ only
        # in those still share the index, which the ledger sees from the UUID at the start.
        return repr((identity, self.search_fields, self.title_fields, self.vector_fields))

    def fingerprint(self) -> str | None:
        if self.language == "en" and not any(self._shared_settings):
            return None
        return repr((self.language, self._shared_settings))

    def local_files(self) -> list[Path]:
        path = Path(self.path).resolve()
        return [path.with_name(path.name + suffix) for suffix in ("", "-wal", "-shm", "-journal")]

    def prepare(self) -> None:
        with self._explained():
            self._opened()

    def render(self, upsert: Upsert) -> bytes:
        return _pack_row(self._rows.row(upsert))  # Bytes pickle several times faster than a Row.

    def send_to_index(self, operations: Sequence[Operation]) -> list[Failure]:
        rows, deleted_ids, failures = [], [], []
        with self._explained():
            for position, operation in enumerate(operations):
                if isinstance(operation, Upsert):
                    try:
                        packed = operation.rendered
                        rows.append(_unpack_row(packed) if packed else self._rows.row(operation))
                    except ValueError as error:
                        failures.append(Failure(position, str(error)))
                elif isinstance(operation, Delete):
                    deleted_ids.append(stored_id(operation.id))
                else:
                    value = valid_unicode(operation.value)
                    self._opened().delete_by_field(operation.index or DEFAULT_INDEX, operation.field, value)
            if rows or deleted_ids:
                self._opened().write(operations[0].index or DEFAULT_INDEX, rows, deleted_ids)
        return failures

    def commit(self) -> None:
        if self._writer is not None:
            with self._explained():
                self._writer.flush()

    def clear_readers(self, index: str | None, documents: Sequence[StoredId]) -> None:
        with self._explained():
            self._opened().clear_readers(index or DEFAULT_INDEX, [stored_id(each.id) for each in documents])

    def list_ids(self, index: str | None) -> Iterator[StoredId]:
        # No read stays open between pages, so the caller may write meanwhile.
        statement = "SELECT key, id FROM documents WHERE key > ? AND index_name = ? ORDER BY key LIMIT ?"
        last_key = 0
        with self._reading() as database:
            while database and (
                page := database.execute(statement, (last_key, index or DEFAULT_INDEX, _IDS_PER_PAGE)).fetchall()
            ):
                yield from (StoredId(doc_id) for _, doc_id in page)
                last_key = page[-1][0]

    def search(self, query: SearchQuery) -> list[Hit]:
        with self._explained():
            if self._reader is None:
                self._reader = EmbeddedIndex(self.path)
            return self._reader.rank(query)

    def write_mark(self, key: str, value: str) -> None:
        with self._explained():
            self._opened().write_meta(f"mark {key}", value)

    def read_mark(self, key: str) -> str | None:
        return self._read_meta(f"mark {key}")

    def stop(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None
        if self._writer is not None:
            self._writer.close()
            self._writer = None

    def _opened(self) -> EmbeddedWriter:
        if self._writer is None:
            self._writer = EmbeddedWriter(Path(self.path))
        return self._writer

    def _read_meta(self, name: str) -> str | None:
        with self._reading() as database:
            return None if database is None else read_meta(database, name)

    @contextlib.contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection | None]:
        """A connection of its own, which creates nothing. None says that there is no index yet."""
        if not Path(self.path).exists():
            yield None
            return
        with self._explained(), contextlib.closing(connect(Path(self.path))) as database:
            yield None if is_empty(database) else database

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except LucilleError as error:
            raise IndexerError(str(error), fatal=True) from error
        except (UnicodeEncodeError, OverflowError, sqlite3.DataError) as error:
            raise IndexerError(f"SQLite cannot store it: {error}", retryable=False) from error
        except (sqlite3.Error, OSError) as error:
            locked = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            message = f"cannot write the index {self.path}: {error}"
            raise IndexerError(message, retryable=locked, fatal=not locked) from error
