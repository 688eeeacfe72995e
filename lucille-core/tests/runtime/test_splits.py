"""A stranger's connector that publishes splits, through the command."""

import json

import pytest

COMPONENTS = """
    import os
    from dataclasses import dataclass
    from pathlib import Path
    from lucille import Connector, Document, Split, Stage

    @dataclass(frozen=True, kw_only=True)
    class Page(Split):
        number: int
        runner: int

        def read(self, context):
            trouble = Path("trouble").read_text() if self.number == 3 and Path("trouble").exists() else ""
            if trouble == "kills a lane" and os.getpid() != self.runner and not Path("killed").exists():
                Path("killed").touch()
                os._exit(1)
            if trouble == "always kills":
                os._exit(1)
            if trouble == "repeats an object":
                yield from [{"id": "same"}] * 50
                return
            context.count("pages")
            for line in range(50):
                if line == 20 and trouble == "raises":
                    raise OSError(5, "the disk is failing")
                if line == 20 and trouble == "has no id":
                    yield {"text": "no id"}
                else:
                    doc_id = f"{self.number}-{line}" + ("!" if trouble == "has changed" else "")
                    yield Document(doc_id, text="as read", in_lane=os.getpid() != self.runner)

    class Pages(Connector):
        def execute(self, publisher):
            for number in range(8):
                with publisher.item(f"page {number}") as item:
                    item.on_confirmed(Path(f"confirmed {number}").touch)
                    publisher.publish_split(Page(name=f"page {number}", size=10**5, number=number, runner=os.getpid()))
            if Path("fail at the end").exists():
                raise OSError("the source went away")

    class Edit(Stage):
        fail: str = ""
        then_write: str = ""

        def process_document(self, doc):
            doc["text"] = "edited"
            if doc.id == self.fail:
                Path("trouble").write_text(self.then_write)
                raise ValueError("no")
"""
ALL = [f"{page}-{line}" for page in range(8) for line in range(50)]


@pytest.fixture
def run(project):
    def run(stage=""):
        project.write("parts.py", COMPONENTS)
        project.write(
            "lucille.conf",
            f"""
            connectors: [{{class: parts.Pages, pipeline: main}}]
            pipelines: [{{name: main, stages: [{{class: parts.Edit, {stage}}}]}}]
            indexer.type: JSONL, jsonl.path: out.jsonl, worker.threads: 2
            """.replace(", }", "}"),
        )
        return project.lucille("run", "--report", "report.json")

    return run


def confirmed(project):
    return [number for number in range(8) if (project.folder / f"confirmed {number}").exists()]


def test_the_lanes_read_them_and_the_output_keeps_its_order(project, run):
    assert run().returncode == 0
    assert [(doc["id"], doc["in_lane"]) for doc in project.indexed()] == [(each, True) for each in ALL]
    assert project.report()["counters"] == {"pages": 8}
    assert confirmed(project) == list(range(8))


@pytest.mark.parametrize(
    ("trouble", "lost", "reason"),
    [
        ("always kills", 50, "cannot read page 3: its lane exited with code 1"),
        ("repeats an object", 50, "make a new one"),
        ("raises", 30, "cannot read page 3: the disk is failing"),
        ("has no id", 1, 'has no text in "id"'),
    ],
)
def test_trouble_in_a_split_is_one_failure(project, run, trouble, lost, reason):
    project.write("trouble", trouble)
    assert run().returncode == 3
    assert (project.report()["succeeded"], project.report()["failed"]) == (400 - lost, 1)
    assert reason in project.failures()[0]["reason"]
    assert confirmed(project) == [0, 1, 2, 4, 5, 6, 7]


def test_a_lane_that_dies_while_it_reads_loses_nothing(project, run):
    project.write("trouble", "kills a lane")
    assert run().returncode == 0
    assert (project.folder / "killed").exists()
    assert [doc["id"] for doc in project.indexed()] == ALL


def test_a_dead_letter_holds_the_record_as_it_was_read(project, run):
    assert run('fail: "3-49"').returncode == 3
    [letter] = project.failures()
    assert (letter["document"]["id"], letter["document"]["text"]) == ("3-49", "as read")


def test_a_record_that_cannot_be_read_again_is_not_replayed_empty(project, run):
    assert run('fail: "3-49", thenWrite: has changed').returncode == 3
    [letter] = [each for each in project.failures() if each["id"] == "3-49"]
    assert letter["document"] is None
    assert "run again" in letter["reason"]
    assert "!" not in json.dumps(project.indexed())


def test_splits_that_were_published_before_an_error_are_still_done(project, run):
    project.write("fail at the end", "")
    assert "the source went away" in run().stdout
    assert project.report()["succeeded"] == 400
