"""Packs the blocks of one section into passages."""

from collections.abc import Iterable

from lucille.builtin.stages.markdown.blocks import Block
from lucille.builtin.stages.markdown.pieces import Cutter, Measure, Piece

_SCRAP = 0.25  # A passage that fills less than this share of the limit says too little to stand alone.


class Packer:
    """Fills passages of at most the size `limit`. The first leaves `reserved` free, for the section's headings."""

    def __init__(self, measure: Measure, limit: int, reserved: int = 0) -> None:
        self._measure = measure
        self._limit = limit
        self._cutter = Cutter(measure, limit)
        self._finished: list[str] = []
        self._passages: list[list[Piece]] = [[]]  # Only the last two, between which pieces may still move.
        self._used = reserved

    def pack(self, blocks: Iterable[Block]) -> list[str]:
        """The text of each passage. The first is empty if nothing fits beside what is reserved."""
        previous_kind = None
        for block in blocks:
            glue = "\n" if block.kind == previous_kind == "item" else "\n\n"
            whole = Piece(glue, block.text, self._measure(block.text))
            if whole.size > self._limit or (block.kind == "paragraph" and self._would_leave_scrap(whole)):
                for piece in self._cutter.cut(block, glue):
                    self._add(piece)
            else:
                self._add(whole)
            previous_kind = block.kind
        self._fill_up_last()
        return [*self._finished, *map(_text_of, self._passages)]

    def _would_leave_scrap(self, piece: Piece) -> bool:
        is_scrap = not self._passages[-1] or self._used < self._limit * _SCRAP
        return is_scrap and not self._has_room_for(piece)

    def _has_room_for(self, piece: Piece) -> bool:
        current = self._passages[-1]
        return self._used + self._cost(piece, after=current[-1] if current else None) <= self._limit

    def _add(self, piece: Piece) -> None:
        if self._used and not self._has_room_for(piece):
            self._finished += map(_text_of, self._passages[:-1])
            self._passages = [self._passages[-1], []]
            self._used = 0
        current = self._passages[-1]
        self._used += self._cost(piece, after=current[-1] if current else None)
        current.append(piece)

    def _cost(self, piece: Piece, after: Piece | None) -> int:
        cost = piece.size + (self._measure(_glue(after, piece)) if after else 0)
        if piece.frame and (after is None or after.frame is not piece.frame):
            cost += piece.frame.size
        return cost

    def _size(self, pieces: list[Piece]) -> int:
        return sum(map(self._cost, pieces, [None, *pieces]))

    def _fill_up_last(self) -> None:
        """Moves pieces into the last passage from the one before, if the last is a scrap.

        It stops where the one before would become a scrap.
        """
        if len(self._passages) < 2:
            return
        before, last = self._passages[-2:]
        least = self._limit * _SCRAP
        while before and self._size(last) < least:
            if self._size([before[-1], *last]) > self._limit or self._size(before[:-1]) < least:
                return
            last.insert(0, before.pop())


def _glue(before: Piece, piece: Piece) -> str:
    return piece.glue if before.frame is piece.frame else "\n\n"


def _text_of(pieces: list[Piece]) -> str:
    parts = []
    for before, piece, after in zip([None, *pieces], pieces, [*pieces[1:], None], strict=False):
        if before:
            parts.append(_glue(before, piece))
        if piece.frame and (before is None or before.frame is not piece.frame):
            parts.append(piece.frame.head)
        parts.append(piece.text)
        if piece.frame and (after is None or after.frame is not piece.frame):
            parts.append(piece.frame.foot)
    return "".join(parts)
