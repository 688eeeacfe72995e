"""Joins a page's lines into paragraphs, list items and code."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

from lucille_documents import markdown
from lucille_documents.pdf import right_to_left
from lucille_documents.pdf.lines import Line, Page, Table

_BULLET = re.compile("[•◦▪▫■□●○‣⁃∙·►▶➢✓\x7f\ue000-\uf8ff] *|[-–*] +")
_ITEM_NUMBER = re.compile(r"\d{1,3}[.)] +")
_LETTERED = re.compile(r"\(?[a-z]\) |\(\d{1,2}\) |\[\d{1,3}\] ")
_SENTENCE_END = re.compile(r"""[.!?:。؟]["'’”)]?$""")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_LEADER = re.compile(r"(?: ?\.){5,}")
_COMPOUND = re.compile(r"\b\w+-\w+")


@dataclass(frozen=True)
class BodyStyle:
    """How most of a document's text is set."""

    size: float
    is_bold: bool
    is_monospaced: bool
    font: str

    @classmethod
    def of(cls, pages: list[Page]) -> "BodyStyle":
        sizes: Counter[float] = Counter()
        fonts: Counter[str] = Counter()
        bold = monospaced = 0
        for line in itertools.chain.from_iterable(page.lines for page in pages):
            sizes[line.size] += len(line.text)
            fonts[line.font] += len(line.text)
            bold += len(line.text) * line.is_bold
            monospaced += len(line.text) * line.is_monospaced
        # Where a report is mostly small print, its ordinary text is still no heading.
        common = [size for size, count in sizes.items() if 2 * count >= max(sizes.values())]
        size = max(size for size in common if size <= 1.3 * min(common)) if common else 0
        font = max(fonts, key=fonts.__getitem__, default="")
        return cls(size, 2 * bold > sizes.total(), monospaced > 0.9 * sizes.total(), font)


@dataclass(slots=True, eq=False)
class Paragraph:
    """Lines that belong together. It is a heading once it has a level."""

    lines: list[Line]
    is_code: bool = False
    text: str = ""
    level: int = 0

    @property
    def middle(self) -> float:
        return self.lines[0].middle

    @property
    def is_bulleted(self) -> bool:
        return not self.is_code and _BULLET.match(self.text) is not None

    @property
    def is_item(self) -> bool:
        return not self.level and not self.is_code and bool(_BULLET.match(self.text) or _ITEM_NUMBER.match(self.text))

    def to_markdown(self) -> str:
        if self.level:
            return markdown.heading(self.level, self.text)
        if self.is_code:
            return markdown.code(self.text)
        if bullet := _BULLET.match(self.text):
            return markdown.list_item("-", [markdown.paragraph(self.text[bullet.end() :])])
        return markdown.paragraph(self.text)


def make_paragraphs(page: Page, body: BodyStyle) -> list[Paragraph | Table]:
    spacing = _line_spacing(page.lines)
    blocks: list[Paragraph | Table] = []
    for position, part in enumerate(page.parts):
        if isinstance(part, Table):
            blocks.append(part)
            continue
        is_code = part.is_monospaced and not body.is_monospaced and part.size <= body.size * 1.1
        last = blocks[-1] if blocks else None
        around = [each for each in page.parts[max(position - 4, 0) : position + 4] if isinstance(each, Line)]
        if isinstance(last, Paragraph) and (
            is_code if last.is_code else _goes_on(last.lines, part, around, spacing, body)
        ):
            last.lines.append(part)
        else:
            blocks.append(Paragraph([part], is_code))
    compounds = {word for line in page.lines if "-" in line.text for word in _COMPOUND.findall(line.text)}
    for block in blocks:
        if isinstance(block, Paragraph):
            # One bold line of code among prose names what the prose is about.
            block.is_code &= not (len(block.lines) == 1 and block.lines[0].is_bold)
            block.text = _code_text(block.lines) if block.is_code else _prose_text(block.lines, compounds)
    return blocks


def _line_spacing(lines: list[Line]) -> float:
    """The usual distance between the lines of a paragraph, as a multiple of their size."""
    steps = [(below.middle - above.middle) / above.size for above, below in itertools.pairwise(lines) if above.size]
    usual = sorted(step for step in steps if 0.9 < step < 2.5)
    return usual[len(usual) // 3] if len(usual) > 3 else 1.3


def _goes_on(lines: list[Line], line: Line, around: list[Line], spacing: float, body: BodyStyle) -> bool:
    """Whether the line continues the paragraph that has these lines."""
    above = lines[-1]
    if not above.size or _BULLET.match(line.text) or _LEADER.search(above.text):
        return False
    if abs(line.size - above.size) > above.size * (0.15 if line.is_monospaced or above.is_monospaced else 0.06):
        return False
    ends_sentence = _SENTENCE_END.search(above.text) is not None
    step = (line.middle - above.middle) / above.size
    if step < 0.5 or line.left > above.right or line.right < above.left:  # The top of the next column.
        return not ends_sentence and line.text[:1].islower() and not line.is_monospaced and not above.is_bold
    if above.size > body.size * 1.1:  # A title may be broken anywhere.
        return step < 1.6 and above.is_bold == line.is_bold and not line.text[:1].isdigit()
    if step > spacing * 1.22 or _has_room_for_next_word(above, line, around):
        return False
    if line.is_bold and not above.is_bold and ends_sentence:
        return False
    if _ITEM_NUMBER.match(line.text) or _LETTERED.match(line.text):
        return not (ends_sentence or _ITEM_NUMBER.match(lines[0].text) or _LETTERED.match(lines[0].text))
    is_indented = line.left - above.left > above.size * 0.8 and not right_to_left.prevails(line.text)
    return not (ends_sentence and is_indented and len(lines) > 1)


def _has_room_for_next_word(above: Line, line: Line, around: list[Line]) -> bool:
    """If so, the line above was ended on purpose."""
    column = [each for each in around if each.left < above.right and each.right > above.left]
    if right_to_left.prevails(above.text):
        room = above.left - min((each.left for each in column), default=above.left)
    else:
        room = max((each.right for each in column), default=above.right) - above.right
    is_mid_sentence = line.text[:1].islower() and line.font == above.font and not _SENTENCE_END.search(above.text)
    word = 1 if _UNSPACED.match(line.text) else len(line.text.partition(" ")[0])
    return not is_mid_sentence and room > (word + 4) * (line.right - line.left) / max(len(line.text), 1)


def _prose_text(lines: list[Line], compounds: set[str]) -> str:
    """A hyphen at a line's end is dropped, unless the page has the word with its hyphen elsewhere."""
    parts = []
    for line, below in itertools.pairwise(lines):
        if line.text.endswith("-") and line.text[-2:-1].isalnum():
            word = _COMPOUND.search(line.text.rpartition(" ")[2] + below.text)
            is_broken = below.text[:1].islower() and line.text[-2].islower() and not (word and word[0] in compounds)
            parts.append(line.text[:-1] if is_broken else line.text)
        elif line.text.endswith("\u00ad") or (_UNSPACED.match(line.text[-1:]) and _UNSPACED.match(below.text)):
            parts.append(line.text)
        else:
            parts.append(f"{line.text} ")
    return _LEADER.sub(" …", "".join([*parts, lines[-1].text]))


def _code_text(lines: list[Line]) -> str:
    """Restores the indentation from where each line begins."""
    left = min(line.left for line in lines)
    character_width = max(lines[0].size * 0.55, 1)
    return "\n".join(" " * min(round((line.left - left) / character_width), 80) + line.text for line in lines)
