"""Cleans, merges and cuts pieces of a text, keeping track of where in the text each character came from."""

import functools
import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from msgspec import Struct

from lucille.builtin.stages.chunking.splitting import Span, with_line_feeds
from lucille.java import TRIMMED

_LINE_FEED_BY_SPACE = re.compile(r"\n(?:[ \t\n]|(?<=[ \t]\n))")


class Chunk(Struct, gc=False):
    """A text and `locate`, which gives the position in the source of an index into it.

    Few positions are ever asked for, so they are worked out on demand.
    """

    text: str
    locate: Callable[[int], int]

    def part(self, start: int, end: int) -> "Chunk":
        return Chunk(self.text[start:end], lambda index: self.locate(start + index))

    def trimmed(self) -> "Chunk":
        text = self.text.strip(TRIMMED)
        start = self.text.index(text[:1])
        return self.part(start, start + len(text))


def join(chunks: Sequence[Chunk]) -> Chunk:
    """Joins chunks. One space stands for whatever the source has between two of them."""
    texts = [chunk.text if _touch(chunk, after) else f"{chunk.text} " for chunk, after in pairwise(chunks)]

    def locate(index: int) -> int:
        for chunk, text in zip(chunks, texts, strict=False):
            if index < len(text):
                return chunk.locate(index)
            index -= len(text)
        return chunks[-1].locate(index)

    return Chunk("".join([*texts, chunks[-1].text]), locate)


def _touch(first: Chunk, second: Chunk) -> bool:
    return bool(first.text and second.text) and first.locate(len(first.text) - 1) + 1 == second.locate(0)


def as_written(source: str, spans: Sequence[Span]) -> list[Chunk]:
    return [Chunk(source[start:end], start.__add__) for start, end in spans]


def cleaned(source: str, spans: Sequence[Span]) -> list[Chunk]:
    """A chunk for each span: trimmed, and with one space for each run of white space that holds a line break."""
    source = with_line_feeds(source)
    chunks = []
    for start, end in spans:
        piece = source[start:end]
        text = piece.strip(TRIMMED)
        if len(text) < len(piece):
            start += piece.index(text[:1])
        if _LINE_FEED_BY_SPACE.search(text):
            lines = [line for written in text.split("\n") if (line := written.strip(" \t"))]
            chunks.append(Chunk(" ".join(lines), functools.partial(_locate_in_lines, source, start, lines)))
        else:  # Every character stays in its place.
            chunks.append(Chunk(text.replace("\n", " "), start.__add__))
    return chunks


def _locate_in_lines(source: str, position: int, lines: list[str], index: int) -> int:
    for line in lines:
        position = source.index(line[0], position)
        if index <= len(line):
            break
        position, index = position + len(line), index - len(line) - 1
    return position + index


def grow_to(chunks: Sequence[Chunk], least: int) -> list[Chunk]:
    """Joins neighbours until they have `least` characters, counting a space after each. The rest joins the last."""
    grown: list[Chunk] = []
    waiting: list[Chunk] = []
    length = 0
    for chunk in chunks:
        waiting.append(chunk)
        length += len(chunk.text) + 1
        if length >= least:
            grown.append(join(waiting).trimmed())
            waiting, length = [], 0
    if waiting:
        grown[-1:] = [join(grown[-1:] + waiting).trimmed()]
    return grown


def truncate(chunks: Sequence[Chunk], most: int) -> list[Chunk]:
    return [chunk.part(0, most).trimmed() if len(chunk.text) > most else chunk for chunk in chunks]


def merge(chunks: Sequence[Chunk], size: int, overlap: int) -> list[Chunk]:
    """Joins each `size` chunks, of which the first `overlap` were also the last of the window before."""
    starts = range(0, max(len(chunks) - overlap, 1), size - overlap)
    return [join(chunks[start : start + size]).trimmed() for start in starts]


def borrow_from_neighbours(chunks: Sequence[Chunk], percentage: int) -> list[Chunk]:
    """Adds to each side of a chunk that share of its own length, from the chunk on that side."""
    widened = []
    for index, chunk in enumerate(chunks):
        parts = [chunk]
        if count := len(chunk.text) * percentage // 100:
            if index > 0:
                before = chunks[index - 1]
                parts.insert(0, before.part(max(len(before.text) - count, 0), len(before.text)))
            if index + 1 < len(chunks):
                parts.append(chunks[index + 1].part(0, count))
        joined = join(parts).trimmed()
        widened.append(joined if joined.text else chunk.trimmed())
    return widened
