"""Lanes that were not asked for must not decide which of two writes to one id wins."""

import pytest

from lucille.runtime.protocol.batch import Batch, Claim
from lucille.runtime.scheduling.child_ids import ChildIds, Clash


def child(doc_id):
    return [Claim(0, None, doc_id, None, deletes=False, is_child=True)]


@pytest.fixture
def ids():
    return ChildIds()


def dispatch(ids, lane, *published):
    ids.note_dispatched(batch := Batch(list(published)), lane)
    return batch


def test_a_later_document_with_the_id_of_a_child_in_flight_is_found_before_it_goes(ids):
    first = dispatch(ids, 1, "a")
    assert ids.note_claims(first, 1, child("a-1")) is None
    assert (ids.shared_with(Batch(["a-1", "b"])), ids.shared_with(Batch(["a-0", "b"]))) == ("a-1", None)
    ids.note_settled([first.number])
    assert ids.shared_with(Batch(["a-1"])) is None


@pytest.mark.parametrize("has_overtaken", [False, True])
def test_a_later_document_in_another_lane_has_raced(ids, has_overtaken):
    first, second = dispatch(ids, 1, "a"), dispatch(ids, 2, "a-1")
    ids.note_settled([second.number] if has_overtaken else [])
    assert ids.note_claims(first, 1, child("a-1")) == Clash("a-1", has_raced=True)


def test_two_children_in_two_lanes_have_raced(ids):
    first, second = dispatch(ids, 1, "a"), dispatch(ids, 2, "b")
    assert ids.note_claims(second, 2, child("tag")) is None
    assert ids.note_claims(first, 1, child("tag")) == Clash("tag", has_raced=True)


def test_within_one_lane_the_order_holds(ids):
    first, _ = dispatch(ids, 1, "a"), dispatch(ids, 1, "a-1")
    assert ids.note_claims(first, 1, child("a-1")) == Clash("a-1", has_raced=False)


def test_an_earlier_document_that_is_written_already_is_no_clash(ids):
    _, earlier, later = dispatch(ids, 3, "slow"), dispatch(ids, 1, "a-1"), dispatch(ids, 2, "a")
    ids.note_settled([earlier.number])
    assert ids.note_claims(later, 2, child("a-1")) is None
