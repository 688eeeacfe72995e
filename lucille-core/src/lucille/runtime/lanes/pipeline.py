"""Takes a batch through all the stages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

from lucille.components.files import Rejected
from lucille.components.stage import Stage
from lucille.document import DROPPED, RUN_ID, Document
from lucille.errors import StageError, describe_error
from lucille.log_masking import document_log
from lucille.plugins.context import release
from lucille.results import StageResult
from lucille.runtime.lanes.progress_slot import BATCH, MARKER_BYTES, NO_STAGE, STAGE, marker_in
from lucille.runtime.lanes.stage_runner import StageRunner
from lucille.runtime.protocol.batch import Fault, Output, Receipt, Unpack, id_only
from lucille.runtime.protocol.lane_spec import LaneSpec
from lucille.runtime.protocol.messages import Chunk, Work


class Pipeline:
    """One lane's instances of a pipeline's stages."""

    def __init__(self, job: LaneSpec, marker: "memoryview[int] | None" = None) -> None:
        self._job = job
        self._marker = marker or marker_in(bytearray(MARKER_BYTES))
        self._runners: list[StageRunner] = []
        self._started: list[tuple[str, Stage]] = []

    def start(self, lane: int = 1) -> None:
        """Raises StageError if a stage cannot start. Call `stop` in either case."""
        for index, (name, blueprint) in enumerate(self._job.stages.items()):
            try:
                with ExitStack() as on_error:
                    stage = blueprint.build(self._job.environment, lane=lane, name=name)
                    on_error.callback(release, stage)
                    stage.start()
                    on_error.pop_all()
                self._started.append((name, stage))
                self._runners.append(StageRunner(name, index, stage, self._marker))
            except BaseException as error:
                raise StageError(f'stage "{name}" cannot start: {describe_error(error)}') from error

    def stop(self, on_error: Callable[[str], None]) -> None:
        """Stops every stage that started, in order, whatever the others do."""
        for name, stage in self._started:
            try:
                with ExitStack() as after:
                    after.callback(release, stage)
                    stage.stop()
            except BaseException as error:
                on_error(f'stage "{name}" cannot stop: {describe_error(error)}')
        self._started.clear()

    def process(self, work: Work, receipt: Receipt) -> Iterator[Chunk]:
        """Yields the documents to index, in bounded chunks, and writes on the receipt what became of the rest."""
        chunks: Iterable[Chunk] = [self._unpack(work, receipt)]
        for runner in self._runners:
            receipt.stages.append(metrics := StageResult(runner.name))
            chunks = runner.run(chunks, receipt, metrics)
        self._marker[STAGE] = NO_STAGE
        self._marker[BATCH] = work.number
        for chunk in chunks:
            self._marker[STAGE] = NO_STAGE  # Time spent waiting for the indexer is no stage's.
            yield self._without_dropped(chunk, receipt)
        self._marker[STAGE] = NO_STAGE
        receipt.counters = self._job.environment.take_counters()

    def _unpack(self, work: Work, receipt: Receipt) -> Chunk:
        chunk = Chunk(work.number, list(range(len(work.records))), [])
        new, docs, run_id = object.__new__, chunk.docs, self._job.run_id
        for position, fields in enumerate(_unpacked(work.unpack, work.records)):
            if isinstance(fields, Rejected):
                receipt.fail(Fault(position, fields.id, "connector", fields.reason))
                del chunk.tokens[len(docs)]
                continue
            if run_id is not None:
                fields[RUN_ID] = run_id
            docs.append(doc := new(Document))  # Document.wrap, without the call.
            doc.fields = fields
        return chunk

    def _without_dropped(self, chunk: Chunk, receipt: Receipt) -> Chunk:
        if receipt.outputs is not None:
            trace = self._job.trace
            snapshot = trace if callable(trace) else Document.copy if trace == "documents" else id_only
            for token, doc in zip(chunk.tokens, chunk.docs, strict=True):
                receipt.outputs.append(Output(token, snapshot(doc), doc.dropped))
        if chunk.unflagged is not None or not any([DROPPED in doc.fields for doc in chunk.docs]):  # noqa: C419
            return chunk
        kept = Chunk(chunk.number, [], [])
        for token, doc in zip(chunk.tokens, chunk.docs, strict=True):
            if doc.dropped:
                receipt.dropped += 1
                document_log.debug("%s: is dropped", doc.id)
            else:
                kept.tokens.append(token)
                kept.docs.append(doc)
        return kept


def _unpacked(unpack: Unpack, records: list[Any]) -> list[dict[str, Any] | Rejected]:
    try:
        return unpack(records)
    except Exception as error:
        if len(records) == 1:
            return [Rejected("", f"it cannot be unpacked in a lane: {describe_error(error)}")]
    return [fields for record in records for fields in _unpacked(unpack, [record])]
