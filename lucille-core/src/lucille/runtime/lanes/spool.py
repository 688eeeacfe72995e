"""Holds a lane process's output until its whole batch is through the pipeline."""

import pickle
from tempfile import SpooledTemporaryFile
from typing import Self

from lucille.document import Document
from lucille.runtime.lanes.channel import PickledChunk
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.messages import Chunk, Flush, Sink

_BYTES_IN_MEMORY = 8 * 1024 * 1024


class Spool:
    """A buffer before the runner's indexer, so that a file gets no line twice if a lane dies within a batch."""

    def __init__(self, sink: Sink | None) -> None:
        self._sink = sink
        self._held: dict[int, SpooledTemporaryFile[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for file in self._held.values():
            file.close()

    def hold(self, chunk: PickledChunk) -> None:
        if chunk.number not in self._held:
            self._held[chunk.number] = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._held[chunk.number].write(chunk.content)

    def forward(self, message: Receipt | Flush) -> None:
        """Passes a message on, a receipt after the chunks of its batch."""
        assert self._sink is not None
        if isinstance(message, Receipt) and message.number in self._held:
            with self._held.pop(message.number) as file:
                end = file.tell()
                file.seek(0)
                while file.tell() < end:
                    tokens, fields, rendered = pickle.load(file)
                    self._sink.put(Chunk(message.number, tokens, list(map(Document.wrap, fields)), rendered=rendered))
        self._sink.put(message)
