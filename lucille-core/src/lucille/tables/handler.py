"""The base class of handlers that read tables."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from lucille import Document, FieldName, FileHandler, LucilleError, Rejected, Settings, setting
from lucille.tables.header import find_header, is_number, refuse_record, sample_rows
from lucille.tables.ids import IdRule
from lucille.tables.rows import RowMapper, cell_text

_TOTAL = re.compile(
    r"(?:grand |sub-?|overall )?(?:totals?|sum|summe|gesamt\w*|insgesamt|totaal|totale[sn]?|totalt|somme|suma|soma"
    r"|razem|итого|всего|合計|合计|总计|總計|합계)\b.{0,30}",
    re.IGNORECASE,
)
_AMOUNT_WITH_UNIT = re.compile(r"[A-Z]{3}\s-?[0-9][0-9.,']*|-?[0-9][0-9.,']*\s\w+")


class TableOptions(Settings):
    """The settings that all readers of tables share."""

    id_field: str | None = None
    """Column that holds the id. Without one, the id is the file's name and the row's number: `books.csv-1`."""
    id_fields: list[str] = []
    """Columns whose cells, joined by `_`, make the id. `idField` wins over this."""
    doc_id_format: str | None = None
    """A Java format for the id, such as `book-%s`, whose arguments are the id columns' cells."""
    ids_by_path: bool = False
    """Without an id column, starts the ids with the file's whole path. Otherwise a second file of one name fails."""
    file_path_field: FieldName = "source"
    """Field for the file's path."""
    filename_field: FieldName = "filename"
    """Field for the file's name."""
    lowercase_fields: bool = False
    """Lower-cases the columns' names."""
    ignored_terms: list[str] = []
    """A cell equal to one of these gives no field. `""` leaves out the empty cells."""
    header_line: int | None = setting(None, ge=1)
    """The line that the header is on, from 1. Left out, it is the first line below any title."""


class TableHandler(FileHandler, TableOptions):
    """A handler that makes a document of each row of a table. Its `read` gives the rows to `read_table`."""

    def __post_init__(self) -> None:
        self._ids = IdRule(self.doc_id_prefix, self.id_field, self.id_fields, self.doc_id_format)
        self._id_names = self._normalize(self._ids.fields)

    def id_stem(self, source: str) -> str | None:
        if self._id_names:
            return None
        return self.doc_id_prefix + (source if self.ids_by_path else _file_name(source))

    def read_table(
        self,
        rows: Iterator[tuple[int, Sequence[Any]]],
        source: str,
        *,
        number_field: str,
        part: str = "",
        constants: Mapping[str, str] | None = None,
    ) -> Iterator[Document | Rejected]:
        """Makes documents of rows of one width, each given with its line. An empty cell is None.

        `part` names one of several tables in a file, and `constants` are more fields for each of its documents.
        Raises LucilleError if the header cannot be found, or lacks an id column.
        """
        sampled: list[tuple[int, Sequence[Any]]] = []

        def sample_as_text() -> Iterator[tuple[int, list[str]]]:
            for line, cells in rows:
                if line >= (self.header_line or 1):
                    sampled.append((line, cells))
                    yield line, list(map(cell_text, cells))

        if not (sample := sample_rows(sample_as_text())):
            return
        position = 0 if self.header_line else find_header(sample, self.has_id_columns)
        header = sample[position]
        if not self.header_line and not self.has_id_columns(header.cells):
            refuse_record(header, sample[position + 1 :])
        mapper = self.row_mapper(header.cells, header.line, source, number_field, part=part, constants=constants)
        if position > 0:
            self.report_title(mapper.place, header.line)
        last: Sequence[Any] = ()
        for line, cells in chain(sampled, rows):
            if line > header.line and any(map(_has_value, cells)):
                last, fields = cells, mapper.fields(cells, line)
                yield Document.wrap(fields) if fields["id"] else mapper.without_id(cells, range(line, line + 1))
        self.report_totals(mapper.place, list(map(cell_text, last)))

    def has_id_columns(self, cells: list[str]) -> bool:
        """Whether a row holds the names of all the id columns."""
        return bool(self._id_names) and set(self._id_names).issubset(self._normalize(cells))

    def row_mapper(
        self,
        header: list[str],
        header_line: int,
        source: str,
        number_field: str,
        *,
        part: str = "",
        constants: Mapping[str, str] | None = None,
    ) -> RowMapper:
        """What turns the rows below a header into fields. Raises LucilleError if an id column is missing."""
        names = self._normalize(header)
        for name in self._id_names:
            if name not in names:
                shown = ", ".join(f'"{each[:40]}"' for each in names[:30])
                raise LucilleError(f'the id column "{name}" is not in the header, which has {shown}')
        stem = self.id_stem(source)
        return RowMapper(
            names,
            place=f"{source}[{part}]" if part else source,
            header_line=header_line,
            ids=self._ids,
            id_columns=[names.index(name) for name in self._id_names],
            id_stem=f"{stem}-{part}" if stem and part else stem,
            defaults={self.file_path_field: source, self.filename_field: _file_name(source)},
            constants=constants or {},
            number_field=number_field,
            ignored=self.ignored_terms,
        )

    def report_title(self, place: str, header_line: int) -> None:
        """Logs that the lines above the header are passed over."""
        self.context.log.info("%s: taking line %d for the header. If it is not, set headerLine", place, header_line)

    def report_totals(self, place: str, last_row: Sequence[str]) -> None:
        """Warns if a table's last row looks like its totals. The row stays, as it may be a record."""
        filled = [text for cell in last_row if (text := cell.strip())]
        labels = [text for text in filled if not is_number(text) and not _AMOUNT_WITH_UNIT.fullmatch(text)]
        if len(labels) == len(filled):
            return
        if (len(labels) == 1 and _TOTAL.fullmatch(labels[0])) or (
            all(map(is_number, filled)) and not last_row[0].strip()
        ):
            self.context.log.warning(
                '%s: the last row ("%s") looks like totals, and is read as a record. '
                "If it is none, remove it from the file or drop it with DropDocument",
                place,
                ", ".join(filled)[:60],
            )
            self.context.count("last rows that look like totals")

    def _normalize(self, cells: Sequence[str]) -> list[str]:
        names = [cell.lstrip("\ufeff").strip() for cell in cells]  # Some programs write a second byte-order mark.
        return [name.lower() for name in names] if self.lowercase_fields else names


def _file_name(source: str) -> str:
    return re.split("[!/]" if "!" in source else r"[/\\]", source)[-1]


def _has_value(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else cell is not None
