"""Reads the rows of a pandas or Polars DataFrame, without importing either."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Protocol

from lucille.document import ID, RUN_ID, Document
from lucille.errors import ConfigError

_ROWS_AT_ONCE = 1000
_RENAMED = {RUN_ID: f"column_{RUN_ID}"}


class Frame(Protocol):
    """A DataFrame of pandas or Polars, for a type checker."""

    @property
    def columns(self) -> Any: ...


def records_of(documents: Any) -> Iterable[Any]:
    """The rows of a frame as dicts, or any other iterable as it is. Raises ConfigError for what is neither."""
    # A caller who has a frame has imported its library.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(documents, pandas.DataFrame):
        named = [name for name in documents.index.names if name is not None and name not in documents.columns]
        frame = documents.reset_index(level=named) if named else documents
        if documents.index.names == [None] and not pandas.api.types.is_integer_dtype(documents.index):
            frame = documents.reset_index()  # Integers only number the rows, but any other labels are values.
        _check_columns(frame.columns)
        return _without_nulls(_pandas_rows(frame.rename(columns=_RENAMED)))
    if polars and isinstance(documents, polars.DataFrame | polars.LazyFrame):
        frame = documents.collect() if isinstance(documents, polars.LazyFrame) else documents
        _check_columns(frame.columns)
        return _without_nulls(frame.rename(lambda name: _RENAMED.get(name, name)).iter_rows(named=True))
    is_iterable = isinstance(documents, Iterable) or hasattr(documents, "__getitem__")
    if isinstance(documents, str | bytes | Mapping | Document) or not is_iterable:
        raise ConfigError(f"must be a list, a generator or a DataFrame, not {type(documents).__name__}", at="documents")
    records: Iterable[Any] = documents
    return records


def _check_columns(columns: Iterable[object]) -> None:
    counts = Counter(map(str, columns))
    if ID not in counts:
        raise ConfigError(f'needs a column "id": rename or copy one of {", ".join(counts)}', at="documents")
    for name, count in counts.items():
        if count > 1:
            raise ConfigError(f'cannot have {count} columns called "{name}": give each its own name', at="documents")


def _pandas_rows(frame: Any) -> Iterator[dict[Any, Any]]:
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        yield from frame.iloc[start : start + _ROWS_AT_ONCE].to_dict("records")


def _without_nulls(rows: Iterable[dict[Any, Any]]) -> Iterator[dict[Any, Any]]:
    return ({name: value for name, value in row.items() if value is not None} for row in rows)
