import pytest

from lucille import Document, FieldStage, Stage
from lucille.builtin.stages.trim_whitespace import TrimWhitespace
from lucille_testing import run_stages


class Count(FieldStage):
    def process_fields(self, batch):
        for fields in batch:
            fields["seen"] = fields.get("seen", 0) + 1
            fields["ratio"] = 1 / fields["n"]


class Together(Stage):
    def process_batch(self, docs):
        pass


class OneByOne(Stage):
    def process_document(self, doc):
        pass


class Unspeakable:
    def __repr__(self):
        raise ValueError("no text")


def documents(*numbers):
    return [{"id": f"d{at}", "n": number} for at, number in enumerate(numbers)]


def test_the_document_that_raises_fails_alone_and_none_is_changed_twice():
    numbers = [0, 1, 0, 0, 2, *range(1, 200), 0]
    history = run_stages([Count(), Count()], documents(*numbers))
    assert [failure.id for failure in history.failed] == ["d0", "d2", "d3", "d204"]
    assert [doc["seen"] for doc in history.indexed] == [2] * 201


def test_one_that_raises_at_once_fails_every_document():
    assert len(run_stages([FieldStage()], documents(*range(50))).failed) == 50


def test_it_sees_no_document_that_an_earlier_stage_dropped_or_skipped():
    def flag(doc):
        doc.drop(doc["n"] == 1)
        doc.skip(doc["n"] == 2)

    only_four = {"class": Count, "conditions": [{"fields": ["n"], "values": [4]}]}
    history = run_stages([Count(), flag, Count(), only_four], documents(*[1, 2, 3, 4] * 20))
    assert [doc["seen"] for doc in history.indexed] == [1, 2, 3] * 20
    assert [stage.documents for stage in history.result.connectors[0].stages] == [80, 80, 40, 20]


def test_a_subclass_may_override_process_document():
    class Mine(TrimWhitespace):
        def process_document(self, doc):
            super().process_document(doc)
            doc["text"] += "!"

    assert run_stages([Mine(fields=["text"])], [{"id": "a", "text": " hi "}]).indexed[0]["text"] == "hi!"


@pytest.mark.parametrize("kind", [Count, Together, OneByOne])
def test_a_condition_that_raises_costs_one_document(kind):
    def spoil(doc):
        if doc.id == "d7":
            doc.fields["n"] = Unspeakable()

    stage = {"class": kind, "conditions": [{"fields": ["n"], "values": [1]}]}
    history = run_stages([spoil, stage], documents(*[1] * 50))
    assert ([failure.id for failure in history.failed], len(history.indexed)) == (["d7"], 49)


def test_a_subclass_may_define_process_batch():
    class Mine(TrimWhitespace):
        def process_batch(self, docs):
            for doc in docs:
                doc["text"] += "!"

    history = run_stages([Mine(fields=["text"])], [{"id": f"d{at}", "text": "hi"} for at in range(40)])
    assert {doc["text"] for doc in history.indexed} == {"hi!"}


@pytest.mark.parametrize(("count", "size"), [(0, 0), (3, 10), (1500, 10), (5, 2_000_000)])
def test_children_in_a_list_end_as_those_that_are_yielded(count, size):
    def yielded(doc):
        for number in range(count):
            yield Document(f"{doc.id}-{number}", text="x" * size)
        if doc["n"] == 2:
            yield doc

    def outcome(stage):
        history = run_stages([stage], documents(1, 2, 3))
        assert all(doc.run_id for doc in history.indexed)
        children = history.result.connectors[0].stages[0].children
        return [doc.id for doc in history.indexed], [failure.id for failure in history.failed], children

    assert outcome(lambda doc: list(yielded(doc))) == outcome(yielded)
    assert outcome(yielded)[1:] == (["d1"], 3 * count)
