import contextlib
import itertools
import json
import os
import random
import sqlite3
import struct
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

import lucille
from lucille import Stage, StageError, system
from lucille.builtin.permissions import Permissions

ANN, BOB, CAT, STRANGER = 5001, 5002, 5003, 5004
SALES, LEGAL = 6001, 6002
ACCOUNTS = {ANN: ("ann", [SALES]), BOB: ("bob", [SALES, LEGAL]), CAT: ("cat", [])}
GROUPS = {SALES: "sales", LEGAL: "legal"}

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to other users")


@pytest.fixture
def share(monkeypatch):
    """A folder that everyone can enter, unlike pytest's own, on a machine with made-up accounts."""
    monkeypatch.setattr(system, "user_account", ACCOUNTS.get)
    monkeypatch.setattr(system, "group_name", GROUPS.get)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def give(path, owner, group, mode, users=(), groups=()):
    """Sets a file's permissions. With named `users` or `groups`, the mode's group bits are also the mask."""
    os.chown(path, owner, group)
    path.chmod(mode)
    if users or groups:
        nobody = 2**32 - 1
        entries = [(1, mode >> 6, nobody), *((2, bits, uid) for uid, bits in sorted(dict(users).items()))]
        entries += [(4, mode >> 3 & 7, nobody), *((8, bits, gid) for gid, bits in sorted(dict(groups).items()))]
        entries += [(16, mode >> 3 & 7, nobody), (32, mode & 7, nobody)]
        packed = b"".join(struct.pack("<HHI", *entry) for entry in entries)
        os.setxattr(path, "system.posix_acl_access", struct.pack("<I", 2) + packed)


@as_root
@pytest.mark.parametrize(
    ("folder", "file", "expected"),
    [
        ((ANN, SALES, 0o711), (ANN, SALES, 0o644), "everyone"),
        ((CAT, LEGAL, 0o755), (ANN, SALES, 0o640), "user:ann group:sales"),
        ((CAT, LEGAL, 0o700), (ANN, SALES, 0o644), "user:cat"),
        ((CAT, LEGAL, 0o750), (BOB, SALES, 0o640), "user:bob"),
        ((CAT, LEGAL, 0o744), (ANN, SALES, 0o600), ""),
        ((CAT, LEGAL, 0o755), (ANN, SALES, 0o604), "user:ann"),
        ((CAT, LEGAL, 0o755), (ANN, SALES, 0o040), ""),
        ((CAT, LEGAL, 0o755), (STRANGER, 6003, 0o640), "user:5004 group:6003"),
        ((CAT, LEGAL, 0o755), (ANN, SALES, 0o640, {CAT: 4}, {LEGAL: 4}), "user:ann user:cat group:legal group:sales"),
        ((CAT, LEGAL, 0o755), (ANN, SALES, 0o600, {CAT: 4}), "user:ann"),
        ((CAT, LEGAL, 0o755), (ANN, SALES, 0o644, {BOB: 0}), "user:ann"),
        ((CAT, LEGAL, 0o750, {ANN: 1}), (BOB, SALES, 0o644), "user:ann user:cat group:legal"),
    ],
)
def test_readers(share, write, folder, file, expected):
    path = write(share / "a/b/file")
    give(share / "a", *folder), give(path, *file)
    assert list(Permissions().readers(str(path))) == expected.split()


@as_root
def test_a_link_has_the_folders_of_its_target_too(share, write):
    give(write(share / "private/deep/file").parents[1], ANN, SALES, 0o700)
    (share / "link").symlink_to("private/deep/file"), (share / "door").symlink_to("private/deep")
    assert {Permissions().readers(str(share / path)) for path in ("link", "door/file")} == {("user:ann",)}


@as_root
def test_it_names_nobody_whom_the_kernel_refuses(share, write):
    chance = random.Random(7)
    files = [write(share / f"{a}/{b}/{c}") for a, b, c in itertools.product(range(8), range(4), range(6))]
    for path in share.rglob("*"):
        owner, bits = (7, [0, 5, 5, 1]) if path.is_dir() else (6, [0, 4, 4])
        mode = chance.choice([owner] * 5 + [0]) << 6 | chance.choice(bits) << 3 | chance.choice(bits)
        users = {uid: chance.choice(bits) for uid in ACCOUNTS if chance.random() < 0.1}
        groups = {gid: chance.choice(bits) for gid in GROUPS if chance.random() < 0.15}
        give(path, chance.choice([*ACCOUNTS]), chance.choice([*GROUPS]), mode, users, groups)
    permissions = Permissions()
    readers = {str(path): set(permissions.readers(str(path))) for path in files}
    strangers = [(STRANGER, ("nobody", gids)) for gids in ([], [SALES], [LEGAL], [SALES, LEGAL])]
    for uid, (name, gids) in [*ACCOUNTS.items(), *strangers]:
        principals = {"everyone", f"user:{name}", *(f"group:{GROUPS[gid]}" for gid in gids)}
        named = [path for path, names in readers.items() if names & principals]
        reading = subprocess.run(["cat", *named], user=uid, group=7000, extra_groups=gids, capture_output=True)
        assert (reading.stderr, len(reading.stdout)) == (b"", len(named))
        assert named


class Fussy(Stage):
    def process_document(self, doc):
        if Path("outage").exists():
            raise StageError("down")


@pytest.fixture
def sync(share):
    """Runs a synced job on the share, and gives each document's readers by its text or id."""

    def sync(*stages, **settings):
        options = {"readPermissions": True, "handleArchivedFiles": True}
        connector = {"class": "FileConnector", "name": "files", "pipeline": "p", "paths": [str(share)], "sync": {}}
        connector |= {"fileOptions": options, "fileHandlers": {"csv": {"idField": "id"}}, **settings}
        pipeline = {"name": "p", "stages": [{"class": Fussy}, *stages]}
        sync.result = lucille.run({"connectors": [connector], "pipelines": [pipeline], "worker": {"processes": 0}})
        with contextlib.closing(sqlite3.connect("lucille.db")) as index:
            sync.documents = [json.loads(fields) for (fields,) in index.execute("SELECT fields FROM documents")]
        return {doc.get("text", doc["id"]): doc["readers"] for doc in sync.documents}

    return sync


ME = f"user:{os.geteuid()}"
PASSAGES = {"class": "DecodeText"}, {"class": "ChunkMarkdown"}


def test_rows_and_entries_get_them_and_cannot_bring_their_own(share, write, sync):
    write(share / "small.csv", "id,readers\nrow,everyone\n").chmod(0o600)
    with zipfile.ZipFile(share / "a.zip", "w") as archive:
        archive.writestr("rows.csv", "id\nentry\n")
    (share / "a.zip").chmod(0o600)
    assert sync() == {"row": [ME], "entry": [ME]}
    assert {doc.get("column_readers") for doc in sync.documents} == {"everyone", None}


def test_rows_that_the_lanes_parse_get_them(share, write, sync):
    write(share / "large.csv", "id,v\n" + "".join(f"{n},{'x' * 700}\n" for n in range(100))).chmod(0o600)
    assert list(sync(sync=None).values()) == [[ME]] * 100


def test_any_stages_children_get_them(share, write, sync):
    write(share / "a.txt", "One.\n\nTwo.").chmod(0o600)
    chunk = {"class": "ChunkText", "source": "text", "chunkingMethod": "paragraph"}
    found = sync({"class": "DecodeText"}, chunk, {"class": "EmitNestedChildren", "dropParent": True})
    assert found == {"One.": [ME], "Two.": [ME]}


@pytest.mark.parametrize("filters", [{}, {"lastModifiedCutoff": "1h"}])
def test_sync_notices_a_change_on_a_folder(share, write, sync, filters):
    path = write(share / "team/a.txt", "Plan")
    path.chmod(0o644), path.parent.chmod(0o755), os.utime(path, (0, 0))
    assert sync(*PASSAGES) == {"Plan": ["everyone"]}
    path.parent.chmod(0o700)
    assert sync(*PASSAGES, filterOptions=filters) == {"Plan": [ME]}


def test_old_passages_are_hidden_if_the_readers_change_while_the_file_fails(share, write, sync):
    locked, edited = write(share / "a.txt", "Locked"), write(share / "b.txt", "Edited")
    locked.chmod(0o644), edited.chmod(0o644)
    sync(*PASSAGES)
    write("outage"), locked.chmod(0o600), edited.write_text("Again")
    for _ in range(2):
        assert sync(*PASSAGES) == {"Locked": [], "Edited": ["everyone"]}
    Path("outage").unlink(), locked.chmod(0o644)
    assert sync(*PASSAGES) == {"Locked": ["everyone"], "Again": ["everyone"]}


def test_so_are_those_of_a_folder_that_the_run_is_locked_out_of(share, write, sync, monkeypatch):
    for name in ("team/a.txt", "team2/b.txt"):
        write(share / name, name).chmod(0o644), (share / name).parent.chmod(0o755)
    before = sync(*PASSAGES)
    scandir, access = os.scandir, os.access

    def refusing_scandir(path):  # Permissions do not stop root.
        if str(path).endswith("team"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as locked:
        locked.setattr(os, "scandir", refusing_scandir)
        locked.setattr(os, "access", lambda path, mode: not str(path).endswith("team") and access(path, mode))
        assert sync(*PASSAGES) == {"team/a.txt": [], "team2/b.txt": ["everyone"]}
    assert sync(*PASSAGES) == before
