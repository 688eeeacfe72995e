"""Cuts a block that is too long for one passage into pieces, each of which fits."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from lucille.builtin.stages.markdown.blocks import Block

Measure = Callable[[str], int]
"""Gives the size of a text, in characters or in tokens."""

# Where to cut, best first. The group is the white space that joins the two sides again.
_LINE_END = re.compile(r"(\n+)")
_SPACE = re.compile(r"(\s+)")
_SENTENCE_END = re.compile(r"""((?:(?<=[.!?…।؟])|(?<=[.!?…]["'’”»)]))\s+(?![\sa-z])|(?<=[。！？])(?![」』”）])\s*)""")
_ITEM_START = re.compile(r"(\n{2,}|\n(?=[ \t]*(?:[-*+]|\d+[.)]) ))")
_PROSE_BREAKS = (_SENTENCE_END, _LINE_END, _SPACE)
_LIST_BREAKS = (_ITEM_START, *_PROSE_BREAKS)
_CODE_BREAKS = (re.compile(r"(\n{2,})"), _LINE_END, _SPACE)
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, eq=False, slots=True)
class Frame:
    """What stands around the pieces of one block in each passage: a table's header, or the fences of code."""

    head: str
    foot: str
    size: int


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of text that is never cut. `glue` joins it to the piece before it in the same passage."""

    glue: str
    text: str
    size: int
    frame: Frame | None = None


class Cutter:
    """Makes pieces that have at most the size `limit`, their frame included."""

    def __init__(self, measure: Measure, limit: int) -> None:
        self._measure = measure
        self._limit = limit

    def cut(self, block: Block, glue: str) -> Iterator[Piece]:
        if block.kind == "table":
            return self._cut_table(block.text, glue)
        if block.kind == "code":
            return self._cut_code(block.text, glue)
        return self._cut_at(_LIST_BREAKS if block.kind == "item" else _PROSE_BREAKS, block.text, glue)

    def _cut_table(self, text: str, glue: str) -> Iterator[Piece]:
        header, delimiter, *rows = text.split("\n")
        frame = self._frame(f"{header}\n{delimiter}\n", "")
        names = _cells(header)
        header_is_shown = False
        for row in rows:
            if frame.size + (size := self._measure(row)) <= self._limit:
                yield Piece("\n", row, size, frame)
                header_is_shown = True
            else:
                yield from self._fit(_LIST_BREAKS, _as_named_values(names, _cells(row)), "\n\n")
        if not header_is_shown:
            yield from self._fit(_PROSE_BREAKS, header, glue)

    def _cut_code(self, text: str, glue: str) -> Iterator[Piece]:
        opening, _, code = text.partition("\n")
        fence = _FENCE.match(opening)
        if fence and (frame := self._frame(f"{opening}\n", f"\n{fence[1]}")).size <= self._limit // 2:
            body, _, closing = code.rpartition("\n")
            is_closed = closing.strip().startswith(fence[1]) and not closing.strip(" \t`~")
            return self._cut_at(_CODE_BREAKS, body if is_closed else code, glue, frame)
        return self._cut_at(_CODE_BREAKS, text, glue)

    def _frame(self, head: str, foot: str) -> Frame:
        return Frame(head, foot, self._measure(head) + self._measure(foot))

    def _cut_at(
        self, breaks: tuple[re.Pattern[str], ...], text: str, glue: str, frame: Frame | None = None
    ) -> Iterator[Piece]:
        """Cuts at the first kind of break, and at the later kinds where a part is still too long."""
        for part_glue, part in _split(breaks[0], text, glue):
            if part and not part.isspace():
                yield from self._fit(breaks[1:], part, part_glue, frame)

    def _fit(
        self, breaks: tuple[re.Pattern[str], ...], text: str, glue: str, frame: Frame | None = None
    ) -> Iterator[Piece]:
        room = self._limit - (frame.size if frame else 0)
        if (size := self._measure(text)) <= room or len(text) == 1:
            yield Piece(glue, text, size, frame)
        elif breaks:
            yield from self._cut_at(breaks, text, glue, frame)
        else:
            length = max(1, len(text) * room // size)
            for start in range(0, len(text), length):
                yield from self._fit((), text[start : start + length], "" if start else glue, frame)


def _split(pattern: re.Pattern[str], text: str, glue: str) -> Iterator[tuple[str, str]]:
    """Yields each part with the glue before it, one at a time, as a text may have millions of words."""
    start = 0
    for found in pattern.finditer(text):
        yield glue, text[start : found.start()]
        glue, start = found[1], found.end()
    yield glue, text[start:]


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in _CELL_BORDER.split(row.strip().removeprefix("|"))]


def _as_named_values(names: list[str], values: list[str]) -> str:
    """A row that is too wide to stand below its header, as a list in which each value has its column's name."""
    names = names + [""] * (len(values) - len(names))
    lines = (
        f"- {name}: {value}" if name else f"- {value}" for name, value in zip(names, values, strict=False) if value
    )
    return "\n".join(lines)
