from collections.abc import Iterator

from lucille import Document, Stage, StageError


class CreateChildrenStage(Stage):
    """Emits empty children, for testing a pipeline.

    Their ids are the parent's with `_child1`, `_child2` and so on.

    Example:
        { class: CreateChildrenStage, numChildren: 2, dropParent: true }
    """

    stateless = True

    num_children: int = 3
    """How many children each document gets."""
    drop_parent: bool = False
    """Whether to drop the parent."""
    drop_child: int | None = None
    """The number of a child to emit as dropped, counting from 1."""
    fail_after: int | None = None
    """Makes the parent fail once this many children are out, if more were to come."""

    def process_document(self, doc: Document) -> Iterator[Document]:
        for number in range(1, self.num_children + 1):
            if self.fail_after is not None and number > self.fail_after:
                raise StageError(f"failed on purpose, because failAfter is {self.fail_after}")
            child = Document(f"{doc.id}_child{number}")
            child.drop(number == self.drop_child)
            yield child
        if self.drop_parent:
            doc.drop()
