"""Takes chunks of documents through one stage."""

import contextlib
import itertools
import logging
import traceback
from collections.abc import Iterable, Iterator
from operator import length_hint
from pathlib import Path
from time import perf_counter
from typing import Any, cast

from lucille.components.conditions import compile_conditions
from lucille.components.field_stage import FieldStage
from lucille.components.files import Rejected
from lucille.components.stage import Stage
from lucille.document import DROPPED, ID, RUN_ID, SKIPPED, Document
from lucille.errors import LucilleError, StageError, describe_error
from lucille.log_masking import document_log
from lucille.results import StageResult
from lucille.runtime.lanes.progress_slot import STAGE, TOKEN
from lucille.runtime.protocol.batch import MAX_BATCH_SIZE, POSITION_BITS, POSITION_MASK, Fault, Receipt
from lucille.runtime.protocol.messages import Chunk

_MAX_CHUNK_BYTES = 4 * 1024 * 1024
_CHILD = (Document, Rejected)
_serials = itertools.count(1)


class StageRunner:
    """A started stage, with its conditions, its children, its failures and its metrics.

    The loop in `_process_each` runs for every document and every stage, and is written for speed.
    """

    def __init__(self, name: str, index: int, stage: Stage, marker: "memoryview[int]") -> None:
        self.name = name
        self._index = index
        self._stage = stage
        self._marker = marker
        self._takes_batches = takes_batches(type(stage))
        # A subclass may have overridden process_document.
        self._takes_fields = type(stage).process_document is FieldStage.process_document
        self._conditions = compile_conditions(stage.conditions, stage.condition_policy, stage.context)

    def run(self, chunks: Iterable[Chunk], receipt: Receipt, metrics: StageResult) -> Iterator[Chunk]:
        """Yields the documents that did not fail, in order, each after its children."""
        for chunk in chunks:
            self._marker[TOKEN] = -next(_serials)
            self._marker[STAGE] = self._index
            started = perf_counter()
            for finished in self._process(chunk, receipt, metrics):
                metrics.seconds += perf_counter() - started
                yield finished
                self._marker[STAGE] = self._index
                started = perf_counter()

    def _process(self, chunk: Chunk, receipt: Receipt, metrics: StageResult) -> Iterator[Chunk]:
        for doc in chunk.docs if document_log.isEnabledFor(logging.DEBUG) else ():
            with contextlib.suppress(Exception):  # A condition that raises fails its document below.
                document_log.debug("%s: %s %s", doc.id, "enters" if self._applies(doc) else "bypasses", self.name)
        if self._takes_fields:
            return self._process_fields(cast(FieldStage, self._stage), chunk, receipt, metrics)
        chunk.unflagged = None
        if self._takes_batches and self._process_together(chunk, metrics):
            return iter([chunk])
        return self._process_each(chunk, receipt, metrics)

    def _applies(self, doc: Document) -> bool:
        return not (doc.dropped or doc.skipped) and (self._conditions is None or self._conditions(doc.fields))

    def _process_together(self, chunk: Chunk, metrics: StageResult) -> bool:
        try:
            if docs := list(filter(self._applies, chunk.docs)):
                self._stage.process_batch(docs)
        except BaseException as error:
            document_log.debug("%s takes its batch one at a time, after %s", self.name, describe_error(error))
            return False
        metrics.documents += len(docs)
        return True

    def _process_fields(
        self, stage: FieldStage, chunk: Chunk, receipt: Receipt, metrics: StageResult
    ) -> Iterator[Chunk]:
        if (batch := chunk.unflagged) is None:
            batch = [fields for doc in chunk.docs if DROPPED not in (fields := doc.fields) and SKIPPED not in fields]
            if len(batch) == len(chunk.docs):
                chunk.unflagged = batch
            else:
                batch = [doc.fields for doc in chunk.docs if not (doc.dropped or doc.skipped)]
        try:
            batch = batch if self._conditions is None else list(filter(self._conditions, batch))
        except Exception:
            yield from self._process_each(chunk, receipt, metrics)
            return
        metrics.documents += len(batch)
        rest, reasons = iter(batch), {}
        while left := length_hint(rest):
            try:
                stage.process_fields(rest)
                break
            except BaseException as error:
                if length_hint(rest) == left:
                    next(rest)  # It raised before it took one.
                failed = batch[-length_hint(rest) - 1]
                reasons[id(failed)] = _explain(error)
                document_log.debug("%s: fails in %s", failed.get(ID), self.name, exc_info=True)
        yield self._without_failed(chunk, reasons, receipt, metrics) if reasons else chunk

    def _without_failed(self, chunk: Chunk, reasons: dict[int, str], receipt: Receipt, metrics: StageResult) -> Chunk:
        out = _Filling(chunk)
        for at, doc in enumerate(chunk.docs):
            if reason := reasons.get(id(doc.fields)):
                out.leave_out(at)
                metrics.errors += 1
                receipt.fail(Fault(chunk.tokens[at], doc.id, self.name, reason))
        out.take_up_to(len(chunk.docs))
        return out.pour()

    def _process_each(self, chunk: Chunk, receipt: Receipt, metrics: StageResult) -> Iterator[Chunk]:
        process, conditions, marker = self._stage.process_document, self._conditions, self._marker
        tokens, docs = chunk.tokens, chunk.docs
        out = _Filling(chunk)
        bypassed = 0
        for at, doc in enumerate(docs):
            fields = doc.fields
            try:
                if ((DROPPED in fields or SKIPPED in fields) and (doc.dropped or doc.skipped)) or (
                    conditions is not None and not conditions(fields)
                ):
                    bypassed += 1
                    continue
                marker[TOKEN] = tokens[at]
                if (children := process(doc)) is not None:
                    out.take_up_to(at)
                    yield from self._emit(children, doc, tokens[at], out, receipt, metrics)
            except GeneratorExit:
                raise
            except BaseException as error:  # Even sys.exit() in a stage costs only its document.
                out.leave_out(at)
                metrics.errors += 1
                receipt.fail(Fault(tokens[at], doc.id, self.name, _explain(error)))
                document_log.debug("%s: fails in %s", doc.id, self.name, exc_info=True)
        metrics.documents += len(docs) - bypassed
        out.take_up_to(len(docs))
        yield out.pour()

    def _emit(
        self, children: Any, parent: Document, token: int, out: "_Filling", receipt: Receipt, metrics: StageResult
    ) -> Iterator[Chunk]:
        if type(children) is not list and (
            isinstance(children, Document | dict | str) or not isinstance(children, Iterable)
        ):
            raise StageError(
                f"process_document returned a {type(children).__name__}. "
                "Change the document in place and return nothing, or yield children"
            )
        position, run_id = token & POSITION_MASK, parent.run_id
        for child in children:
            if not isinstance(child, _CHILD) or child is parent:
                what = "the document itself" if child is parent else f"a {type(child).__name__}"
                raise StageError(f"process_document yielded {what}; a child must be a new Document")
            self._marker[TOKEN] = token = next(_serials) << POSITION_BITS | position
            receipt.children += 1
            metrics.children += 1
            if isinstance(child, Rejected):
                metrics.errors += 1
                receipt.fail(Fault(token, child.id, self.name, child.reason))
                continue
            if run_id is not None:
                child.fields.setdefault(RUN_ID, run_id)
            if out.add_child(token, child):
                yield out.pour()
                self._marker[TOKEN] = token


class _Filling:
    """A stage's output: the documents of its input, which are copied over only around children and failures."""

    def __init__(self, source: Chunk) -> None:
        self._source = source
        self._taken = 0
        self._chunk = Chunk(source.number, [], [])
        self._bytes = 0

    def take_up_to(self, end: int) -> None:
        self._chunk.tokens += self._source.tokens[self._taken : end]
        self._chunk.docs += self._source.docs[self._taken : end]
        self._taken = end

    def leave_out(self, at: int) -> None:
        self.take_up_to(at)
        self._taken += 1

    def add_child(self, token: int, child: Document) -> bool:
        """Says whether the chunk is now full."""
        self._chunk.tokens.append(token)
        self._chunk.docs.append(child)
        self._bytes += sum(map(length_hint, child.fields.values()))
        return len(self._chunk.docs) >= MAX_BATCH_SIZE or self._bytes >= _MAX_CHUNK_BYTES

    def pour(self) -> Chunk:
        chunk, self._chunk, self._bytes = self._chunk, Chunk(self._source.number, [], []), 0
        return chunk


def takes_batches(stage: type[Stage]) -> bool:
    return stage.process_batch is not Stage.process_batch


def _explain(error: BaseException) -> str:
    """The reason for a failure, with the line to look at if the cause is in a stage's own code."""
    reason = describe_error(error)
    if isinstance(error, LucilleError):
        return reason
    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__name__", "").partition(".")[0] != "lucille":
            return f"{reason} ({Path(frame.f_code.co_filename).name}:{line})"
        if frame.f_globals["__name__"].startswith("lucille.builtin."):
            break
    return reason
