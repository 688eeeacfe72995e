"""A reference to a file leads only to what the connector's own listing would give."""

from pathlib import Path

import pytest

from lucille import BucketStorage, FileInfo, LucilleError
from lucille.builtin.connectors.file_connector import FileConnector
from lucille.builtin.connectors.file_filter import FileFilter
from lucille.builtin.connectors.file_options import FilterOptions
from lucille.builtin.connectors.file_scope import FileScope
from lucille.builtin.connectors.handed_files import FileReference
from lucille_testing import attach_context

FILTERS = {"excludes": [".*bak"], "excludeFolders": ["[.].*"]}


def load(path, spelling=None, paths=("in",), **options):
    status = Path(path).stat()
    uri = f"{Path.cwd().as_uri()}/{spelling or path}"
    reference = FileReference("files", uri, status.st_size, status.st_mtime_ns, str(status.st_ctime_ns), {"id": "a"})
    settings = {"paths": list(paths), "filterOptions": {**FILTERS, "pathsToSkip": ["in/old"]}, "fileOptions": options}
    connector = attach_context(FileConnector.from_config(settings))
    return list(connector.handed_file(reference).read(connector.context))


@pytest.mark.parametrize("paths", [["in"], ["other", "in/x"], ["in/x/a.txt"]])
def test_a_listed_file_is_loaded(write, paths):
    write("in/x/a.txt", b"text")
    assert load("in/x/a.txt", paths=paths) == [{"id": "a", "file_content": b"text"}]


@pytest.mark.parametrize(
    ("path", "spelling"),
    [
        ("outside/a.txt", None),
        ("inner/a.txt", None),
        ("outside/a.txt", "in/../outside/a.txt"),
        ("outside/a.txt", "in/%2E%2E/outside/a.txt"),
        ("outside/a.txt", "in/..%2Foutside/a.txt"),
        ("outside/a.txt", "in/link/a.txt"),
        ("in/a.bak", None),
        ("in/a.bak", "in/a.ba%6B"),
        ("in/.git/a.txt", None),
        ("in/old/a.txt", None),
    ],
)
def test_a_file_that_no_listing_would_give_is_refused(write, path, spelling):
    write(path), write("in/a.txt")
    Path("in/link").symlink_to("../outside")
    with pytest.raises(LucilleError, match=r"do not include it|does not enter"):
        load(path, spelling)


def test_the_limit_is_that_of_the_process_that_loads(write):
    write("in/a.txt", b"text")
    with pytest.raises(LucilleError, match="more than 3 bytes"):
        load("in/a.txt", maxContentBytes=3)


class EveryKey(BucketStorage):
    """A bucket that has whatever is asked for, and is its own context."""

    def list_prefix(self, bucket, prefix):
        yield FileInfo("", prefix, 1, 1)

    def storage(self, uri):
        return self


@pytest.mark.parametrize(
    ("root", "uri", "is_listed"),
    [
        ("b://one", "b://one/x/a.txt", True),
        ("b://one/da", "b://one/data/a.txt", True),
        ("b://one/.in/", "b://one/.in/a.txt", True),
        ("b://one", "b://one2/a.txt", False),
        ("b://one/da/", "b://one/data/a.txt", False),
        ("b://one", "b://one/x/.git/y/a.txt", False),
        ("b://one", "b://one/a.bak", False),
        ("b://one", "file:///one/a.txt", False),
    ],
)
def test_a_bucket_is_matched_by_prefix_as_it_is_listed(root, uri, is_listed):
    scope = FileScope([root], FileFilter(FilterOptions.from_config(FILTERS), []))
    if is_listed:
        assert scope.find(uri, EveryKey()).uri == uri
    else:
        with pytest.raises(LucilleError, match=r"do not include it|does not enter"):
            scope.find(uri, EveryKey())
