"""Takes portions of documents through one stage, on the lane's own thread."""

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import length_hint
from time import perf_counter
from typing import Any, cast

from lucille.components.conditions import compile_conditions
from lucille.components.counters import batch_counters
from lucille.components.field_stage import Fields, FieldStage
from lucille.components.stage import Stage, refuse_batch_result, takes_batches, takes_documents
from lucille.document import DROPPED, SKIPPED, Document
from lucille.errors import describe_error
from lucille.log_masking import document_log
from lucille.results import StageResult
from lucille.runtime.lanes.failures import raise_if_fatal
from lucille.runtime.lanes.progress import NO_STAGE, STAGE, TOKEN, Slot, enter_step
from lucille.runtime.lanes.stage_output import StageOutput, check_children, serials
from lucille.runtime.lanes.stage_plan import StagePlan
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.messages import Flush, Portion

Stream = Iterator[Portion | Receipt | Flush | None]
"""What flows from stage to stage: each batch's portions, then its receipt. None says that nothing is ready yet."""


@dataclass
class BatchInHand:
    """A batch that is in a lane's pipeline."""

    receipt: Receipt
    size: int
    workload: float = 0.0
    """The seconds for which it keeps its lane busy, where calls that overlap count by their share."""


class StageRunner(ABC):
    """One lane's instance of a stage, with its conditions, its children, its failures and its metrics."""

    def __init__(self, plan: StagePlan, stage: Stage) -> None:
        self.name = plan.name
        self.stage = stage
        self._plan = plan
        self._index = plan.index
        self._takes_batches = takes_batches(type(stage))
        self._conditions = compile_conditions(stage.conditions, stage.condition_policy, stage.context)

    @abstractmethod
    def start(self) -> None:
        """Starts the stage. If this raises, `stop` is not called."""

    @abstractmethod
    def stop(self) -> None:
        """Stops the stage."""

    @abstractmethod
    def run(self, upstream: Stream, batches: Mapping[int, BatchInHand]) -> Stream:
        """Yields the documents that did not fail, in order, each after its children. A StageError ends the run."""

    def _applies(self, doc: Document) -> bool:
        fields = doc.fields
        if fields.get(DROPPED) or fields.get(SKIPPED):
            return False
        return self._conditions is None or self._conditions(fields)

    def _goes_together(self, count: int) -> bool:
        """Whether that many documents go to `process_batch`. One that is tried alone anyway is not paid for twice."""
        return count > 1 or takes_documents(type(self.stage))

    def _log_arrival(self, portion: Portion) -> None:
        if document_log.isEnabledFor(logging.DEBUG):
            for doc in portion.docs:
                with contextlib.suppress(Exception):  # A condition that raises fails its document later.
                    document_log.debug("%s: %s %s", doc.id, "enters" if self._applies(doc) else "bypasses", self.name)


class SerialRunner(StageRunner):
    """The runner of a stage whose calls are made one at a time.

    Its loops run for every document and every stage, and are written for speed.
    """

    def __init__(self, plan: StagePlan, stage: Stage, slot: Slot) -> None:
        super().__init__(plan, stage)
        self._slot = slot
        self._is_paced = bool(stage.rate_limit) and not stage.limits_own_rate
        # A subclass of a FieldStage may have a process_document or a process_batch of its own.
        is_field_stage = type(stage).process_document is FieldStage.process_document and not self._takes_batches
        self._takes_fields = is_field_stage and not self._is_paced

    def start(self) -> None:
        self.stage.start()

    def stop(self) -> None:
        self.stage.stop()

    def run(self, upstream: Stream, batches: Mapping[int, BatchInHand]) -> Stream:
        for item in upstream:
            if isinstance(item, Portion):
                yield from self._timed(item, batches[item.number])
            else:
                yield item

    def _timed(self, portion: Portion, batch: BatchInHand) -> Iterator[Portion]:
        """Yields what the stage makes of a portion, and notes the step and the time.

        The time leaves out what later stages and the indexer do between two outputs.
        """
        metrics = batch.receipt.stages[self._index]
        outputs = self._process(portion, batch.receipt, metrics)
        while True:
            batch_counters.set(batch.receipt.counters)
            enter_step(self._slot, portion.number, self._index, -next(serials))
            started = perf_counter()
            output = next(outputs, None)
            seconds = perf_counter() - started
            self._slot[STAGE] = NO_STAGE
            batch_counters.set(None)
            metrics.seconds += seconds
            batch.workload += seconds
            if output is None:
                return
            yield output

    def _process(self, portion: Portion, receipt: Receipt, metrics: StageResult) -> Iterator[Portion]:
        self._log_arrival(portion)
        if self._takes_fields and (batch := self._select_fields(portion)) is not None:
            yield self._process_fields(batch, portion, receipt, metrics)
            return
        positions, errors = self._select_positions(portion)
        metrics.documents += len(positions)
        if self._takes_batches and not errors:
            portion.unflagged = None
            left = set(map(id, self._process_in_halves([portion.docs[at] for at in positions])))
            if not left:
                yield portion
                return
            positions = [at for at in positions if id(portion.docs[at]) in left]
        yield from self._process_each(portion, positions, errors, StageOutput(self._plan, portion, receipt))

    def _select_fields(self, portion: Portion) -> list[Fields] | None:
        """The fields of the documents to which the stage applies, or None if a condition raises."""
        batch = _unflagged_fields(portion)
        try:
            return batch if self._conditions is None else list(filter(self._conditions, batch))
        except Exception:
            return None

    def _select_positions(self, portion: Portion) -> tuple[Sequence[int], dict[int, Exception]]:
        """The positions of the documents that the stage applies to or whose conditions raise, and those errors."""
        everywhere = range(len(portion.docs))
        if len(batch := _unflagged_fields(portion)) == len(everywhere):
            if self._conditions is None:
                return everywhere, {}
            with contextlib.suppress(Exception):
                return list(compress(everywhere, map(self._conditions, batch))), {}
        positions, errors = [], {}
        for at, doc in enumerate(portion.docs):
            try:
                if not self._applies(doc):
                    continue
            except Exception as error:
                errors[at] = error
            positions.append(at)
        return positions, errors

    def _process_in_halves(self, docs: list[Document]) -> list[Document]:
        """Calls `process_batch`, and again for each half if it raises. Returns the documents left to try alone."""
        if not docs or not self._goes_together(len(docs)):
            return docs
        self._slot[TOKEN] = -next(serials)
        try:
            if self._is_paced:
                self.stage.rate_limiter.wait()
            refuse_batch_result(self.stage.process_batch(list(docs)))
            return []
        except BaseException as error:
            raise_if_fatal(self.name, error)
            document_log.debug("%s halves a batch of %d, after %s", self.name, len(docs), describe_error(error))
        if len(docs) == 1:
            return docs
        middle = len(docs) // 2
        return self._process_in_halves(docs[:middle]) + self._process_in_halves(docs[middle:])

    def _process_fields(self, batch: list[Fields], portion: Portion, receipt: Receipt, metrics: StageResult) -> Portion:
        metrics.documents += len(batch)
        rest = iter(batch)
        errors: dict[int, BaseException] = {}
        while left := length_hint(rest):
            try:
                cast(FieldStage, self.stage).process_fields(rest)
                break
            except BaseException as error:
                raise_if_fatal(self.name, error)
                if length_hint(rest) == left:
                    next(rest)  # It raised before it took one.
                last_taken = batch[-length_hint(rest) - 1]
                errors[id(last_taken)] = error
        if not errors:
            return portion
        output = StageOutput(self._plan, portion, receipt)
        for at, doc in enumerate(portion.docs):
            if id(doc.fields) in errors:
                output.fail(at, errors.pop(id(doc.fields)))
        return output.finish()

    def _process_each(
        self, portion: Portion, positions: Sequence[int], errors: dict[int, Exception], output: StageOutput
    ) -> Iterator[Portion]:
        process = self._process_in_turn if self._is_paced else self.stage.process_document
        slot, tokens, docs = self._slot, portion.tokens, portion.docs
        for at in positions:
            if errors and at in errors:
                output.fail(at, errors[at])
                continue
            slot[TOKEN] = tokens[at]
            try:
                if (children := process(docs[at])) is not None and not output.add_small_family(at, children):
                    yield from self._add_children(children, at, output)
            except GeneratorExit:
                raise
            except BaseException as error:  # Even sys.exit() in a stage costs only its document.
                output.fail(at, error)
        yield output.finish()

    def _process_in_turn(self, doc: Document) -> Any:
        self.stage.rate_limiter.wait()
        return self.stage.process_document(doc)

    def _add_children(self, children: Any, at: int, output: StageOutput) -> Iterator[Portion]:
        check_children(children)
        output.take_up_to(at)
        for child in children:
            # Each child is a new step, so the time limit is for one child and not for all.
            self._slot[TOKEN] = token = output.add_child(at, child)
            if output.is_full:
                yield output.flush()
                self._slot[TOKEN] = token


def _unflagged_fields(portion: Portion) -> list[Fields]:
    """The fields of the documents that are neither dropped nor skipped. The portion keeps them if none is."""
    if portion.unflagged is not None:
        return portion.unflagged
    batch = [
        fields
        for doc in portion.docs
        if not (DROPPED in (fields := doc.fields) and fields[DROPPED]) and not (fields.get(SKIPPED))
    ]
    if len(batch) == len(portion.docs):
        portion.unflagged = batch
    return batch
