"""Groups the blocks of a text by page and by heading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lucille.builtin.stages.markdown.blocks import Block, Heading, parse_blocks


@dataclass
class Section:
    """What stands between one heading or page break and the next."""

    page: int
    path: list[Heading]
    """The headings above it, outermost first."""
    opening: list[Heading] = field(default_factory=list)
    """The last headings of `path`, which stand directly before the blocks. A section that goes on has none."""
    blocks: list[Block] = field(default_factory=list)


def split_sections(text: str, *, headings_span_pages: bool) -> Iterator[Section]:
    """Yields each section that has blocks, or a heading with nothing at all below it. A form feed ends a page."""
    path: list[Heading] = []
    for number, page in enumerate(re.sub(r"\r\n?", "\n", text).split("\f"), start=1):
        section = Section(number, path if headings_span_pages else [])
        for block in parse_blocks(page):
            if isinstance(block, Block):
                section.blocks.append(block)
                continue
            opening = section.opening
            if section.blocks or (opening and opening[-1].level >= block.level):
                yield section
                opening = []
            above = [heading for heading in section.path if heading.level < block.level]
            section = Section(number, [*above, block], [*opening, block])
        if section.blocks or section.opening:
            yield section
        path = section.path
