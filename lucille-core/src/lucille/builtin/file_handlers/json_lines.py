"""Cuts a JSON Lines file into splits, and parses a split in a lane."""

from collections.abc import Iterator
from dataclasses import dataclass

from lucille import Context, Document, Rejected, Split
from lucille.builtin.file_handlers.blocks import decode_lines
from lucille.builtin.file_handlers.cutting import Cutter, LineCounter, Part
from lucille.builtin.file_handlers.json_records import RecordParser
from lucille.builtin.file_handlers.json_values import lines_of


@dataclass(frozen=True, kw_only=True)
class Lines(Split):
    """Some whole lines of a JSON Lines file."""

    part: Part
    parser: RecordParser
    source: str
    first_line: int

    def read(self, context: Context) -> Iterator[Document | Rejected]:
        lines = decode_lines(self.part.read(self.source))
        return self.parser.parse(enumerate(lines, self.first_line), self.source, context.count)


def split_lines(
    cutter: Cutter, parser: RecordParser, source: str, settings: str, context: Context
) -> Iterator[Document | Rejected | Split]:
    """Yields the lines as splits where it can, and else as documents. `settings` is the handler's fingerprint."""
    line, texts = 1, cutter.texts()
    while True:
        for part in cutter.parts(LineCounter, context):
            name, version = f"{source}:{line}", f"{settings} {part.digest.hex()}"
            yield Lines(
                name=name, size=part.size, version=version, part=part, parser=parser, source=source, first_line=line
            )
            line += part.lines
        if (text := next(texts, None)) is None:
            return
        lines = list(lines_of(text))
        yield from parser.parse(enumerate(lines, line), source, context.count)
        line += len(lines)
