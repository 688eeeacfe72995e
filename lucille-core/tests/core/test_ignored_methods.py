"""A method that Lucille would never call, or whose body would never run, is refused with the fix."""

import pytest

from lucille import Connector, FileHandler, Indexer, Stage


def plain(self, *arguments):
    pass


async def coroutine(self, *arguments):
    pass


@pytest.mark.parametrize(
    ("base", "written", "meant"),
    [
        (Connector, "preExecute", "pre_execute"),
        (Connector, "postExecute", "post_execute"),
        (Connector, "start", "pre_execute"),
        (Connector, "stop", "close"),
        (Stage, "processDocument", "process_document"),
        (Stage, "close", "stop"),
        (Indexer, "sendToIndex", "send_to_index"),
        (Indexer, "validateConnection", "validate_connection"),
        (Indexer, "closeConnection", "stop"),
        (FileHandler, "processFile", "read"),
    ],
)
def test_a_name_from_java_or_another_kind_is_refused(base, written, meant):
    with pytest.raises(TypeError, match=f"Mine.{written} would never be called: name it {meant}"):
        type("Mine", (base,), {written: plain})


def test_such_a_name_is_fine_where_the_class_calls_it():
    class Mine(Connector):
        def start(self):
            return "started"

        def execute(self, publisher):
            publisher.append(self.start())

    Mine().execute(published := [])
    assert published == ["started"]


def test_only_an_async_stage_may_start_asynchronously():
    with pytest.raises(TypeError, match=r"Mine\.start is async, but nothing awaits it"):
        type("Mine", (Stage,), {"start": coroutine, "process_document": plain})


@pytest.mark.parametrize("method", ["process_batch", "start"])
def test_a_stage_may_yield_only_from_process_document(method):
    def generator(self, *arguments):
        yield

    with pytest.raises(TypeError, match=rf"Mine\.{method} yields"):
        type("Mine", (Stage,), {method: generator})
