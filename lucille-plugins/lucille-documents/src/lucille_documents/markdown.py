"""Writes Markdown's blocks. Text is escaped only where it would otherwise change the structure."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lucille import StageError

MAX_CELLS = 20_000_000
"""The most cells in one table, once those that span others or repeat are written out."""

_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\ufeff\ufffe\uffff]")
_BLOCK_START = re.compile(r"^(?=#{1,6}(?: |$)|```|~~~|<[!?A-Za-z]|[-=]+$)", re.MULTILINE)
_HEADING = re.compile(r"#{1,6} (.*?)(?: \{#[^\s{}]+\})?$", re.MULTILINE)
_ANCHOR = re.compile(r"[^\s{}]+")


@dataclass(frozen=True, slots=True)
class Cell:
    """A table's cell, with the number of columns and rows that it covers."""

    text: str
    columns: int = 1
    rows: int = 1


def join(blocks: Iterable[str]) -> str:
    return "\n\n".join(filter(None, blocks))


def one_line(text: str) -> str:
    return " ".join(_INVISIBLE.sub("", text).split())


def heading(level: int, text: str, anchor: str | None = None) -> str:
    if not (title := one_line(text)):
        return ""
    suffix = f" {{#{anchor}}}" if anchor and _ANCHOR.fullmatch(anchor) else ""
    return f"{'#' * min(max(level, 1), 6)} {title}{suffix}"


def heading_title(block: str) -> str | None:
    """The title of the heading that a text begins with, if it begins with one."""
    return found[1] if (found := _HEADING.match(block)) else None


def paragraph(text: str) -> str:
    """Keeps the text's line breaks, and makes all other white space single spaces."""
    lines = filter(None, map(one_line, text.split("\n")))
    return _BLOCK_START.sub(r"\\", "\n".join(lines))


def list_item(marker: str, blocks: Iterable[str]) -> str:
    """An item that holds these blocks. `marker` is `-` or a number with its dot."""
    text = "\n".join(filter(None, blocks))
    return f"{marker} " + text.replace("\n", "\n" + " " * (len(marker) + 1)) if text else ""


def quote(blocks: Iterable[str]) -> str:
    return "\n".join(f"> {line}".rstrip() for line in join(blocks).splitlines())


def code(text: str, language: str = "") -> str:
    if not (text := "\n".join(_INVISIBLE.sub("", text).splitlines()).strip("\n").rstrip()):
        return ""
    fence = "`" * max((len(run) + 1 for run in re.findall("`{3,}", text)), default=3)
    return f"{fence}{language}\n{text}\n{fence}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """A table whose header is the first row. Rows without any text are left out."""
    lines = [cells for row in rows if any(cells := [one_line(cell).replace("|", "\\|") for cell in row])]
    if not lines:
        return ""
    width = max(map(len, lines))
    check_cell_count(width * len(lines))
    lines.insert(1, ["-"] * width)
    return "\n".join(f"| {' | '.join(cells + [''] * (width - len(cells)))} |" for cells in lines)


def spread(rows: Sequence[Sequence[Cell]]) -> list[list[str]]:
    """Repeats a merged cell's text in each place that it covers, so that every row can be read alone."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    count = 0
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in grid[number]:
                column += 1
            covered = grid[number : number + cell.rows]
            check_cell_count(count := count + cell.columns * len(covered))
            for places in covered:
                places.update(dict.fromkeys(range(column, column + cell.columns), cell.text))
    return [[places.get(column, "") for column in range(max(places, default=-1) + 1)] for places in grid]


def check_cell_count(count: int) -> None:
    if count > MAX_CELLS:
        raise StageError(f"it has a table of more than {MAX_CELLS:,} cells")
