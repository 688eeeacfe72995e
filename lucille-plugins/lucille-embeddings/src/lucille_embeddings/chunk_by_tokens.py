"""The ChunkByTokens stage."""

from lucille import Document, FieldName, Stage, StageError, attach_chunks, setting
from lucille_embeddings.chunking import chunk_spans
from lucille_embeddings.files import DEFAULT_MODEL, Description, fetch_description
from lucille_embeddings.tokens import Ruler, readable, texts_in

_LEAST_ROOM = 8


class ChunkByTokens(Stage):
    """Splits a text into chunks that an embedding model reads whole, and attaches each as a child.

    A chunk ends at a blank line if that leaves it at least half full, or else at the end of a sentence, a line or a
    word. Nothing is lost but the white space between chunks. EmitNestedChildren makes documents of them.

    The children are like those of ChunkText: the id is `<parent id>-<n>`, and the fields are `parent_id`,
    `chunk_number` (from 1), `total_chunks`, `offset` and `length` (in characters), and `dest`.

    Example:
        { class: ChunkByTokens, source: text, maxTokens: 128, overlapTokens: 16 }
    """

    stateless = True

    source: str
    """Field to split. Several values, such as the pages from ApplyOCR, are joined with blank lines."""
    dest: FieldName = "text"
    """The child's field for its text."""
    model: str = setting(DEFAULT_MODEL, min_length=1)
    """As for Embed. Only its tokenizer is loaded."""
    document_prefix: str | None = None
    """As for Embed. Chunks leave room for it."""
    max_tokens: int | None = setting(None, ge=_LEAST_ROOM)
    """The most tokens in a chunk, with the prefix and the model's own marks. By default, all that the model reads."""
    overlap_tokens: int = setting(0, ge=0)
    """Up to this many tokens from a chunk's end also begin the next."""

    def fingerprint(self) -> str:
        return fetch_description(self.model).digest()

    def start(self) -> None:
        description = self.context.shared((Description, self.model), lambda: Description(fetch_description(self.model)))
        self._ruler = Ruler(description, description.document_prefix(self.document_prefix))
        self._max_tokens = self.max_tokens or description.max_tokens
        room = self._max_tokens - self._ruler.count("")
        if self._max_tokens > description.max_tokens:
            raise StageError(f'"maxTokens" is {self._max_tokens}, but the model reads only {description.max_tokens}')
        if room < _LEAST_ROOM // 2:
            raise StageError(f'the prefix leaves no room in {self._max_tokens} tokens; see "maxTokens"')
        if self.overlap_tokens > room // 2:
            raise StageError(f'"overlapTokens" must be at most {room // 2}, which is half of a chunk')

    def process_document(self, doc: Document) -> None:
        text = "\n\n".join(texts_in(doc, self.source))
        spans = chunk_spans(readable(text), self._ruler, self._max_tokens, self.overlap_tokens)
        attach_chunks(doc, [(start, text[start:end]) for start, end in spans], dest=self.dest)
