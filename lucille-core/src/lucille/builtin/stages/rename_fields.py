from collections.abc import Iterator

from lucille import Document, FieldName, Fields, FieldStage, UpdateMode, setting


class RenameFields(FieldStage):
    """Renames fields.

    A value keeps its type and shape. Entries apply in the order written, each to the result of those before it.

    Example:
        { class: RenameFields, fieldMapping { headline: title, "dc.creator": author } }
    """

    stateless = True

    field_mapping: dict[FieldName, FieldName] = setting(min_length=1)
    """Each old name with its new one."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where the new name is taken. The old field goes in every mode, `skip` included."""
    apply_to_children: bool = False
    """Whether to rename in attached children too, at every depth."""

    def __post_init__(self) -> None:
        self._renames = tuple(self.field_mapping.items())

    def process_fields(self, batch: Iterator[Fields]) -> None:
        renames, applies_to_children = self._renames, self.apply_to_children
        for fields in batch:
            for old, new in renames:
                if new in fields:
                    Document.wrap(fields).rename_field(old, new, self.update_mode)
                elif old in fields:
                    fields[new] = fields.pop(old)
            if applies_to_children:
                self.process_fields(child.fields for child in Document.wrap(fields).children)
