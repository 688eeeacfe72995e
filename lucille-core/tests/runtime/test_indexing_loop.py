"""What an indexer is handed, and what becomes of its answers."""

import queue
import threading
from collections.abc import Callable

import pytest

import lucille
from lucille import Delete, DeleteByField, Document, Failure, Indexer, IndexerError, IndexingOptions, Upsert
from lucille.plugins.context import Blueprint
from lucille.plugins.environment import Environment
from lucille.runtime.indexing.thread import IndexerThread
from lucille.runtime.protocol.messages import Portion

pytestmark = pytest.mark.usefixtures("project")

DELETIONS = {
    "deletionMarkerField": "gone",
    "deletionMarkerFieldValue": "true",
    "deleteByFieldField": "where",
    "deleteByFieldValue": "equals",
}


class Answering(Indexer):
    supports = frozenset({Upsert, Delete, DeleteByField})

    answer: Callable

    def default_index(self):
        return "main"

    def send_to_index(self, operations):
        return self.answer(operations)


class Run:
    """Takes documents, or one for each letter, into an indexer whose answers come from a function of the ids."""

    def __init__(self, documents, answer=lambda ids: None, **options):
        self.operations, self.calls = [], []

        def record(operations):
            self.operations += operations
            self.calls.append("".join(each.document.id for each in operations))
            return answer(self.calls[-1])

        documents = [{"id": letter} for letter in documents] if isinstance(documents, str) else documents
        options = {"batchTimeout": 60_000, "retryWaitDurationMs": 0, **options}
        self.result = lucille.ingest(documents, indexer=Answering(answer=record), config={"indexer": options})
        self.counts = self.result.connectors[0]
        self.failed = {failure.id: failure.reason for failure in self.result.failures}


def raising(error, when=lambda ids: True):
    def answer(ids):
        if when(ids):
            raise error

    return answer


def test_batches_are_limited_by_count():
    assert Run("abcdefg", batchSize=3).calls == ["abc", "def", "g"]


def test_batches_are_limited_by_bytes_and_a_larger_document_goes_alone():
    documents = [
        {"id": doc_id, "text": "x" * size} for doc_id, size in zip("abcde", [400, 400, 400, 5000, 1], strict=True)
    ]
    assert Run(documents, batchByteSize=1000).calls == ["ab", "c", "d", "e"]


def test_a_batch_that_does_not_fill_is_sent_in_time():
    arrived = threading.Event()

    def trickle():
        yield {"id": "a"}
        assert arrived.wait(60)
        yield {"id": "b"}

    run = Run(trickle(), lambda ids: arrived.set(), batchTimeout=10)
    assert (run.calls, run.result.status) == (["a", "b"], "success")


def test_a_batch_goes_on_filling_within_the_grace_until_documents_stop_coming(monkeypatch):
    monkeypatch.setattr(Answering, "batch_grace_seconds", 600)
    calls = queue.SimpleQueue()
    indexer = Answering(answer=lambda operations: calls.put("".join(each.id for each in operations)))
    environment = Environment(indexing=IndexingOptions(batch_timeout=0))
    thread = IndexerThread(Blueprint(Answering, instance=indexer), environment)
    for number, letter in enumerate("abc"):
        thread.put(Portion(number, [0], [Document(letter)]))
    thread.start()
    assert calls.get(timeout=60) == "abc"
    thread.stop()


def test_a_batch_is_sent_at_the_end_of_the_grace_though_documents_keep_coming(monkeypatch):
    monkeypatch.setattr(Answering, "batch_grace_seconds", 0.01)
    arrived = threading.Event()
    indexer = Answering(answer=lambda operations: arrived.set())
    environment = Environment(indexing=IndexingOptions(batch_timeout=0))
    thread = IndexerThread(Blueprint(Answering, instance=indexer), environment)

    def keep_busy():
        if not arrived.is_set():
            thread.put(keep_busy)

    thread.put(Portion(0, [0], [Document("a")]))
    thread.put(keep_busy)
    thread.start()
    assert arrived.wait(60)
    thread.stop()


def test_an_indexer_may_ask_for_more_documents_in_flight(monkeypatch):
    monkeypatch.setattr(Answering, "least_in_flight", 30_000)
    run = Run([{"id": str(number)} for number in range(15_000)], batchSize=15_000)
    assert (len(run.calls), len(run.operations)) == (1, 15_000)


def test_each_index_has_its_own_batches():
    documents = [{"id": "a", "to": "other"}, {"id": "b"}, {"id": "c", "to": "other"}, {"id": "d"}]
    run = Run(documents, indexOverrideField="to")
    assert run.calls == ["ac", "bd"]
    assert [each.index for each in run.operations] == ["other", "other", "main", "main"]


def test_a_call_never_has_an_id_twice():
    assert Run("abac").calls == ["ab", "ac"]


def test_a_deletion_by_field_goes_alone_and_in_its_turn():
    by_field = {"id": "c", "gone": True, "where": "shelf", "equals": "sea"}
    run = Run([{"id": "a"}, {"id": "b", "gone": True}, by_field, {"id": "d"}], **DELETIONS)
    assert run.calls == ["ab", "c", "d"]
    assert list(map(type, run.operations)) == [Upsert, Delete, DeleteByField, Upsert]
    assert (run.operations[2].field, run.operations[2].value) == ("shelf", "sea")


def test_an_operation_is_worked_out_from_the_documents_fields():
    fields = {"sku": "s1", "shard": "north", "edition": "7", "cost": 1, "___children": [{"id": "c", "cost": 2}]}
    options = {"idOverrideField": "sku", "routingField": "shard", "versionField": "edition", "versionType": "External"}
    documents = [{"id": "a", **fields}, {"id": "b", "edition": "new"}]
    run = Run(documents, whitelist=["id", "sku", "cost"], blacklist=["cost"], **options)
    [sent] = run.operations
    assert (sent.id, sent.routing, sent.version) == ("s1", "north", 7)
    assert (sent.body, sent.children, sent.document["cost"]) == ({"id": "s1", "sku": "s1"}, [{"id": "c"}], 1)
    assert run.failed == {"b": 'its version field "edition" does not hold a whole number'}


def test_only_what_may_pass_is_sent_again_and_before_its_successor():
    answers = iter([[Failure(0, "busy", 429), Failure(1, "bad mapping", 400)]])
    run = Run("abca", lambda ids: next(answers, None))
    assert run.calls == ["abc", "a", "a"]
    assert (run.counts.succeeded, run.failed) == (3, {"b": "bad mapping"})


def sized(**sizes):
    return [{"id": doc_id, "text": "x" * sizes.get(doc_id, 1)} for doc_id in "abcdefghijklmnop"]


def refusing(error, when):
    """Turns a request away with the error or, given None, with a 429 for each of its operations."""
    if error is not None:
        return raising(error, when)
    return lambda ids: [Failure(at, "busy", 429) for at in range(len(ids))] if when(ids) else None


OVERLOADS = [IndexerError("busy", status=429), IndexerError("slow", status=504), TimeoutError(), None]


@pytest.mark.parametrize("error", OVERLOADS)
@pytest.mark.parametrize("large", ["a", "f", "op", "abc"])
def test_a_document_fails_for_its_size_while_smaller_requests_pass(error, large):
    documents = sized(**dict.fromkeys(large, 10_000))
    run = Run(documents, refusing(error, lambda ids: any(each in ids for each in large)), maxRetries=1)
    assert (sorted(run.failed), run.counts.succeeded, run.counts.pending) == (list(large), 16 - len(large), 0)
    assert "took smaller requests" in run.failed[large[0]]


def test_a_large_document_that_is_sent_alone_fails_without_using_up_its_retries():
    run = Run(sized(a=10_000)[:1], refusing(None, lambda ids: ids == "a"))
    assert (list(run.failed), run.calls.count("a")) == (["a"], 4)


@pytest.mark.parametrize("error", OVERLOADS)
@pytest.mark.parametrize(("count", "good_calls"), [(1, 0), (16, 0), (16, 1)])
def test_a_busy_index_ends_the_run_with_the_rest_pending(error, count, good_calls):
    healthy = iter([False] * good_calls)
    run = Run(sized(a=10_000)[:count], refusing(error, lambda ids: next(healthy, True)), maxRetries=3, batchSize=8)
    assert (run.failed, run.counts.pending > 0, run.result.exit_code) == ({}, True, 1)
    assert len(run.calls) <= 9


def test_operations_that_a_lost_shard_turns_away_stay_pending():
    run = Run("ab", lambda ids: [Failure(ids.index("b"), "no shard", 503)] if "b" in ids else None, maxRetries=2)
    assert (run.failed, run.result.exit_code) == ({}, 1)


def test_the_size_that_passed_is_kept_for_later_batches():
    documents = [{"id": chr(0x4E00 + number)} for number in range(160)]
    run = Run(documents, raising(TimeoutError(), lambda ids: len(ids) > 10), batchSize=16)
    assert (run.counts.succeeded, sum(len(ids) > 10 for ids in run.calls)) == (160, 2)


def test_one_forbidden_document_fails_alone():
    run = Run("ab", lambda ids: [Failure(1, "not this one", 403)])
    assert (run.counts.succeeded, run.failed) == (1, {"b": "not this one"})


def test_half_a_surrogate_pair_leaves_ids_valid_and_distinct():
    run = Run([{"id": "a\ud83d"}, {"id": "a\ud83e"}, {"id": "é"}])
    assert [each.id for each in run.operations] == ["a\ufffdd83d", "a\ufffdd83e", "é"]
    assert run.operations[0].body["id"] == "a\ufffdd83d"


class Flaky(Indexer):
    failing: str
    error: Exception

    def start(self):
        self.errors = [self.error, self.error]

    def fail_twice(self, method):
        if method == self.failing and self.errors:
            raise self.errors.pop()

    def validate_connection(self):
        self.fail_twice("validate_connection")

    def prepare(self):
        self.fail_twice("prepare")

    def commit(self):
        self.fail_twice("commit")

    def send_to_index(self, operations):
        self.context.count("seen", len(operations))


@pytest.mark.parametrize(
    ("failing", "error", "status"),
    [
        ("validate_connection", IndexerError("busy", status=503), "success"),
        ("validate_connection", ConnectionRefusedError(), "failure"),
        ("prepare", ConnectionRefusedError(), "success"),
        ("prepare", IndexerError("bad mapping", status=400), "failure"),
        ("commit", IndexerError("busy", status=429), "success"),
    ],
)
def test_every_call_is_retried_but_a_server_that_never_answered_is_not_waited_for(failing, error, status):
    indexer = Flaky(failing=failing, error=error)
    result = lucille.ingest([{"id": "a"}], indexer=indexer, config={"indexer": {"retryWaitDurationMs": 0}})
    assert result.status == status


@pytest.mark.parametrize(
    "error", [ConnectionError(), TimeoutError(), IndexerError("down", status=503), IndexerError("", retryable=True)]
)
def test_an_outage_is_waited_out(error):
    outage = iter([True, True])
    run = Run("ab", raising(error, lambda ids: next(outage, False)))
    assert (run.calls[:2], run.counts.succeeded) == (["ab", "ab"], 2)


@pytest.mark.parametrize("error", [IndexerError("too large", status=413), ValueError("cannot encode")])
def test_a_refused_batch_is_halved_until_one_document_is_to_blame(error):
    run = Run("abcd", raising(error, lambda ids: "c" in ids))
    assert run.calls == ["abcd", "ab", "cd", "c", "d"]
    assert (run.counts.succeeded, list(run.failed)) == (3, ["c"])


@pytest.mark.parametrize(
    ("answer", "calls", "reason"),
    [
        (raising(IndexerError("who are you?", status=401)), 1, "who are you?"),
        (raising(IndexerError("no such table", fatal=True)), 1, "no such table"),
        (raising(OSError("the disk is full")), 1, "the disk is full"),
        (raising(ConnectionError("refused")), 3, "stayed unavailable"),
        (lambda ids: [Failure(0, "write block", 403), Failure(1, "write block", 403)], 1, "write block"),
        (lambda ids: [Failure(2, "which?")], 1, "positions among its operations"),
    ],
)
def test_what_no_document_is_to_blame_for_ends_the_run_with_the_rest_pending(answer, calls, reason):
    run = Run("ab", answer, maxRetries=2)
    assert (len(run.calls), run.counts.pending, run.failed, run.result.exit_code) == (calls, 2, {}, 1)
    assert reason in run.result.error


def test_waits_grow_up_to_their_limit(caplog):
    options = {"retryWaitDurationMs": 200, "retryMaxWaitDurationMs": 400, "retryRandomizationFactor": 0}
    Run("a", raising(ConnectionError()), maxRetries=3, **options)
    waits = [message.split()[5] for message in caplog.messages if message.startswith("Trying the index again")]
    assert waits == ["0.2", "0.3", "0.4"]


def test_with_sending_off_documents_count_as_indexed():
    run = Run("ab", sendEnabled=False)
    assert (run.calls, run.counts.succeeded) == ([], 2)
