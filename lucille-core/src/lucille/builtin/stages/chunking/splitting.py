"""Finds where the pieces of a text start and end."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lucille.java import TRIMMED

Span = tuple[int, int]

_OTHER_LINE_BREAKS = "\r\v\f\x85\u2028\u2029"
_BLANK_LINES = re.compile(r"\n[ \t]*\n[ \t\n]*")  # It starts at a line feed because `re` finds those quickly.
_WINDOW = 4000
_WINDOW_MARGIN = 500


def with_line_feeds(text: str) -> str:
    """Makes each line break one line feed. Every character keeps its position, so CRLF leaves a space too."""
    for line_break in _OTHER_LINE_BREAKS:
        if line_break in text:
            text = text.replace("\r\n", " \n") if line_break == "\r" else text
            text = text.replace(line_break, "\n")
    return text


def fixed_spans(text: str, length: int) -> list[Span]:
    return [(start, min(start + length, len(text))) for start in range(0, len(text), length)]


def paragraph_spans(text: str) -> list[Span]:
    """Splits at each run of white space that holds two or more line breaks."""
    text = with_line_feeds(text)
    spans, start = [], 0
    for gap in _BLANK_LINES.finditer(text):
        end, next_start = gap.span()
        while end > start and text[end - 1] in " \t":
            end -= 1
        spans.append((start, end))
        start = next_start
    return [*spans, (start, len(text))] if start < len(text) else spans


def sentence_spans(text: str) -> list[Span]:
    """Sentences, without the white space around them. A blank line ends one too."""
    # The splitter cannot take half of a surrogate pair, which no text in UTF-8 has.
    readable = re.sub("[\ud800-\udfff]", "\ufffd", with_line_feeds(text))
    # Its answer only chooses where to cut, so that no text can be lost.
    cuts = {0, len(text)}
    for start, end in paragraph_spans(readable):
        cuts.update(_sentence_starts(readable, start, end))
    spans = []
    for start, end in pairwise(sorted(cuts)):
        if sentence := (piece := readable[start:end]).strip(TRIMMED):
            start += piece.index(sentence[0])
            spans.append((start, start + len(sentence)))
    return spans


def _sentence_starts(text: str, start: int, end: int) -> Iterator[int]:
    """Yields where each sentence of a paragraph starts.

    The splitter is shown a window at a time, since its time can grow with the square of a paragraph's length.
    """
    from sentencex import get_sentence_boundaries  # type: ignore[import-untyped]

    yield start
    while start < end:
        # What is near a window's edge is left to the next window, which sees what follows.
        settled = end if end - start <= _WINDOW else start + _WINDOW - _WINDOW_MARGIN
        sentences = get_sentence_boundaries("en", text[start : min(start + _WINDOW, end)])
        starts = [position for found in sentences if start < (position := start + found["start_index"]) <= settled]
        yield from starts
        start = starts[-1] if starts and settled < end else settled
