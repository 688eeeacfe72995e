from collections.abc import Iterator

from lucille import (
    RESERVED_FIELDS,
    ConfigError,
    Document,
    Fields,
    FieldStage,
    StageError,
    UpdateMode,
    parse_path,
    setting,
)
from lucille.builtin.stages.text_values import convert_values

_NOT_FOUND = object()


class CopyFields(FieldStage):
    """Copies fields, or values nested inside them.

    Numbers, booleans and bytes are copied as text; nulls and objects as they are. With `isNested`, both sides are paths
    such as `author.books[0].title`, and every value keeps its type.

    Example:
        { class: CopyFields, fieldMapping { title: [title_sort, title_exact], id: source_id } }
    """

    stateless = True

    field_mapping: dict[str, str | list[str]] = setting(min_length=1)
    """Each source with its destination, or a list of destinations."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where a destination is already there. A nested copy always overwrites."""
    is_nested: bool = False
    """Whether sources and destinations are paths."""

    def __post_init__(self) -> None:
        self._copies = [
            (source, dest)
            for source, dests in self.field_mapping.items()
            for dest in ([dests] if isinstance(dests, str) else dests)
        ]
        for source, dest in self._copies:
            try:
                if self.is_nested:
                    parse_path(source)
                    parse_path(dest)
                elif not dest or dest in RESERVED_FIELDS:
                    raise ValueError(f'cannot be copied to "{dest}": that name is reserved or empty')
            except ValueError as error:
                raise ConfigError(str(error), at=("fieldMapping", source)) from None

    def process_fields(self, batch: Iterator[Fields]) -> None:
        copies, is_plain = self._copies, self.update_mode is UpdateMode.OVERWRITE and not self.is_nested
        for fields in batch:
            for source, dest in copies:
                if is_plain and type(value := fields.get(source)) is str:
                    fields[dest] = value
                elif self.is_nested:
                    self._copy_nested(Document.wrap(fields), source, dest)
                else:
                    doc = Document.wrap(fields)
                    doc.update(dest, self.update_mode, *convert_values(doc.get_list(source)))

    def _copy_nested(self, doc: Document, source: str, dest: str) -> None:
        try:
            value = doc.get_nested(source, _NOT_FOUND)
        except LookupError as error:
            raise StageError(f'cannot read "{source}": {error}') from None
        if value is _NOT_FOUND:
            return
        try:
            doc.set_nested(dest, value)
        except (LookupError, TypeError, ValueError) as error:
            raise StageError(f'cannot write "{dest}": {error}') from None
