"""The ledger and the world around it: other configs, mounts, moves, backups and lost state."""

import copy
import shutil
from pathlib import Path

import pytest

from lucille import Connector, Document, EmbeddedIndex, IndexerError
from lucille.verification.verify import open_verifier


def rows(job, ids, name="r.jsonl"):
    job.write(name, *({"id": each, "text": "v1"} for each in ids))


def use_config(job, name, **connector):
    job.path = Path(f"{name}.conf").absolute()
    job.path.touch()
    job.connector |= connector


def files(folder, names):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        Path(folder, f"{name}.txt").write_text(name)


def assert_names_verify(job, count):
    job.run("partial")
    assert job.result.exit_code == 3
    [problem] = job.result.problems
    assert f"claims {count} of" in problem
    assert "lucille verify" in problem


def test_a_row_that_moves_to_another_config_stays(job):
    for owner, ids in [("closed", "z"), ("open", "abc"), ("closed", "zc"), ("open", "ab")]:
        use_config(job, owner, paths=[f"data/{owner}.jsonl"])
        rows(job, ids, f"{owner}.jsonl")
        job.run()
    assert set(job.engine.texts()) == set("abcz")
    use_config(job, "closed", paths=["data/closed.jsonl"])
    rows(job, "z", "closed.jsonl")
    job.run()
    assert set(job.engine.texts()) == set("abz")


def test_a_rebuild_is_refused_where_another_config_has_documents(job):
    for owner in "ab":
        use_config(job, owner, paths=[f"data/{owner}.jsonl"])
        rows(job, owner, f"{owner}.jsonl")
        job.run()
    job.run("failure", rebuild=True)
    assert "--allow-deletes" in job.result.error
    job.run(rebuild=True, allow_deletes=True)
    assert set(job.engine.texts()) == {"b"}


def test_a_rebuild_is_refused_where_the_config_says_that_the_index_is_shared(job):
    job.connector["sync"] = {"sharedIndex": True}
    rows(job, "a")
    job.run()
    job.run("failure", rebuild=True)
    assert "sync.sharedIndex" in job.result.error
    job.run(rebuild=True, allow_deletes=True)


def test_configs_share_an_embedded_index_whatever_their_settings(project):
    for name, settings in {"a": "searchFields: [text]", "b": "titleFields: [text]"}.items():
        project.write(f"{name}.jsonl", f'{{"id": "{name}", "text": "tides"}}\n')
        source = f'class: FileConnector, pipeline: p, paths: ["{name}.jsonl"], fileHandlers.json {{}}, sync {{}}'
        pipelines = "pipelines: [{name: p, stages: []}], worker.processes: 0"
        project.write(f"{name}.conf", f"connectors: [{{{source}}}], {pipelines}, sqlite {{{settings}}}")
        assert project.lucille("run", f"{name}.conf").returncode == 0
    assert project.lucille("verify", "b.conf", "--repair", "--allow-deletes").returncode == 0
    with EmbeddedIndex(project.folder / "lucille.db") as index:
        assert index.count() == 2


@pytest.mark.parametrize("change", ["config", "connector", "state", "sync"])
def test_a_job_without_its_ledger_says_what_it_cannot_delete_until_that_is_gone(job, change):
    use_config(job, "one")
    if change == "sync":
        del job.connector["sync"]
    rows(job, "abcd")
    job.run()
    job.connector["sync"] = {}
    if change == "config":
        job.path = job.path.rename(job.path.with_name("two.conf"))
    elif change == "connector":
        job.connector["name"] = "renamed"
    elif change == "state":
        shutil.rmtree(".lucille")
    rows(job, "abc")
    assert_names_verify(job, 1)
    assert_names_verify(job, 1)
    del job.engine.indexes[job.engine.alias]["d", False]
    job.run()
    rows(job, "ab")
    job.run()
    assert set(job.engine.texts()) == set("ab")


@pytest.mark.parametrize("reason", ["declared", "unsynced connector", "unreadable"])
def test_a_shared_index_may_hold_what_nobody_claims(job, reason, monkeypatch):
    job.engine.indexes[job.engine.alias]["theirs", False] = {}
    if reason == "declared":
        job.connector["sync"] = {"sharedIndex": True}
    elif reason == "unsynced connector":
        job.more_connectors = [{"class": "SequenceConnector", "numDocs": 1}]
    else:

        def refuse(self, index):
            raise IndexerError("no", status=403)

        monkeypatch.setattr("engines.EngineIndexer.list_ids", refuse)
    rows(job, "ab")
    job.run()
    assert "theirs" in job.engine.texts()


def test_a_restored_index_is_filled_again(job):
    rows(job, "abc")
    job.run()
    backup = copy.deepcopy((job.engine.indexes, job.engine.marks))
    job.write("r.jsonl", {"id": "a", "text": "v2"}, {"id": "b", "text": "v1"}, {"id": "d", "text": "v2"})
    job.run()
    job.engine.indexes, job.engine.marks = backup
    assert_names_verify(job, 1)
    assert job.engine.texts() == {"a": "v2", "b": "v1", "c": "v1", "d": "v2"}


def test_a_run_from_another_folder_is_noticed_back_home(job, monkeypatch):
    use_config(job, "one", paths=[str(Path("data").absolute())])
    rows(job, "ab")
    job.run()
    rows(job, "abc")
    Path("elsewhere").mkdir()
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("elsewhere")
        job.run()
    rows(job, "ab")
    assert_names_verify(job, 1)


def test_a_run_that_changes_nothing_leaves_the_mark_alone(job):
    rows(job, "ab")
    job.run()
    marks = dict(job.engine.marks)
    job.run()
    assert job.engine.marks == marks != {}


def test_each_of_several_paths_is_guarded(job):
    job.connector["paths"] = ["big", "big2"]
    files("big", "abcdefgh")
    files("big2", "xy")
    job.run()
    shutil.rmtree("big2")
    files("big2", "")
    files("big", "xy")
    for _ in range(2):
        job.run("failure")
        assert "2 of 2 documents are gone from file:" in job.result.error
    assert job.run(allow_deletes=True).deleted == 2


@pytest.mark.parametrize(("old", "new", "paths"), [("data", "moved", ["moved"]), ("data/in", "data/out", ["data"])])
def test_a_moved_folder_is_replaced_without_being_asked(job, old, new, paths):
    files("data/in", "abcd")
    job.run()
    Path(old).rename(new)
    job.connector["paths"] = paths
    assert job.run().deleted == 4
    assert len(job.engine.texts()) == 4


def test_a_path_that_is_empty_after_a_move_is_guarded(job):
    files("old/big", "abcdefgh")
    files("old/mount", "xy")
    job.connector["paths"] = ["old/big", "old/mount"]
    job.run()
    Path("old").rename("new")
    shutil.rmtree("new/mount")
    files("new/mount", "")
    job.connector["paths"] = ["new/big", "new/mount"]
    for _ in range(2):
        job.run("failure")
        assert "new/mount, which is more than" in job.result.error
    files("new/mount", "xy")
    job.run()
    assert len(job.engine.texts()) == 10


def findings(job):
    found = []
    with open_verifier(job.config()) as verifier:
        verifier.verify(found.append)
    return sorted((each.kind, each.id) for each in found)


def test_verify_calls_a_failed_document_stale_only_if_the_index_has_it(job):
    rows(job, "a")
    job.run()
    Path("bad").touch()
    job.write("r.jsonl", {"id": "a", "text": "bad"}, {"id": "b", "text": "bad"})
    job.run("partial")
    assert findings(job) == [("missing", "b"), ("stale", "a")]


def test_verify_names_each_document_once_after_a_restore_or_a_lost_ledger(job):
    rows(job, "ab")
    job.run()
    backup = copy.deepcopy(vars(job.engine))
    rows(job, "ac")
    job.run()
    vars(job.engine).update(backup)
    assert findings(job) == [("missing", "c"), ("stale", "a"), ("unclaimed", "b")]
    shutil.rmtree(".lucille")
    assert findings(job) == [("missing", "c"), ("stale", "a"), ("unclaimed", "b")]


def test_verify_finds_a_copy_that_an_old_routing_key_left_on_another_shard(job):
    job.indexing = {"routingField": "to"}
    job.write("r.jsonl", {"id": "a", "to": "r1"}, {"id": "b", "to": "r1"})
    job.run()
    shutil.rmtree(".lucille")
    job.write("r.jsonl", {"id": "a", "to": "r2", "text": "new"}, {"id": "b", "to": "r1"})
    assert_names_verify(job, 1)
    assert findings(job) == [("unclaimed", "a")]
    with open_verifier(job.config()) as verifier:
        verifier.delete_unclaimed()
    assert job.engine.texts() == {"a": "new", "b": None}


def test_verify_knows_another_configs_documents_in_a_new_index(job):
    for owner in "ab":
        use_config(job, owner, paths=[f"data/{owner}.jsonl"])
        rows(job, owner, f"{owner}.jsonl")
        job.run()
    job.engine.alias = job.engine.create()
    job.run()
    use_config(job, "a", paths=["data/a.jsonl"])
    assert findings(job) == [("missing", "a")]


def test_an_indexer_that_cannot_clear_readers_deletes_until_the_file_succeeds(job):
    job.connector["fileOptions"] = {"readPermissions": True}
    job.write("open.jsonl", {"id": "a", "text": "bad"})
    (path := job.write("closed.jsonl", {"id": "b", "text": "bad"})).chmod(0o600)
    job.run()
    Path("bad").touch()
    path.chmod(0o000)
    job.run("partial")
    assert set(job.engine.texts()) == {"a"}
    Path("bad").unlink()
    path.chmod(0o600)
    job.run()
    assert set(job.engine.texts()) == {"a", "b"}


def test_a_replay_shows_nobody_a_file_whose_readers_have_changed(job):
    job.connector["fileOptions"] = {"readPermissions": True}
    paths = {name: job.write(f"{name}.jsonl", {"id": name, "text": "bad"}) for name in ("same", "locked")}
    Path("bad").touch()
    job.run("partial")
    Path("bad").unlink()
    paths["locked"].chmod(0o000)

    def visible():
        return {doc_id for (doc_id, _), body in job.engine.indexes[job.engine.alias].items() if body["readers"]}

    job.replay()
    assert (set(job.engine.texts()), visible()) == ({"same", "locked"}, {"same"})
    paths["locked"].chmod(0o600)
    job.run()
    assert visible() == {"same", "locked"}


def test_a_copy_of_a_config_counts_as_renamed_until_the_original_runs_again(job):
    use_config(job, "original")
    rows(job, "abcd")
    job.run()
    use_config(job, "copy")
    rows(job, "abc")
    for _ in range(2):
        assert_names_verify(job, 1)
    for name in ("original", "copy"):
        use_config(job, name)
        job.run()
    assert set(job.engine.texts()) == set("abc")


def test_a_run_for_a_few_changed_files_fills_a_new_index_with_all(job):
    files("data", "abc")
    job.run()
    job.engine.alias = job.engine.create()
    job.run(changed_paths=[Path("data/a.txt").absolute()])
    assert len(job.engine.texts()) == 3


def test_a_path_to_other_files_is_no_move(job):
    files("data", "abcd")
    job.run()
    files("other", "wxyz")
    job.connector["paths"] = ["other"]
    job.run("failure")
    assert len(job.engine.texts()) == 8


def test_a_record_that_breaks_while_another_is_mended_stays(job):
    job.write("r.csv", "text,id", "1,a", "2", "3,c", "4,d", "5,e")
    job.run("partial")
    job.write("r.csv", "text,id", "1,a", "2,b", "3;c", "4,d", "5,e")
    for _ in range(2):
        job.run("partial")
        assert set(job.engine.texts()) == set("abcde")


def test_a_record_that_stays_broken_holds_no_deletion_back(job):
    job.write("r.csv", "text,id", "1,a", "2,b", "3", "4,d", "5,e")
    job.run("partial")
    job.write("r.csv", "text,id", "2,b", "3", "4,d", "5,e")
    job.run("partial")
    assert set(job.engine.texts()) == set("bde")


def test_javas_state_refills_a_recreated_index(job):
    job.connector = {
        "class": "FileConnector",
        "paths": ["data"],
        "state": {},
        "filterOptions": {"publishMode": "incremental"},
    }
    files("data", "abc")
    job.run()
    job.engine.alias = job.engine.create()
    assert job.run().succeeded == 3


class Numbers(Connector):
    start_at: int = 0
    done: str = "done"

    def execute(self, publisher):
        for number in range(publisher.cursor or self.start_at, 3):
            publisher.publish(Document(str(number), text="bad" if number == 1 else "fine"))
            publisher.cursor = number + 1

    def post_execute(self, run_id):
        Path(self.done).touch()


def test_a_cursor_is_forgotten_when_its_connectors_settings_change(job):
    job.connector = {"class": Numbers, "startAt": 2, "sync": {}}
    job.run()
    job.connector["startAt"] = 0
    job.run()
    assert job.calls == ["0", "1"]


@pytest.mark.parametrize("allowed", [0, 1])
def test_failures_hold_back_the_cursor_and_post_execute_and_the_summary_says_so(job, allowed):
    job.connector = {"class": Numbers, "sync": {}}
    job.more_blocks = {"runner": {"allowedFailures": allowed}}
    Path("bad").touch()
    warnings = " ".join(job.run("partial").warnings)
    assert "holds the cursor back" in warnings
    assert Path("done").exists() == bool(allowed) == ("post_execute" not in warnings)


def test_a_changed_setting_of_the_indexer_writes_everything_again(job, monkeypatch):
    rows(job, "ab")
    job.run()
    monkeypatch.setattr("engines.EngineIndexer.fingerprint", lambda self: "childField")
    assert job.run().succeeded == 2


def test_only_a_missing_old_index_counts_as_empty_in_a_rebuild(job, monkeypatch):
    def count(self, index):
        if index == "alias":
            raise IndexerError("no", status=status)
        return 1

    monkeypatch.setattr("engines.EngineIndexer.count", count)
    rows(job, "a")
    status = 500
    job.run("failure", rebuild=True)
    status = 404
    job.run(rebuild=True)


class Pages(Connector):
    pages: dict[str, str]
    whole: bool = True

    def execute(self, publisher):
        for key, text in self.pages.items():
            type(self).remembered[key] = publisher.remembered(key)
            with publisher.item(key, text) as item:
                if item.changed:
                    item.remember({"links": [text]})
                    if text != "404":
                        publisher.publish(Document(key, text=text))
        publisher.listing_complete() if self.whole else publisher.listing_partial()


def test_an_item_remembers_data_and_a_partial_listing_deletes_only_from_what_it_read(job, monkeypatch):
    monkeypatch.setattr(Pages, "remembered", {}, raising=False)
    job.connector = {"class": Pages, "pages": dict.fromkeys("abcd", "v1"), "sync": {}}
    job.run()
    assert Pages.remembered["a"] is None
    job.connector |= {"pages": {"a": "v1", "b": "404"}, "whole": False}
    job.run()
    assert set(job.engine.texts()) == set("acd")
    job.run(full=True)
    assert (Pages.remembered["b"].version, Pages.remembered["b"].data) == (None, {"links": ["404"]})
    job.run()
    assert Pages.remembered["a"].version == "v1"


def test_what_would_be_ignored_fails_the_run(job, monkeypatch):
    class Returns(Connector):
        def execute(self, publisher):
            return [Document("a")]

    job.connector = {"class": Returns}
    job.run("failure")
    assert "publisher.publish" in job.result.error
    monkeypatch.setattr("engines.EngineIndexer.validate_connection", lambda self: False)
    job.run("failure")
    assert "validate_connection returned False" in job.result.error
