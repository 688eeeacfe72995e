"""The children that a chunking stage attaches to a document."""

from collections.abc import Sequence

from lucille.document import Document


def attach_chunks(doc: Document, chunks: Sequence[tuple[int, str]], *, dest: str) -> None:
    """Attaches a child for each offset and text, with the id and fields that ChunkText gives. `dest` gets the text."""
    parent_id, total = doc.id, len(chunks)
    for number, (offset, text) in enumerate(chunks, start=1):
        child = {
            "id": f"{parent_id}-{number}",
            "parent_id": parent_id,
            "chunk_number": number,
            "total_chunks": total,
            "offset": offset,
            "length": len(text),
            dest: text,
        }
        doc.add_child(Document.wrap(child))
