import functools
from collections.abc import Callable
from typing import Literal

from lucille import ConfigError, Document, FieldName, Stage, attach_chunks, setting
from lucille.builtin.stages.chunking import chunks, splitting
from lucille.builtin.stages.text_values import require_text
from lucille.java import Pattern, is_blank


class ChunkText(Stage):
    """Splits a text into chunks, and attaches each as a child. EmitNestedChildren makes documents of them.

    The text is split into pieces, and the settings below then apply in their order. Nothing is lost but separators and
    white space, unless `preMergeMaxChunkLen` or `characterLimit` says so. Lengths are in characters. Where pieces are
    joined, one space stands for what the text has between them, if anything.

    A child has the id `<parent id>-<n>`, and the fields `parent_id`, `chunk_number` (from 1), `total_chunks`, `offset`
    (where in its value its first character stands), `length` and `dest`.

    Example:
        { class: ChunkText, source: body, chunkingMethod: sentence, chunksToMerge: 5, chunksToOverlap: 1 }
    """

    stateless = True

    source: str
    """Field to split. Each of several values is split on its own. An object or bytes fail the document."""
    dest: FieldName = "text"
    """The child's field for its text."""
    chunking_method: Literal["sentence", "paragraph", "fixed", "custom"] = "sentence"
    """`sentence`, `paragraph` (at blank lines), `fixed` (every `lengthToSplit` characters) or `custom` (at `regex`)."""
    regex: Pattern | None = None
    """For `custom`: a Java regex that matches what stands between pieces."""
    length_to_split: int | None = None
    """For `fixed`: the length of a piece."""
    clean_chunks: bool = False
    """Trims each piece, and joins its lines with single spaces."""
    pre_merge_min_chunk_len: int = 0
    """Joins short pieces until they have about this length. 0 is off."""
    pre_merge_max_chunk_len: int = 0
    """Cuts longer pieces to this length, and discards the rest. 0 is off."""
    chunks_to_merge: int = setting(1, ge=1)
    """How many pieces make a chunk."""
    chunks_to_overlap: int | None = setting(None, ge=0)
    """How many of its pieces a chunk shares with the next."""
    overlap_percentage: int = 0
    """Adds this share of a chunk's length to each of its ends, from its neighbours."""
    character_limit: int = setting(0, ge=-1)
    """Cuts longer chunks to this length, and discards the rest. 0 is off."""

    def __post_init__(self) -> None:
        if self.chunks_to_overlap is not None:
            if self.chunks_to_overlap >= self.chunks_to_merge:
                raise ConfigError(f'must be less than "chunksToMerge" ({self.chunks_to_merge})', at="chunksToOverlap")
            if self.overlap_percentage > 0:
                raise ConfigError('cannot be used together with "chunksToOverlap"', at="overlapPercentage")
        self._split = self._choose_splitter()

    def fingerprint(self) -> str:
        return "all values, joined without added spaces"

    def process_document(self, doc: Document) -> None:
        made: list[chunks.Chunk] = []
        for value in doc.get_list(self.source):
            if value is not None and not is_blank(text := require_text(value, self.source)):
                made += self._chunk(text)
        attach_chunks(doc, [(chunk.locate(0), chunk.text) for chunk in made], dest=self.dest)

    def _choose_splitter(self) -> Callable[[str], list[splitting.Span]]:
        match self.chunking_method:
            case "paragraph":
                return splitting.paragraph_spans
            case "fixed":
                if self.length_to_split is None or self.length_to_split < 1:
                    raise ConfigError("must be 1 or more for chunkingMethod: fixed", at="lengthToSplit")
                return functools.partial(splitting.fixed_spans, length=self.length_to_split)
            case "custom":
                if self.regex is None or not self.regex.source:
                    raise ConfigError("is required for chunkingMethod: custom", at="regex")
                return self.regex.split_spans
        return splitting.sentence_spans

    def _chunk(self, text: str) -> list[chunks.Chunk]:
        made = (chunks.cleaned if self.clean_chunks else chunks.as_written)(text, self._split(text))
        if self.pre_merge_min_chunk_len > 0 and len(made) > 1:
            made = chunks.grow_to(made, self.pre_merge_min_chunk_len)
        if self.pre_merge_max_chunk_len > 0:
            made = chunks.truncate(made, self.pre_merge_max_chunk_len)
        if (self.chunks_to_merge > 1 or self.chunks_to_overlap is not None) and len(made) > 1:
            made = chunks.merge(made, self.chunks_to_merge, self.chunks_to_overlap or 0)
        if self.overlap_percentage > 0 and len(made) > 1:
            made = chunks.borrow_from_neighbours(made, self.overlap_percentage)
        if self.character_limit > 0:
            made = chunks.truncate(made, self.character_limit)
        return made
