"""What every storage must do."""

import gzip
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from lucille import FileInfo, Storage
from lucille_testing import attach_context

AWKWARD_NAMES = ["a b.txt", "café 茶.txt", "100%.txt", "a%20b.txt", "c#.txt", "what?.txt", "a+b&c=d.txt", "[x] (y).txt"]

Put = Callable[[str, bytes], object]


class StorageContract:
    """Tests for a storage. A subclass gives the fixtures `storage`, `root` and `put`.

        class TestMyStorage(StorageContract):
            @pytest.fixture
            def storage(self):
                return MyStorage(page_size=2)

            @pytest.fixture
            def root(self, bucket):
                return f"my://{bucket.name}/"

            @pytest.fixture
            def put(self, bucket):
                return bucket.upload

    If the storage lists in pages, give it a page size below five.
    """

    @pytest.fixture
    def storage(self) -> Storage:
        """A storage that is not started."""
        raise NotImplementedError

    @pytest.fixture
    def root(self) -> str:
        """The URI of an empty folder, ending in `/`."""
        raise NotImplementedError

    @pytest.fixture
    def put(self) -> Put:
        """A function that writes bytes under a name such as `a/b.txt`, in `root`, without using the storage."""
        raise NotImplementedError

    @pytest.fixture
    def put_gzip_encoded(self) -> Put:
        """Like `put`, but it sets `Content-Encoding: gzip`. Give it if your files can have that header."""
        pytest.skip("its files have no Content-Encoding")

    @pytest.fixture
    def started(self, storage: Storage) -> Iterator[Storage]:
        attach_context(storage)
        storage.start()
        yield storage
        storage.stop()

    def test_an_empty_folder_has_no_files(self, started: Storage, root: str) -> None:
        assert _files(started, root) == []

    def test_lists_every_file_once_at_any_depth(self, started: Storage, root: str, put: Put) -> None:
        names = [f"{folder}{n}.txt" for folder in ("", "a/", "a/b/c/") for n in range(5)]
        for name in names:
            put(name, name.encode())
        assert [file.uri for file in _files(started, root)] == sorted(root + name for name in names)

    def test_describes_a_file(self, started: Storage, root: str, put: Put) -> None:
        put("a/b.txt", b"12345")
        [file] = _files(started, root)
        assert file.name.endswith("b.txt")
        assert file.size == 5
        assert abs(file.modified_ns / 1e9 - time.time()) < 1800

    def test_lists_a_single_file(self, started: Storage, root: str, put: Put) -> None:
        put("a.txt", b"a")
        put("b.txt", b"b")
        assert [file.uri for file in _files(started, f"{root}a.txt")] == [f"{root}a.txt"]

    def test_does_not_enter_a_skipped_folder(self, started: Storage, root: str, put: Put) -> None:
        for name in ("old/a.txt", "old/deep/b.txt", "older/c.txt"):
            put(name, b"x")
        files = _files(started, root, skip=lambda folder: folder.rstrip("/") == f"{root}old")
        assert [file.uri for file in files] == [f"{root}older/c.txt"]

    def test_any_name_has_a_uri_that_lists_and_opens(self, started: Storage, root: str, put: Put) -> None:
        for name in AWKWARD_NAMES:
            put(f"my dir/{name}", name.encode())
        files = _files(started, root)
        assert sorted(file.name.rpartition("/")[2] for file in files) == sorted(AWKWARD_NAMES)
        for file in files:
            assert " " not in file.uri
            assert _read(started, file.uri).decode() == file.name.rpartition("/")[2]
            assert [found.uri for found in _files(started, file.uri)] == [file.uri]

    @pytest.mark.parametrize("size", [0, 1, 3_000_000])
    def test_gives_the_bytes_whole_and_in_pieces(self, started: Storage, root: str, put: Put, size: int) -> None:
        content = (bytes(range(251)) * (size // 251 + 1))[:size]
        put("a.bin", content)
        assert _read(started, f"{root}a.bin") == content
        with started.open(f"{root}a.bin") as stream:
            assert b"".join(iter(lambda: stream.read(70_000), b"")) == content

    def test_content_encoding_is_undone_unless_the_name_says_gzip(
        self, started: Storage, root: str, put_gzip_encoded: Put
    ) -> None:
        compressed = gzip.compress(b"rows")
        for name, expected in {"a.csv": b"rows", "a.csv.gz": compressed, "a.TGZ": compressed}.items():
            put_gzip_encoded(name, compressed)
            assert _read(started, root + name) == expected

    def test_a_missing_file_is_not_found(self, started: Storage, root: str) -> None:
        with pytest.raises(FileNotFoundError):
            started.open(f"{root}absent.txt")

    def test_threads_may_open_files_at_once(self, started: Storage, root: str, put: Put) -> None:
        for number in range(12):
            put(f"{number}.txt", b"%d" % number)
        with ThreadPoolExecutor(6) as pool:
            contents = list(pool.map(lambda number: _read(started, f"{root}{number}.txt"), range(12)))
        assert contents == [b"%d" % number for number in range(12)]

    def test_an_edit_shows_in_the_listing(self, started: Storage, root: str, put: Put) -> None:
        put("a.txt", b"old")
        before = _files(started, root)
        assert _files(started, root) == before
        deadline = time.monotonic() + 10
        while _files(started, root) == before:  # A file system's clock moves in ticks.
            assert time.monotonic() < deadline, "the listing does not show an edit that keeps the size"
            put("a.txt", b"new")

    def test_moving_loses_no_file(self, started: Storage, root: str, put: Put) -> None:
        if type(started).move is Storage.move:
            pytest.skip("it cannot move files")
        put("in/x/a b.txt", b"x")
        put("in/y/a b.txt", b"y")
        put("in/stays.txt", b"z")
        for folder in "xy":
            started.move(f"{root}in/{folder}/a%20b.txt", f"{root}done")
        assert [file.uri for file in _files(started, f"{root}in/")] == [f"{root}in/stays.txt"]
        assert sorted(_read(started, file.uri) for file in _files(started, f"{root}done/")) == [b"x", b"y"]

    def test_moving_replaces_no_earlier_file(self, started: Storage, root: str, put: Put) -> None:
        if type(started).move is Storage.move:
            pytest.skip("it cannot move files")
        for content in (contents := [b"1", b"2", b"3"]):
            put("in/daily.csv", content)
            started.move(f"{root}in/daily.csv", f"{root}done")
        assert sorted(_read(started, file.uri) for file in _files(started, f"{root}done/")) == contents


def _files(storage: Storage, uri: str, skip: Callable[[str], bool] = lambda _: False) -> list[FileInfo]:
    found: list[Any] = list(storage.list_files(uri, skip))
    assert all(isinstance(each, FileInfo) for each in found)
    return sorted(found, key=lambda file: file.uri)


def _read(storage: Storage, uri: str) -> bytes:
    with storage.open(uri) as stream:
        return stream.read()
