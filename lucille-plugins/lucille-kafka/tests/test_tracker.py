"""Counting, under the redeliveries that a test with real processes only meets by luck."""

import json
import random

import pytest

from lucille.provisional import Batch
from lucille_kafka.events import Event, family_tickets, issue_ticket, read_ticket
from lucille_kafka.tracker import Tracker


def expect(tracker, *ids):
    tracker.expect(batch := Batch.of_records(list(ids), list(ids), [()] * len(ids), json.loads), set())
    return [issue_ticket(batch.number, position) for position in range(len(ids))]


def delivery(ticket, doc_id, child_ids):
    """The events of one whole delivery, each with its ticket: first the CREATEs, and then the ends."""
    own, *theirs = family_tickets(ticket, child_ids) if child_ids else [ticket]
    children = list(zip(child_ids, theirs, strict=True))
    ends = [(Event("FINISH", name), read_ticket(each)) for name, each in [*children, (doc_id, own)]]
    return [(Event("CREATE", name), read_ticket(each)) for name, each in children], ends


def totals(tracker):
    return [(len(batch), each.children, each.succeeded, each.failed) for batch, each, _ in tracker.receipts()]


@pytest.mark.parametrize("ids_vary", [False, True], ids=["same children", "other children"])
def test_any_history_of_crashes_counts_each_document_once_and_ends_only_when_all_is_indexed(ids_vary):
    for seed in range(300):
        rng, tracker = random.Random(seed), Tracker()
        ids = rng.choices("ab", k=4)
        events, children, must_end = [], 0, []
        for doc_id, ticket in zip(ids, expect(tracker, *ids), strict=True):
            children += (size := rng.randrange(4))
            for attempt in reversed(range(rng.randint(1, 3))):
                creates, ends = delivery(ticket, doc_id, [f"{doc_id}{n}-{attempt * ids_vary}" for n in range(size)])
                # A crashed attempt sent only some of its outputs, and an indexer may repeat any.
                sent = rng.sample(ends, rng.randint(0, len(ends))) if attempt else ends
                events += [*creates, *sent, *rng.choices(sent, k=len(sent))]
            must_end.append({(each.position, each.member) for _, each in ends})
        rng.shuffle(events)
        heard, receipts = set(), []
        for event, ticket in events:
            tracker.hear(event, ticket)
            if event.type == "FINISH":
                heard.add((ticket.position, ticket.member))
            receipts += totals(tracker)
            assert not receipts or heard == set().union(*must_end)
        assert receipts == [(4, children, 4 + children, 0)]
        assert list(tracker.awaited_ids()) == []


def test_receipts_come_in_the_order_of_publishing():
    tracker = Tracker()
    [first], [second] = expect(tracker, "a"), expect(tracker, "a")
    tracker.hear(Event("FAIL", "a"), read_ticket(second))
    assert totals(tracker) == []
    tracker.hear(Event("FINISH", "a"), read_ticket(first))
    assert totals(tracker) == [(1, 0, 1, 0), (1, 0, 0, 1)]


def test_a_python_worker_that_crashed_before_a_java_indexer():
    tracker = Tracker()
    [ticket] = expect(tracker, "a")
    for child_ids in (["never sent", "a"], ["kid", "a"]):
        for event, own in delivery(ticket, "a", child_ids)[0]:
            tracker.hear(event, own)
    for doc_id in ("a", "kid", "a"):
        assert totals(tracker) == []
        tracker.hear(Event("FINISH", doc_id), None)
    assert totals(tracker) == [(1, 2, 3, 0)]


def test_a_java_workers_child_holds_back_its_parent_and_fails_it():
    tracker = Tracker()
    expect(tracker, "p1"), expect(tracker, "p2", "p12")
    for kind, doc_id in [("CREATE", "p12-1"), ("FINISH", "p1"), ("FINISH", "p2"), ("FINISH", "p12")]:
        tracker.hear(Event(kind, doc_id), None)
    assert totals(tracker) == []
    tracker.hear(Event("FAIL", "p12-1", "FAILED: too long"), None)
    _, (batch, receipt, _) = tracker.receipts()
    [fault] = receipt.faults
    assert (batch.ids[fault.position], fault.is_child) == ("p12", True)
    assert (fault.id, fault.step, fault.reason) == ("p12-1", "indexer", "too long")


def test_a_record_that_is_reported_twice_does_not_end_the_next_version():
    tracker = Tracker()
    expect(tracker, "a", "a")
    for offset in (7, 7, 8):
        assert totals(tracker) == []
        tracker.hear(Event("FINISH", "a", topic="dest", partition=0, offset=offset), None)
    assert totals(tracker) == [(2, 0, 2, 0)]


@pytest.mark.parametrize("java_first", [True, False])
def test_a_child_that_both_kinds_of_worker_announce_counts_once(java_first):
    tracker = Tracker()
    [ticket] = expect(tracker, "a")
    creates, ends = delivery(ticket, "a", ["a-1"])
    javas = [(event, None) for event, _ in creates + ends]
    for event, own in javas[:1] + creates + ends if java_first else creates + javas:
        tracker.hear(event, own)
    assert totals(tracker) == [(1, 1, 2, 0)]
