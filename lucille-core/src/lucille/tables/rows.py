"""Turns the cells of a table's row into a document's fields."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

from lucille import RESERVED_FIELDS, Rejected
from lucille.java import as_text
from lucille.tables.ids import IdRule


def cell_text(cell: object) -> str:
    """A cell as a name or a part of an id, in which a whole number has no fraction."""
    if type(cell) is float and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else as_text(cell)


class RowMapper:
    """Makes fields of the rows of one table. It holds no stream, and can be pickled.

    Every cell with a value arrives. Columns of one name give a list. A column without a name is `column_<position>`,
    and one whose name Lucille needs is `column_<name>`. A column takes the place of a field in `defaults`.
    """

    def __init__(
        self,
        header: Sequence[str],
        *,
        place: str,
        header_line: int,
        ids: IdRule,
        id_columns: Sequence[int],
        id_stem: str | None,
        defaults: Mapping[str, str],
        constants: Mapping[str, str],
        number_field: str,
        ignored: Collection[str],
    ) -> None:
        self.width = len(header)
        self.place = place
        self._header_line = header_line
        self._number_field = number_field
        self._ignored = frozenset(ignored)
        self._ids = ids
        self._id_columns = id_columns
        self.id_column = id_columns[0] if len(id_columns) == 1 and not ids.format else None
        self.id_start = ids.prefix if id_stem is None else f"{id_stem}-"

        names = _field_names(header, id_columns, {*RESERVED_FIELDS, *constants, number_field})
        positions = defaultdict(list)
        for position, name in enumerate(names):
            positions[name].append(position)
        self._repeated = {name: found for name, found in positions.items() if len(found) > 1}
        self._unnamed = {name: at for at, name in enumerate(names) if not header[at] and name not in self._repeated}
        # The other columns are written to "id", which is set afterwards. That saves a test for each cell.
        self._names = ["id" if name in self._repeated or name in self._unnamed else name for name in names]
        defaults = {name: value for name, value in defaults.items() if name not in positions}
        self._first_fields: dict[str, Any] = {"id": "", **defaults, **constants}
        # Copying a dict that has all its keys is quicker than growing one.
        self._template = dict.fromkeys([*self._first_fields, *self._names, number_field]) | self._first_fields

    def fields(self, cells: Sequence[Any], number: int) -> dict[str, Any]:
        """The fields of a row that has as many cells as the header. Its id may be empty. None is an empty cell."""
        fields = self._first_fields.copy()
        for name, cell in zip(self._names, cells, strict=True):
            if self._is_value(cell):
                fields[name] = cell
        self._add_other_columns(fields, cells)
        fields[self._number_field] = number
        fields["id"] = self.id(cells, number)
        return fields

    def text_fields(self, cells: Sequence[str], number: int) -> dict[str, Any]:
        """The same as `fields`, but quicker, for a row whose cells are all text."""
        if ignored := self._ignored:
            fields = self._first_fields.copy()
            for name, cell in zip(self._names, cells):  # noqa: B905 - the keyword costs 5% of a row
                if cell not in ignored:
                    fields[name] = cell
        else:
            fields = self._template.copy()
            fields.update(zip(self._names, cells))  # noqa: B905
        if self._repeated or self._unnamed:
            self._add_other_columns(fields, cells)
        fields[self._number_field] = number
        if self.id_column is not None and (cell := cells[self.id_column]):
            fields["id"] = self.id_start + cell
        else:
            fields["id"] = self.id(cells, number)
        return fields

    def text_rows(self, rows: list[list[str]], first_number: int) -> list[dict[str, Any]] | None:
        """The `text_fields` of each of some consecutive rows, or None if one of them has no id."""
        names, number_field, start = self._names, self._number_field, self.id_start
        numbers = range(first_number, first_number + len(rows))
        if not self._id_columns:
            ids = [f"{start}{number}" for number in numbers]
        elif self.id_column is None:
            ids = list(map(self.id, rows, numbers))
        else:
            ids = list(map(itemgetter(self.id_column), rows))
        if not all(ids):
            return None
        if self._ignored or self._repeated or self._unnamed:
            return list(map(self.text_fields, rows, numbers))
        if start and self.id_column is not None:
            ids = [start + cell for cell in ids]
        made = list(map(dict.copy, repeat(self._template, len(rows))))
        for fields, cells, number, doc_id in zip(made, rows, numbers, ids, strict=True):
            fields.update(zip(names, cells))  # noqa: B905
            fields[number_field] = number
            fields["id"] = doc_id
        return made

    def id(self, cells: Sequence[Any], number: int) -> str:
        """The row's id, or "" if it has none."""
        if not self._id_columns:
            return f"{self.id_start}{number}"
        try:
            return self._ids.make([cell_text(cells[column]) for column in self._id_columns])
        except IndexError:
            return ""

    def misfit(self, cells: Sequence[str], number: int, lines: range) -> Rejected:
        problem = f"it has {len(cells)} cells, but the header on line {self._header_line} has {self.width}"
        if self.width == 1:
            problem += ". Put values that hold the separator in quotes or, if that line is a title, set headerLine"
        return self.rejected(self.id(cells, number), problem, lines, repr(cells))

    def without_id(self, cells: Sequence[Any], lines: range) -> Rejected:
        return self.rejected("", self._ids.explain_empty(), lines, repr(cells))

    def rejected(self, doc_id: str, problem: str, lines: range, content: str | None) -> Rejected:
        where = f"line {lines[0]}"
        if len(lines) > 1:  # An open quote may have swallowed other rows, so it stands for no one id.
            doc_id, where = "", f"lines {lines[0]}-{lines[-1]}"
        return Rejected(doc_id or f"{self.place}:{lines[0]}", f"{self.place}, {where}: {problem}", content)

    def _add_other_columns(self, fields: dict[str, Any], cells: Sequence[Any]) -> None:
        for name, positions in self._repeated.items():
            if values := [cells[position] for position in positions if self._is_value(cells[position])]:
                fields[name] = values
        for name, position in self._unnamed.items():
            # A separator at the end of each line makes an empty column without a name, which gives no field.
            if self._is_value(cell := cells[position]) and cell_text(cell).strip():
                fields[name] = cell

    def _is_value(self, cell: object) -> bool:
        return cell is not None and cell not in self._ignored


def _field_names(header: Sequence[str], id_columns: Sequence[int], taken: Collection[str]) -> list[str]:
    names = []
    for position, name in enumerate(header):
        if not name:
            names.append(f"column_{position + 1}")
        elif name in taken and not (name == "id" and position in id_columns):
            names.append(f"column_{name}")
        else:
            names.append(name)
    return names
