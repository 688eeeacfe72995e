import logging
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from lucille import Stage, setting
from lucille.components.cache import Cache, CacheFile, CacheOptions
from lucille_testing import attach_context


@pytest.fixture
def open_cache(tmp_path):
    files = []

    def open_cache(scope="scope", **options):
        for file in files:
            file.close()
        files.append(CacheFile(CacheOptions(folder=str(tmp_path / "cache"), **options), logging.getLogger("test")))
        return Cache(files[-1], lambda: scope)

    yield open_cache
    for file in files:
        file.close()


def test_values_outlast_the_run_and_keep_their_types(open_cache):
    values = {"text": {"a": [1, 2.5, None]}, b"text": b"\0", "half \ud83d": None}
    open_cache().put_many(values)
    cache = open_cache()
    assert cache.get_many([*values, "other"]) == values
    assert cache.remember("half \ud83d", pytest.fail) is None
    assert cache.remember("new", lambda: 7) == cache.get("new") == 7


def test_scopes_are_apart_unless_they_are_named_alike(open_cache):
    open_cache("one").put("key", 1)
    open_cache("one").scoped("model", 3).put("key", 2)
    assert open_cache("two").get("key") is None
    assert open_cache("two").scoped("model", 3).get("key") == 2
    assert open_cache("two").scoped("model", 4).get("key") is None


def test_a_scope_has_the_settings_that_decide_results():
    class Ask(Stage):
        model: str = "small"
        timeout: int = setting(1, tuning=True)

    attach_context(Ask()).context.cache.put("question", "answer")
    assert attach_context(Ask(timeout=2, name="other")).context.cache.get("question") == "answer"
    assert attach_context(Ask(model="large")).context.cache.get("question") is None


def test_a_stage_pays_again_only_when_its_code_changes(project):
    project.write("helper.py", "FACTOR = 2")
    project.write(
        "mine.py",
        """
        import helper, lucille

        class Paid(lucille.Stage):
            def process_document(self, doc):
                doc["n"] = self.context.cache.remember(doc.id, lambda: self.pay(doc))

            def pay(self, doc):
                self.context.count("paid")
                return int(doc.id) * helper.FACTOR
        """,
    )

    def run(documents):
        project.configure("{class: mine.Paid, concurrency: 3}", documents=documents)
        project.lucille("run", "--report", "report.json")
        return project.report()["counters"]["paid"], project.indexed()[1]["n"]

    assert [run(9), run(10)] == [(9, 2), (1, 2)]
    project.write("helper.py", "FACTOR = 30")
    assert run(10) == (10, 30)


def test_only_its_owner_can_read_it_and_it_holds_no_key(open_cache, tmp_path):
    open_cache().put("a private paragraph", 1)
    for path in [tmp_path / "cache", *(tmp_path / "cache").iterdir()]:
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
        assert path.is_dir() or b"private" not in path.read_bytes()


def test_it_stays_within_its_size_by_dropping_what_is_unused_longest(open_cache, tmp_path):
    open_cache().put_many({str(n): bytes(10_000) for n in range(100)})
    cache = open_cache(max_bytes=300_000)
    assert cache.get("0")
    cache.put("new", bytes(10_000))
    assert cache.get_many(["0", "1", "99", "new"]).keys() == {"0", "99", "new"}
    open_cache()
    assert (tmp_path / "cache/results.db").stat().st_size <= 300_000


def test_a_size_of_zero_turns_it_off(open_cache, tmp_path):
    cache = open_cache(max_bytes=0)
    cache.put("key", 1)
    assert cache.get("key") is None
    assert not (tmp_path / "cache").exists()


def test_a_broken_file_costs_one_warning(open_cache, tmp_path, caplog):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/results.db").write_bytes(b"not a database" * 100)
    cache = open_cache()
    assert [cache.remember("key", lambda: 1), cache.remember("key", lambda: 2)] == [1, 2]
    assert len(caplog.records) == 1


def test_many_lanes_can_open_it_at_once(tmp_path, caplog):
    def use(number):
        file = CacheFile(CacheOptions(folder=str(tmp_path)), logging.getLogger("test"))
        cache = Cache(file, str)
        cache.put(str(number), number)
        found = cache.get(str(number))
        file.close()
        return found

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(use, range(16))) == list(range(16))
    assert not caplog.records
