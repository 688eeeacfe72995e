import pickle
import queue
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lucille import Document, RunStopped
from lucille.runtime.hosting.spool import SpooledPortions
from lucille.runtime.protocol.batch import Receipt
from lucille.runtime.protocol.messages import Flush, Portion
from lucille.runtime.scheduling.ordered_output import OrderedOutput

TOO_MUCH = "x" * 17 * 2**20


class Writer:
    def __init__(self):
        self.written = queue.SimpleQueue()
        self.has_room = threading.Event()
        self.output = OrderedOutput(
            self.written.put, lanes=lambda: 1, on_room=self.has_room.set, on_error=self.written.put
        )
        self.output.start()

    def expect(self, *numbers):
        for number in numbers:
            self.output.expect(number)

    def put(self, *messages):
        for message in messages:
            self.output.put(message)

    def take(self, count):
        return [describe(self.written.get(timeout=60)) for _ in range(count)]


def describe(message):
    match message:
        case Portion():
            return message.docs[0].id
        case Receipt():
            return message.number
        case Flush():
            return "flush"
    return message


def portion(number, doc_id, text=""):
    return Portion(number, [0], [Document(doc_id, text=text)])


def spooled(number, *ids, text=""):
    portions = SpooledPortions(number)
    for doc_id in ids:
        portions.add(pickle.dumps(([0], [{"id": doc_id, "text": text}], None)))
    return portions


@pytest.fixture
def writer():
    yield (writer := Writer())
    writer.output.stop()
    writer.output.join(60)


@pytest.mark.parametrize("seed", range(5))
def test_batches_are_written_in_their_order_however_they_finish(writer, seed):
    writer.expect(*range(30))
    for number in random.Random(seed).sample(range(30), 30):
        writer.put(spooled(number, f"{number}a", f"{number}b"), Receipt(number))
    assert writer.take(90) == [each for number in range(30) for each in (f"{number}a", f"{number}b", number)]


def test_the_first_batch_is_written_before_it_is_complete(writer):
    writer.expect(1, 2)
    writer.put(portion(2, "c"), portion(1, "a"))
    assert writer.take(1) == ["a"]
    writer.put(portion(1, "b"), Receipt(1))
    assert writer.take(3) == ["b", 1, "c"]


def test_the_parts_of_a_lost_batch_take_its_place(writer):
    writer.expect(1, 2, 3)
    writer.output.replace(2, [4, 5])
    writer.put(*map(Receipt, (3, 5, 4, 1)))
    assert writer.take(4) == [1, 4, 5, 3]


def test_a_flush_follows_all_that_its_batch_had_held_up(writer):
    writer.expect(1, 2)
    writer.put(spooled(2, "b"), Receipt(2), spooled(1, "a"), Receipt(1), Flush())
    assert writer.take(5) == ["a", 1, "b", 2, "flush"]


def test_it_says_when_it_is_full_and_when_it_has_room_again(writer):
    writer.expect(1, 2)
    writer.put(spooled(2, "b", text=TOO_MUCH), Receipt(2))
    assert writer.output.is_full
    assert not writer.has_room.is_set()
    writer.put(Receipt(1))
    assert writer.has_room.wait(60)
    assert not writer.output.is_full


@pytest.mark.parametrize("stops", [False, True])
def test_a_thread_with_a_later_batch_waits_while_it_is_full(writer, stops):
    writer.expect(1, 2)
    writer.put(portion(2, "b", TOO_MUCH))
    with ThreadPoolExecutor() as pool:
        later = pool.submit(writer.put, portion(2, "c"))
        writer.put(portion(1, "a"))
        assert writer.take(1) == ["a"]
        assert not later.done()
        if stops:
            writer.output.stop()
            assert isinstance(later.exception(60), RunStopped)
        else:
            writer.put(Receipt(1))
            assert writer.take(3) == [1, "b", "c"]


def test_output_that_cannot_be_read_back_is_an_error(writer):
    writer.expect(1)
    (portions := SpooledPortions(1)).add(b"no pickle")
    writer.put(portions)
    assert writer.take(1)[0].startswith("cannot take a lane's output: ")


LARGE_OUTPUTS = """
    import os, time
    from lucille import Indexer, Stage

    class Inflate(Stage):
        def process_document(self, doc):
            if doc.id == "0":
                while len(os.listdir("done")) < 16:
                    time.sleep(0.01)
                time.sleep(1)  # Lanes that nothing held back would get through many more.
                open("ahead", "w").write(str(len(os.listdir("done"))))
            elif not os.path.exists("ahead"):
                time.sleep(0.02)
                doc["text"] = "x" * 2 * 2**20
                open(f"done/{doc.id}", "w").close()

    class One(Indexer):
        single_writer = True

        def send_to_index(self, operations):
            pass
"""


def test_lanes_get_only_so_far_ahead_of_a_slow_document(project):
    project.write("mine.py", LARGE_OUTPUTS)
    (project.folder / "done").mkdir()
    more = "indexer.class: mine.One\nworker { threads: 2, processes: 2 }\npublisher.queueCapacity: 100"
    project.configure("{class: mine.Inflate}", more, documents=200)

    assert project.lucille("run").returncode == 0

    assert int((project.folder / "ahead").read_text()) < 30
