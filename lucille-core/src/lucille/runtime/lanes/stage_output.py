"""What one stage makes of a portion: the documents that did not fail, each after its children."""

import itertools
from collections.abc import Iterable
from operator import length_hint
from typing import Any

from lucille.components.field_stage import Fields
from lucille.components.records import Rejected
from lucille.document import ID, RUN_ID, Document
from lucille.errors import StageError
from lucille.field_values import copy_value
from lucille.log_masking import document_log
from lucille.runtime.lanes.failures import explain, raise_if_fatal
from lucille.runtime.lanes.stage_plan import StagePlan
from lucille.runtime.protocol.batch import MAX_BATCH_SIZE, POSITION_BITS, POSITION_MASK, Fault, Receipt
from lucille.runtime.protocol.messages import Portion

MAX_PORTION_BYTES = 4 * 1024 * 1024
serials = itertools.count(1)
"""Numbers for the tokens of children and of calls with many documents."""

_CHILD = (Document, Rejected)
_NOT_CHILDREN = (Document, dict, str)


def weight_of(doc: Document) -> int:
    """A quick estimate of a document's size: the characters of its texts and the items of its lists."""
    return sum(map(length_hint, doc.fields.values()))


def check_children(result: Any) -> None:
    """Raises StageError unless what `process_document` returned can be iterated for children."""
    if type(result) is not list and (isinstance(result, _NOT_CHILDREN) or not isinstance(result, Iterable)):
        raise StageError(
            f"process_document returned a {type(result).__name__}. "
            "Change the document in place and return nothing, or yield children"
        )


class StageOutput:
    """Gathers the next portion. The input's documents are copied over in slices, only around children and failures."""

    def __init__(self, plan: StagePlan, source: Portion, receipt: Receipt) -> None:
        self._inherited_fields = plan.inherited_fields
        self._source = source
        self._receipt = receipt
        self._metrics = receipt.stages[plan.index]
        self._taken = 0
        self._portion = Portion(source.number, [], [])
        self._bytes = 0
        self.is_full = False

    def take_up_to(self, end: int) -> None:
        """Passes on the input's documents before this position."""
        self._portion.tokens += self._source.tokens[self._taken : end]
        self._portion.docs += self._source.docs[self._taken : end]
        self._taken = end

    def fail(self, at: int, error: BaseException) -> None:
        """Leaves out the input's document at this position. Raises StageError if the error ends the run."""
        stage, doc = self._metrics.name, self._source.docs[at]
        raise_if_fatal(stage, error)
        self.take_up_to(at)
        self._taken += 1
        self._metrics.errors += 1
        self._receipt.fail(Fault(self._source.tokens[at], doc.get(ID, ""), stage, explain(error)))
        document_log.debug("%s: fails in %s", doc.get(ID), stage, exc_info=error)

    def add_child(self, at: int, child: Any) -> int:
        """Adds a child of the input's document at this position, and returns its token."""
        parent = self._source.docs[at]
        if not isinstance(child, _CHILD) or child is parent:
            what = "the document itself" if child is parent else f"a {type(child).__name__}"
            raise StageError(f"process_document yielded {what}; a child must be a new Document")
        token = next(serials) << POSITION_BITS | self._source.tokens[at] & POSITION_MASK
        self._receipt.children += 1
        self._metrics.children += 1
        if isinstance(child, Rejected):
            self._metrics.errors += 1
            self._receipt.fail(Fault(token, child.id, self._metrics.name, child.reason))
            return token
        self._hand_down(parent, [child.fields])
        self._portion.tokens.append(token)
        self._portion.docs.append(child)
        self._bytes += weight_of(child)
        self.is_full = len(self._portion.docs) >= MAX_BATCH_SIZE or self._bytes >= MAX_PORTION_BYTES
        return token

    def add_small_family(self, at: int, children: Any) -> bool:
        """A fast path: adds a list of new documents at once if the portion has room, and says whether it did."""
        if type(children) is not list:
            return False
        parent = self._source.docs[at]
        family = [child.fields for child in children if type(child) is Document and child is not parent]
        count, portion = len(family), self._portion
        self.take_up_to(at)
        if count < len(children) or len(portion.docs) + count >= MAX_BATCH_SIZE:
            return False
        self._hand_down(parent, family)
        size = sum(map(length_hint, itertools.chain.from_iterable(map(dict.values, family))))
        if self._bytes + size >= MAX_PORTION_BYTES:
            return False
        position = self._source.tokens[at] & POSITION_MASK
        portion.tokens += [serial << POSITION_BITS | position for serial in itertools.islice(serials, count)]
        portion.docs += children
        self._bytes += size
        self._receipt.children += count
        self._metrics.children += count
        return True

    def _hand_down(self, parent: Document, family: list[Fields]) -> None:
        if (run_id := parent.fields.get(RUN_ID)) is not None:
            for fields in family:
                fields.setdefault(RUN_ID, run_id)
        for name in self._inherited_fields:
            for fields in family:
                if name in parent.fields:
                    fields[name] = copy_value(parent.fields[name])
                else:
                    fields.pop(name, None)

    def flush(self) -> Portion:
        """Returns the portion that has been gathered so far, and begins a new one."""
        portion = self._portion
        self._portion = Portion(self._source.number, [], [])
        self._bytes = 0
        self.is_full = False
        return portion

    def finish(self) -> Portion:
        """Returns the last portion: what has been gathered, and the rest of the input."""
        self.take_up_to(len(self._source.docs))
        return self.flush()
