"""Holds a lane process's output until its whole batch is through the pipeline."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Protocol, Self

from lucille.document import Document
from lucille.runtime.hosting.channel import PickledPortion
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.messages import Flush, Portion

_BYTES_IN_MEMORY = 8 * 1024 * 1024


class SpooledPortions:
    """The portions of one batch, still pickled: in memory or, if they are large, in a temporary file."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.size = 0
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115

    def add(self, content: bytes) -> None:
        self.size += self._file.write(content)

    def take(self) -> Iterator[Portion]:
        """Yields the portions one at a time, and then frees their space."""
        with self._file as file:
            file.seek(0)
            while file.tell() < self.size:
                tokens, fields, rendered = pickle.load(file)
                yield Portion(self.number, tokens, list(map(Document.wrap, fields)), rendered=rendered)

    def discard(self) -> None:
        self._file.close()


LaneOutput = Portion | SpooledPortions | Receipt | Flush


class OutputSink(Protocol):
    """A `Sink` that also takes a batch's portions as they were spooled."""

    def put(self, message: LaneOutput) -> None:
        """Takes a lane's output. Raises RunStopped if the run is being abandoned."""


class Spool:
    """A buffer before the runner's indexer, so that a file gets no line twice if a lane dies within a batch."""

    def __init__(self, sink: OutputSink | None) -> None:
        self._sink = sink
        self._held: dict[int, SpooledPortions] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for portions in self._held.values():
            portions.discard()

    def hold(self, portion: PickledPortion) -> None:
        if portion.number not in self._held:
            self._held[portion.number] = SpooledPortions(portion.number)
        self._held[portion.number].add(portion.content)

    def forward(self, message: Receipt | Flush) -> None:
        """Passes a receipt or a flush on to the sink. A receipt follows the portions of its batch."""
        assert self._sink is not None
        if isinstance(message, Receipt) and message.number in self._held:
            self._sink.put(self._held[message.number])
            del self._held[message.number]
        self._sink.put(message)
