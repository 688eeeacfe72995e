"""Gathers operations into the indexer's batches."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from lucille.components.indexer import Delete, DeleteByField, Indexer, Operation, Upsert
from lucille.components.indexing_options import IndexingOptions
from lucille.document import ID, Document
from lucille.errors import IndexerError, describe_error
from lucille.log_masking import document_log
from lucille.runtime.indexing.operations import ALL_OPERATIONS, OperationBuilder, size_of
from lucille.runtime.indexing.retry import RetryingSender
from lucille.runtime.indexing.retry_policy import RetryPolicy
from lucille.runtime.protocol.batch import POSITION_MASK, Claim, Fault, Receipt
from lucille.runtime.protocol.messages import Claims, Portion, Runner
from lucille.state.ledger.rows import Address


@dataclass
class _Group:
    """The operations that wait for one index. The collections are parallel."""

    due: float
    operations: dict[str, Operation] = field(default_factory=dict)
    numbers: list[int] = field(default_factory=list)
    tokens: list[int] = field(default_factory=list)
    size: int = 0


@dataclass
class Prepared:
    """A portion as operations, whose claims are recorded. `tokens` and `operations` are parallel."""

    number: int
    tokens: list[int] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)
    plain: list[Upsert] | None = None
    """The same operations, where all are plain upserts."""
    faults: list[Fault] = field(default_factory=list)
    displaced: list[Address] = field(default_factory=list)


class IndexBatcher:
    """Gathers the operations of one pipeline into requests, and reports a receipt for each batch that is complete.

    The operations for an index are sent when there are enough, when they have waited `batchTimeout`, or before they
    would hold an id twice. Receipts go out in the order in which the pipelines finished. So if a lane dies, the batches
    that are delivered again are all later than those that are not, and an old version never overwrites a newer one.

    `claims` says which ids are reported before they are written. `index` stands in for the indexer's own.
    """

    def __init__(
        self,
        indexer: Indexer | None,
        options: IndexingOptions,
        policy: RetryPolicy,
        runner: Runner,
        *,
        claims: str | None = None,
        trace: bool = False,
        index: str | None = None,
    ) -> None:
        self._runner = runner
        self._claims = claims
        self._trace = trace
        self._index = index or (indexer.default_index() if indexer else None)
        self._builder = OperationBuilder(options, self._index, indexer.supports if indexer else ALL_OPERATIONS)
        self._sender = RetryingSender(indexer, policy) if indexer else None
        self._usual_count = options.batch_size or (indexer or Indexer).default_batch_size
        self._max_count = math.inf if options.batch_byte_size and not options.batch_size else self._usual_count
        self._max_bytes = options.batch_byte_size
        self._max_wait = options.batch_timeout / 1000
        self._groups: dict[str | None, _Group] = {}
        self._outcomes: dict[int, Receipt] = {}
        self._unsent: Counter[int] = Counter()
        self._finished: deque[Receipt] = deque()

    def prepare(self, portion: Portion) -> Prepared:
        """Turns a portion into operations and reports their claims. Only this method may be called on any thread."""
        prepared = self._build(portion)
        if self._claims == "all" or (self._claims and max(prepared.tokens, default=0) > POSITION_MASK):
            prepared.displaced = self._claim(prepared)
        return prepared

    def add(self, prepared: Prepared) -> None:
        number, tokens, operations, plain = prepared.number, prepared.tokens, prepared.operations, prepared.plain
        for fault in prepared.faults:
            self._outcome(number).fail(fault)
        if displaced := prepared.displaced:
            self.send_all()
            for at, reason in self.delete(displaced).items():
                raise IndexerError(f'cannot delete "{displaced[at].id}" under its old routing key: {reason}')
        self._unsent[number] += len(operations)
        done = 0 if plain is None or self._max_bytes else self._add_by_slices(number, tokens, plain)
        self._add_each(number, tokens[done:], operations[done:])

    def _add_by_slices(self, number: int, tokens: list[int], upserts: list[Upsert]) -> int:
        """A fast path: adds upserts many at a time, until an id would come twice. Returns how many it added."""
        done = 0
        while done < len(upserts):
            group = self._groups.get(self._index) or _Group(time.monotonic() + self._max_wait)
            part = upserts[done : done + self._usual_count - len(group.tokens)]
            by_id = {upsert.id: upsert for upsert in part}
            if len(by_id) < len(part) or not by_id.keys().isdisjoint(group.operations.keys()):
                break
            group.operations |= by_id
            group.numbers += [number] * len(part)
            group.tokens += tokens[done : done + len(part)]
            done += len(part)
            self._groups[self._index] = group
            if len(group.tokens) >= self._usual_count:
                self._send(self._groups.pop(self._index))
        return done

    def _add_each(self, number: int, tokens: list[int], operations: list[Operation]) -> None:
        groups, max_count, max_bytes = self._groups, self._max_count, self._max_bytes
        for token, operation in zip(tokens, operations, strict=True):
            if isinstance(operation, DeleteByField):
                self.send_all()
                self._send(_Group(0, {"": operation}, [number], [token]))
                continue
            index = operation.index
            size = size_of(operation) if max_bytes else 0
            group = groups.get(index)
            if group and (operation.id in group.operations or (max_bytes and group.size + size > max_bytes)):
                self._send(groups.pop(index))
                group = None
            if group is None:
                group = groups[index] = _Group(time.monotonic() + self._max_wait)
            group.operations[operation.id] = operation
            group.numbers.append(number)
            group.tokens.append(token)
            group.size += size
            if len(group.tokens) >= max_count:
                self._send(groups.pop(index))

    def finish(self, receipt: Receipt) -> None:
        """Takes the pipeline's receipt, which says that all of a batch's portions were added."""
        self._finished.append(receipt)
        self._issue_receipts()

    def seconds_until_due(self) -> float | None:
        oldest = next(iter(self._groups.values()), None)
        return None if oldest is None else max(0, oldest.due - time.monotonic())

    def send_due(self) -> None:
        now = time.monotonic()
        for index in [index for index, group in self._groups.items() if group.due <= now]:
            self._send(self._groups.pop(index))

    def send_all(self) -> None:
        for index in list(self._groups):
            self._send(self._groups.pop(index))

    def delete(self, addresses: Sequence[Address]) -> dict[int, str]:
        """Deletes outputs that belong to no batch. Returns the reasons of those that were refused, by position."""
        by_target: dict[tuple[str | None, int], dict[int, Delete]] = {}
        repeats: Counter[str] = Counter()  # One id may stand under several routing keys.
        for position, address in enumerate(addresses):
            index, doc_id = address.target, address.id
            repeats[doc_id] += 1
            deletion = Delete(index or self._index, doc_id, Document.wrap({ID: doc_id}), address.routing)
            by_target.setdefault((index, repeats[doc_id]), {})[position] = deletion
        refused: dict[int, str] = {}
        for deletions in by_target.values():
            positions = iter(deletions)
            while self._sender and (part := list(islice(positions, self._usual_count))):
                reasons = self._sender.send([deletions[position] for position in part])
                refused |= {part[at]: reason for at, reason in reasons.items()}
        return refused

    def _outcome(self, number: int) -> Receipt:
        if number not in self._outcomes:
            self._outcomes[number] = Receipt(number, [] if self._trace else None)
        return self._outcomes[number]

    def _build(self, portion: Portion) -> Prepared:
        if (plain := self._builder.build_plain(portion.docs)) is not None:
            for upsert, rendered in zip(plain, portion.rendered or (), strict=False):
                upsert.rendered = rendered
            return Prepared(portion.number, portion.tokens, list(plain), plain)
        prepared, build = Prepared(portion.number), self._builder.build
        for token, doc in zip(portion.tokens, portion.docs, strict=True):
            try:
                prepared.operations.append(build(doc))
            except Exception as error:
                prepared.faults.append(Fault(token, doc.get("id", ""), "indexer", describe_error(error)))
            else:
                prepared.tokens.append(token)
        return prepared

    def _claim(self, prepared: Prepared) -> list[Address]:
        """Reports the ids that are about to be written. Returns their copies under other routing keys, to delete."""
        own = self._index
        claims = [
            Claim(
                token & POSITION_MASK,
                None if each.index == own else each.index,
                each.id,
                each.routing,
                type(each) is Delete,
                token > POSITION_MASK,
            )
            for token, each in zip(prepared.tokens, prepared.operations, strict=True)
            if not isinstance(each, DeleteByField)
        ]
        return self._runner.claim(Claims(prepared.number, claims)) if claims else []

    def _send(self, group: _Group) -> None:
        operations = list(group.operations.values())
        started = time.perf_counter()
        refused = self._sender.send(operations) if self._sender else {}
        seconds_each = (time.perf_counter() - started) / len(operations)
        for number, count in Counter(group.numbers).items():
            self._unsent[number] -= count
            self._outcome(number).succeeded += count
            self._outcome(number).indexer_seconds += seconds_each * count
        for at, reason in refused.items():
            outcome = self._outcome(group.numbers[at])
            outcome.succeeded -= 1
            outcome.fail(Fault(group.tokens[at], operations[at].document.id, "indexer", reason))
        if Delete in map(type, operations) or document_log.isEnabledFor(logging.DEBUG):
            for at, operation in enumerate(operations):
                if at in refused:
                    continue
                if isinstance(operation, Delete):
                    self._outcome(group.numbers[at]).deleted += 1
                document_log.debug("%s: reaches the index as %s", operation.document.id, type(operation).__name__)
        self._issue_receipts()

    def _issue_receipts(self) -> None:
        while self._finished and not self._unsent[self._finished[0].number]:
            receipt = self._finished.popleft()
            receipt.add_indexing(self._outcome(receipt.number))
            del self._outcomes[receipt.number], self._unsent[receipt.number]
            self._runner.report(receipt)
