"""Cuts a text file into parts of whole records, from which a handler makes splits."""

import hashlib
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise, takewhile
from typing import BinaryIO, NamedTuple

from lucille import Context, HeldFile, SourceChanged
from lucille.builtin.file_handlers.blocks import LONGEST_RAW_LINE, Block, count_lines, raw_blocks
from lucille.builtin.file_handlers.text import LongLine, read_pieces

PART_RECORDS = 900
"""A part ends with the block that brings it to this many records, or to `PART_BYTES`."""
PART_BYTES = 2**20
_PART_VALUES = 25_000
"""Or to about this many values, as short ones take fifty times their bytes once they are parsed."""
_SAMPLE_BYTES = 4096
STRETCH_BYTES = 8 * 2**20
"""How much of a local file one lane cuts at a time."""


class LineCounter:
    """Counts the lines and records of some text, where each line is a record."""

    def __init__(self) -> None:
        self.lines = self.records = 0
        self.separator = b","
        """What stands between two values."""
        self.is_in_record = False
        """Whether the text so far ends within a record."""

    def add(self, lines: bytes) -> None:
        """Takes more whole lines."""
        self.lines = self.records = self.lines + count_lines(lines)


@dataclass(frozen=True)
class Part:
    """Whole records in UTF-8: a range of a local file, or else the bytes themselves."""

    size: int
    lines: int
    records: int
    digest: bytes
    file: HeldFile | None = None
    offset: int = 0
    data: bytes = b""

    def read(self, source: str) -> bytes:
        """The part's bytes. Raises SourceChanged if the file no longer has them. One that has only grown still does."""
        if self.file is None:
            return self.data
        with self.file.open() as stream:
            stream.seek(self.offset)
            data = stream.read(self.size)
        if _digest([data]) != self.digest:
            raise SourceChanged.while_reading(source)
        return data


class Cutter:
    """Gives out a file's blocks in order: as parts where it can, and the others as text, for the handler to parse.

    The blocks are those of `stream`. With its `file`, the lanes find the parts, and the stream skips them.
    """

    def __init__(self, blocks: Iterator[Block | LongLine], stream: BinaryIO, file: HeldFile | None) -> None:
        self._blocks = blocks
        self._stream = stream
        self._file = file
        self._given_back: deque[Block | LongLine | Exception] = deque()
        self._uncut = 0
        """How many blocks go as text before another part is tried."""
        self._has_asked_lanes = False

    def peek(self, count: int) -> list[str | LongLine]:
        """The first blocks, as text. Call it before all else."""
        first = list(islice(self._blocks, count))
        self._given_back += first
        return list(map(_as_text, first))

    def texts(self) -> Iterator[str | LongLine]:
        while (block := self._next()) is not None:
            if isinstance(block, Exception):
                raise block
            self._uncut = max(0, self._uncut - 1)
            yield _as_text(block)

    def parts(self, new_counter: Callable[[], LineCounter], context: Context) -> Iterator[Part]:
        """Yields the next parts, up to a block that must go as text. Call it where a record ends with its block."""
        while not self._uncut:
            if self._file is not None and not self._has_asked_lanes and (offset := self._next_offset()) is not None:
                self._has_asked_lanes = True
                yield from self._cut_in_lanes(self._file, offset, new_counter, context)
            if (part := self.cut(new_counter())) is None:
                return
            yield part

    def cut(self, counter: LineCounter) -> Part | None:
        """Makes a part of the next blocks, up to the end of a record.

        If none ends in time, they are all left to go as text.
        """
        blocks: list[Block] = []
        size = values = 0
        while (block := self._next()) is not None:
            # A line that may be past a limit, or has no line end, needs the handler's care.
            if not (isinstance(block, Block) and len(block.data) < LONGEST_RAW_LINE and block.data.endswith(b"\n")):
                self._given_back.appendleft(block)
                break
            blocks.append(block)
            counter.add(block.data)
            size += len(block.data)
            values += _estimate_values(block.data, counter.separator)
            is_full = counter.records >= PART_RECORDS or size >= PART_BYTES or values >= _PART_VALUES
            if (is_full and not counter.is_in_record) or size >= 4 * PART_BYTES:
                break
        if counter.is_in_record or not blocks:
            self._given_back.extendleft(reversed(blocks))
            self._uncut = len(blocks)
            return None
        pieces = [block.data for block in blocks]
        part = partial(Part, size, counter.lines, counter.records, _digest(pieces))
        if self._file is None or (offset := blocks[0].offset) is None or blocks[-1].offset is None:
            return part(data=b"".join(pieces))
        return part(self._file, offset)

    def _cut_in_lanes(
        self, file: HeldFile, offset: int, new_counter: Callable[[], LineCounter], context: Context
    ) -> Iterator[Part]:
        """Yields the parts from an offset on, which the lanes find, a stretch each.

        Each lane takes it that its stretch starts with a record. The stretch before shows whether that is so.
        """
        size = os.fstat(self._stream.fileno()).st_size
        cut = partial(_cut_stretch, file, new_counter)
        stretches = [_Stretch(*each) for each in pairwise([*range(offset, size, STRETCH_BYTES), size])]
        found = context.map_in_lanes(cut, stretches) if len(stretches) > 1 else map(cut, stretches)
        for stretch, parts in zip(stretches, found, strict=True):
            if not parts or parts[0].offset != offset:
                parts = cut(_Stretch(offset, stretch.end))
            if not parts:
                break
            yield from (replace(part, file=file) for part in parts)  # A lane's copy does not keep the file open.
            offset = parts[-1].offset + parts[-1].size
        self._stream.seek(offset)
        self._given_back.clear()
        self._blocks = raw_blocks(read_pieces(self._stream), offset)

    def _next_offset(self) -> int | None:
        """Where the file has the next block, if it has just those bytes."""
        if (block := self._next()) is None:
            return None
        self._given_back.appendleft(block)
        return block.offset if isinstance(block, Block) else None

    def _next(self) -> Block | LongLine | Exception | None:
        """The next block, or the error from reading it.

        An error is a value here, so that the records before it are still published.
        """
        if self._given_back:
            return self._given_back.popleft()
        try:
            return next(self._blocks, None)
        except Exception as error:
            return error


class _Stretch(NamedTuple):
    """The lines that start between two offsets."""

    start: int
    end: int


def _cut_stretch(file: HeldFile, new_counter: Callable[[], LineCounter], stretch: _Stretch) -> list[Part]:
    """The parts of a stretch. They end early at a very long line or bad bytes, which the handler then reads itself."""
    try:
        with file.open() as stream:
            end, start = _line_start(stream, stretch.end), _line_start(stream, stretch.start)
            if start is None:
                return []
            pieces = read_pieces(stream, (end or stretch.end) - start)
            cutter = Cutter(raw_blocks(pieces, start), stream, file)
            parts = iter(lambda: cutter.cut(new_counter()), None)
            return list(takewhile(lambda part: part.file is not None, parts))
    except OSError:
        return []


def _line_start(file: BinaryIO, offset: int) -> int | None:
    """Moves to the first line that starts at or after an offset, unless the line before it is very long."""
    file.seek(offset - 1)
    return file.tell() if file.readline(LONGEST_RAW_LINE).endswith(b"\n") else None


def _estimate_values(data: bytes, separator: bytes) -> int:
    return data.count(separator, 0, _SAMPLE_BYTES) * len(data) // min(len(data), _SAMPLE_BYTES)


def _digest(pieces: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()[:16]


def _as_text(block: Block | LongLine) -> str | LongLine:
    return block.text() if isinstance(block, Block) else block
