from lucille import Document, FieldName, Stage, UpdateMode, copy_value


class EmitNestedChildren(Stage):
    """Turns attached children into documents of their own.

    They go through the later stages and are indexed one by one. Grandchildren stay attached to their own parent.

    Example:
        { class: EmitNestedChildren, dropParent: true, fieldsToCopy { title: title, id: parent_id } }
    """

    stateless = True

    drop_parent: bool = False
    """Whether to drop the parent. One without children is always kept."""
    fields_to_copy: dict[str, FieldName] = {}
    """Fields of the parent to give to every child, each with its name in the child. Values keep their types."""
    update_mode: UpdateMode = UpdateMode.OVERWRITE
    """What to do where a child already has such a field."""

    def process_document(self, doc: Document) -> list[Document] | None:
        if not (children := doc.children):
            return None
        doc.remove_children()
        for source, dest in self.fields_to_copy.items():
            if values := doc.get_list(source):
                self._hand_down(values, children, dest)
        if self.drop_parent:
            doc.drop()
        return children

    def _hand_down(self, values: list[object], children: list[Document], dest: str) -> None:
        if self.update_mode is not UpdateMode.OVERWRITE or not {dict, list}.isdisjoint(map(type, values)):
            for child in children:
                child.update(dest, self.update_mode, *copy_value(values))
        else:
            for child in children:
                child.fields[dest] = values.copy() if len(values) > 1 else values[0]
