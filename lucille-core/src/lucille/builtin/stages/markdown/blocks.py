"""Divides one page of Markdown into its blocks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

Kind = Literal["paragraph", "item", "code", "table"]

# The parser's own table rule makes three tokens for each cell, which a long sheet cannot afford.
_BLOCK_PARSER = MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
_INLINE_PARSER = MarkdownIt("commonmark")
_KINDS: dict[str, Kind] = {"list_item_open": "item", "fence": "code", "code_block": "code"}
_LISTS = ("bullet_list_open", "ordered_list_open")
_ANCHOR = re.compile(r"\{#([^\s{}]+)\}$")
_FRONT_MATTER = re.compile(r"---[ \t]*\n[\w-]+:.*?\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_NO_BREAK_SPACE_AFTER_MARK = re.compile("^(#{1,6})\u00a0", re.MULTILINE)  # Some keyboards type it by accident.
_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")
_MAX_TITLE_LENGTH = 300  # A title is repeated in each passage below it.


@dataclass(frozen=True, slots=True)
class Block:
    """A paragraph, a list item with all that is nested in it, a code block or a table, as it was written."""

    kind: Kind
    text: str


@dataclass(frozen=True, slots=True)
class Heading:
    """A heading. `title` is its plain text, and `line` its Markdown without the anchor."""

    level: int
    title: str
    line: str
    anchor: str | None


def parse_blocks(page: str) -> Iterator[Block | Heading]:
    """Yields the page's blocks in order. Every line that is not blank is in one of them."""
    if front_matter := _FRONT_MATTER.match(page):
        yield Block("paragraph", front_matter[0].rstrip())
        page = page[front_matter.end() :]
    page = _NO_BREAK_SPACE_AFTER_MARK.sub(r"\1 ", page)
    lines = page.split("\n")
    tokens = _BLOCK_PARSER.parse(page)
    starts = [(token.map[0], position) for position, token in enumerate(tokens) if token.map and _opens_block(token)]
    # A block runs to the start of the next, so that lines which the parser passes over are kept too.
    ends = [line for line, _ in starts[1:]] + [len(lines)]
    for (start, position), end in zip(starts, ends, strict=False):
        token = tokens[position]
        if token.type == "heading_open":
            if heading := _heading(int(token.tag[1]), tokens[position + 1].content):
                yield heading
        elif token.type == "paragraph_open":
            yield from _paragraph_and_table(lines[start:end])
        elif token.type != "hr":
            yield Block(_KINDS.get(token.type, "paragraph"), "\n".join(lines[start:end]).rstrip())


def _opens_block(token: Token) -> bool:
    if token.type == "list_item_open":
        return token.level == 1
    return token.level == 0 and token.type not in _LISTS


def _paragraph_and_table(lines: list[str]) -> Iterator[Block]:
    """Divides a paragraph's lines into its text and any table.

    A table begins on the line above a row of dashes, and runs to the next blank line.
    """
    header = next(
        (n for n in range(len(lines) - 1) if "|" in lines[n] and _DELIMITER_ROW.fullmatch(lines[n + 1])), None
    )
    if paragraph := "\n".join(lines[:header]).strip():
        yield Block("paragraph", paragraph)
    if header is not None:
        yield Block("table", "\n".join(lines[header:]).strip())


def _heading(level: int, content: str) -> Heading | Block | None:
    anchor = None
    if found := _ANCHOR.search(content):
        content, anchor = content[: found.start()], found[1]
    content = " ".join(content.split())
    if not content:
        return None
    if len(content) > 10 * _MAX_TITLE_LENGTH:  # A paragraph with a rule below it.
        return Block("paragraph", content)
    title = _plain_text(content) or content
    return Heading(level, title[:_MAX_TITLE_LENGTH], f"{'#' * level} {content}", anchor)


def _plain_text(markdown: str) -> str:
    """The text without emphasis and links' targets. The underscores of a name such as `__init__` stay."""
    parts = []
    for token in _INLINE_PARSER.parseInline(markdown)[0].children or ():
        if token.markup == "__":
            parts.append(token.markup)
        elif token.type != "html_inline" or not re.match(r"</|<(a|br|img|span)\b", token.content):
            parts.append(token.content)
    return "".join(parts).strip()
