import pytest

from lucille import Document, StageError
from lucille.builtin.stages.apply_file_handlers import ApplyFileHandlers
from lucille.builtin.stages.decode_text import DecodeText
from lucille.builtin.stages.fetch_file_content import FetchFileContent
from lucille_testing import process, run_stages, start_stage


@pytest.mark.parametrize(
    ("settings", "content", "expected"),
    [
        ({}, "\ufeffthé\r\n".encode(), {"text": "thé\r\n"}),
        ({}, "dGjDqQ==", {"text": "thé"}),
        ({"encoding": "windows-1252", "dest": "file_content"}, b"th\xe9", {"file_content": "thé"}),
        ({"remove_source": False}, b"", {"file_content": b"", "text": ""}),
        ({}, None, {"file_content": None}),
    ],
)
def test_decode_text(settings, content, expected):
    process(start_stage(DecodeText, **settings), doc := Document("d", file_content=content))
    assert doc == Document("d", expected)


def test_undecodable_bytes_name_the_file_and_the_setting():
    with pytest.raises(StageError, match=r'a\.txt: it is not utf-8 text: set "encoding"'):
        process(start_stage(DecodeText), Document("d", file_path="a.txt", file_content=b"th\xe9"))


def test_fetch_reads_paths_and_uris(write):
    stage, path = start_stage(FetchFileContent), write("a 5%.txt", "up")
    for location in (path.name, path.as_uri(), f"classpath:{path.name}"):
        process(stage, doc := Document("d", file_path=location))
        assert doc["file_content"] == b"up"
    with pytest.raises(StageError, match='cannot read "absent": No such file'):
        process(stage, Document("d", file_path="absent"))


APPLY = [{"class": "ApplyFileHandlers", "fileHandlers": {"csv": {}}}]


def test_a_bad_record_costs_neither_its_siblings_nor_its_parent():
    history = run_stages(APPLY, [{"id": "d", "file_path": "A.CSV", "file_content": b"a,b\n1,2\n3\n5,6\n"}])
    assert [doc.id for doc in history.indexed] == ["A.CSV-1", "A.CSV-3", "d"]
    assert ["A.CSV, line 3" in each.reason for each in history.failed] == [True]


def test_an_unreadable_file_fails_the_parent():
    history = run_stages(APPLY, [{"id": "d", "file_path": "absent.csv"}, {"id": "e", "file_path": "absent.txt"}])
    assert ([doc.id for doc in history.indexed], [each.document.id for each in history.failed]) == (["e"], ["d"])


def test_a_byte_order_mark_outranks_the_encoding():
    process(start_stage(DecodeText, encoding="cp1252"), doc := Document("d", file_content="\ufeffthé".encode()))
    assert doc["text"] == "thé"


def test_lanes_in_different_processes_do_not_give_two_files_the_same_ids():
    # Each stage has a context of its own, as it would in another process.
    first, second = (start_stage(ApplyFileHandlers, file_handlers={"csv": {}}) for _ in range(2))
    second.context.run_id = first.context.run_id
    second.check()
    first.context.lanes = second.context.lanes = 2
    try:
        process(first, Document("a", file_path="2023/sales.csv", file_content=b"n\n1\n"))
        with pytest.raises(StageError, match=r"2024/sales\.csv.*2023/sales\.csv.*idsByPath"):
            process(second, Document("b", file_path="2024/sales.csv", file_content=b"n\n2\n"))
    finally:
        first.stop()
