"""The lanes of one process share what they have read of a split."""

import pytest

PARTS = """
    import os, time
    from dataclasses import dataclass
    from lucille import Connector, Split, Stage

    @dataclass(frozen=True, kw_only=True)
    class Numbers(Split):
        def read(self, context):
            with open("readers", "a") as readers:
                print(os.getpid(), file=readers)
            time.sleep(0.05)
            return [{"id": str(number)} for number in range(400)]

    class Source(Connector):
        def execute(self, publisher):
            publisher.publish_split(Numbers(name="numbers", size=10**6))

    class Wait(Stage):
        def process_document(self, doc):
            time.sleep(0.01)
            doc["lane"] = self.context.lane
"""


@pytest.mark.parametrize("processes", [0, 2])
def test_a_split_that_many_lanes_work_on_is_read_once_in_each_process(project, processes):
    project.write("mine.py", PARTS)
    source = "connectors: [{class: mine.Source, pipeline: main}]"
    project.configure("{class: mine.Wait}", f"{source}\nworker {{ threads: 8, processes: {processes} }}")

    assert project.lucille("run").returncode == 0

    assert [int(doc["id"]) for doc in project.indexed()] == list(range(400))
    assert {doc["lane"] for doc in project.indexed()} == set(range(1, 9))
    readers = (project.folder / "readers").read_text().split()
    assert len(readers) == len(set(readers)) == max(1, processes)
