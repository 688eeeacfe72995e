"""A lane process's side of an indexer that has a single writer, in the runner."""

import contextlib
import io
import pickle
from datetime import date, tzinfo
from typing import Any

from lucille.components.indexer import Indexer
from lucille.document import ID, Document
from lucille.errors import describe_error
from lucille.runtime.hosting.channel import Channel, Forwarded, PickledPortion
from lucille.runtime.indexing.operations import OperationBuilder
from lucille.runtime.lanes.failures import explain
from lucille.runtime.protocol.batch import Fault, Receipt
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Flush, Portion


class OutputForwarder:
    """Sends a lane's output to the indexer in the runner."""

    def __init__(self, channel: Channel, spec: LaneSpec) -> None:
        assert spec.indexer is not None
        self._channel = channel
        self._unsendable = Receipt(0)
        self._renderer: Indexer | None = None
        options = spec.environment.indexing
        if _renders(spec.indexer.cls) and not options.batch_byte_size:
            self._renderer = indexer = spec.indexer.build(spec.environment)
            self._builder = OperationBuilder(options, indexer.default_index(), indexer.supports)

    def put(self, message: Portion | Receipt | Flush) -> None:
        if isinstance(message, Portion):
            self._channel.send(PickledPortion(message.number, self._pack(message)))
            return
        if isinstance(message, Receipt):
            message.add_indexing(self._unsendable)
            self._unsendable = Receipt(0)
        self._channel.send(Forwarded(message))

    def _pack(self, portion: Portion) -> bytes:
        if self._renderer is not None and (upserts := self._builder.build_plain(portion.docs)):
            with contextlib.suppress(Exception):  # The runner's indexer then finds the document to blame.
                rendered = list(map(self._renderer.render, upserts))
                return pickle.dumps(
                    (portion.tokens, [{ID: each.id} for each in upserts], rendered), pickle.HIGHEST_PROTOCOL
                )
        try:
            return _CheckingPickler.dumps((portion.tokens, [doc.fields for doc in portion.docs], None))
        except Exception:
            kept = {
                token: doc.fields
                for token, doc in zip(portion.tokens, portion.docs, strict=True)
                if self._can_pack(token, doc)
            }
            return pickle.dumps((list(kept), list(kept.values()), None), pickle.HIGHEST_PROTOCOL)

    def _can_pack(self, token: int, doc: Document) -> bool:
        try:
            _CheckingPickler.dumps(doc.fields)
        except Exception as error:
            reason = f"it holds a value that is not plain data: {describe_error(error)}"
            if isinstance(error, MemoryError):
                reason = explain(error)
            self._unsendable.fail(Fault(token, doc.id, "indexer", reason))
            return False
        return True


class _CheckingPickler(pickle.Pickler):
    """A pickler that also refuses what the runner could not unpickle.

    An example is an exception whose class takes two arguments.
    """

    @classmethod
    def dumps(cls, value: object) -> bytes:
        cls(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
        return file.getvalue()

    def reducer_override(self, value: object) -> Any:  # Plain data never comes here.
        if not isinstance(value, Document | date | tzinfo | type):
            pickle.loads(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))
        return NotImplemented


def _renders(indexer: type[Indexer]) -> bool:
    """Whether lanes can render for an indexer. A subclass that overrides only `send_to_index` cannot."""
    nearest = next(each for each in indexer.__mro__ if {"render", "send_to_index"} & vars(each).keys())
    return nearest is not Indexer and "render" in vars(nearest)
