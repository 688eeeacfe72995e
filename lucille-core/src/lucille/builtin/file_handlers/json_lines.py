"""Cuts a JSON Lines file into splits, and parses a split in a lane."""

from collections.abc import Iterator
from dataclasses import dataclass

from lucille import Context, Document, Rejected, Split
from lucille.builtin.file_handlers import blocks as sizes
from lucille.builtin.file_handlers.blocks import Block, ByteRange, count_line_feeds, locate, text_at, with_line_feeds
from lucille.builtin.file_handlers.json_records import Count, RecordParser
from lucille.builtin.file_handlers.json_splitting import lines_of
from lucille.builtin.file_handlers.text import LongLine


@dataclass(frozen=True, kw_only=True)
class Lines(Split):
    """Some whole lines of a JSON Lines file."""

    location: ByteRange | bytes
    parser: RecordParser
    source: str
    first_line: int

    def read(self, context: Context) -> Iterator[Document | Rejected]:
        lines = lines_of(text_at(self.location, self.source))
        return self.parser.parse(enumerate(lines, self.first_line), self.source, context.count)


def split_lines(
    blocks: Iterator[Block | LongLine], parser: RecordParser, source: str, path: str | None, count: Count
) -> Iterator[Document | Rejected | Split]:
    line = 1
    for group, lines in _groups(blocks):
        if isinstance(group, LongLine):
            yield from parser.parse([(line, None)], source, count)
        else:
            size, location = sum(len(block.data) for block in group), locate(group, path)
            name = f"{source}:{line}"
            yield Lines(name=name, size=size, location=location, parser=parser, source=source, first_line=line)
        line += lines


def _groups(blocks: Iterator[Block | LongLine]) -> Iterator[tuple[list[Block] | LongLine, int]]:
    """The blocks of each split, with the number of their lines."""
    group: list[Block] = []
    lines = size = 0
    try:
        for block in blocks:
            if isinstance(block, Block):
                group.append(block)
                lines += count_line_feeds(with_line_feeds(block.data))
                size += len(block.data)
            if group and (isinstance(block, LongLine) or lines >= sizes.SPLIT_RECORDS or size >= sizes.SPLIT_BYTES):
                yield group, lines
                group, lines, size = [], 0, 0
            if isinstance(block, LongLine):
                yield block, 1
    except Exception:
        if group:
            yield group, lines  # The records before an error are still published.
        raise
    if group:
        yield group, lines
