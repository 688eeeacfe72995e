import time
from urllib.parse import urlencode

import pytest

import lucille
from lucille import IndexerError, StoredId
from lucille_solr.indexer import SolrIndexer
from lucille_testing import attach_context
from lucille_testing.contracts import SearchEngineContract
from lucille_testing.contracts.search_engine import IDS
from lucille_testing.http_fakes import FakeServer, FaultProxy, Response
from lucille_testing.servers.solr import Solr

FIELDS = {
    "title": "text_general",
    "shelf": "string",
    "pages": "pint",
    "price": "plong",
    "v": "vector",
    "run_id": "string",
}
MARKER = {"deletionMarkerField": "gone_b", "deletionMarkerFieldValue": "true"}


def create_books(server, name, shards=1):
    server.create(name, shards=shards)
    vector = {"name": "vector", "class": "solr.DenseVectorField", "vectorDimension": 2, "similarityFunction": "cosine"}
    fields = [{"name": name, "type": kind, "multiValued": False, "stored": True} for name, kind in FIELDS.items()]
    server.request("POST", f"/solr/{name}/schema", {"add-field-type": vector, "add-field": fields})


class SolrContract(SearchEngineContract):
    api_key_scheme = "Bearer"
    collection = "books"
    refused_fields = {"pages": "many"}
    refusal_reason = "Error adding field 'pages'='many'"

    @pytest.fixture
    def indexer(self, server):
        self.request = server.request
        self.request("POST", "/solr/books/update?commit=true", {"delete": {"query": "*:*"}})
        return SolrIndexer.from_config(self.block(None, server.url))

    def select(self, collection=None, **params):
        return self.request("GET", f"/solr/{collection or self.collection}/select?{urlencode({'q': '*:*', **params})}")[
            "response"
        ]

    def read_back(self, indexer):
        return self.select(rows=1000)["docs"]

    def written_ids(self, request):
        return [doc["id"] for doc in request.json()] if request.body.startswith(b"[") else []

    def count(self, indexer, word=None):
        return self.select(q=f"title:{word}" if word else "*:*")["numFound"]

    def test_vectors_are_found_by_nearest_neighbour(self, indexer, proxy):
        self.ingest(indexer, proxy.url, [{"id": "east", "v": [1.0, 0.0]}, {"id": "north", "v": [0.0, 1.0]}])
        assert self.select(q="{!knn f=v topK=1}[0.1,0.9]")["docs"][0]["id"] == "north"

    def test_no_number_is_changed(self, indexer, proxy):
        documents = [{"id": "a", "cost": 4, "size_i": 1.0}, {"id": "b", "cost": 4.5}, {"id": "c", "size_i": 1.5}]
        documents += [{"id": "d", "cost": "7"}, {"id": "e", "cost": 2**60 + 1}, {"id": "f", "serial_l": 2**70}]
        failures = self.ingest(indexer, proxy.url, documents).failures
        assert {each.id: each.reason.split('"')[1] for each in failures} == {
            "c": "size_i",
            "e": "cost",
            "f": "serial_l",
        }
        assert {doc["id"]: doc["cost"] for doc in self.select()["docs"]} == {"a": [4], "b": [4.5], "d": [7]}

    def test_a_long_query_is_cut_to_its_first_words_and_a_day_finds_its_date(self, started):
        self.write(
            started, self.upsert(started, "a", day_dt="2024-01-02T00:00:00Z", **{f"f{n}_t": "w0" for n in range(30)})
        )
        started.commit()
        assert self.found(started, text=" ".join(f"w{number}" for number in range(100))) == ["a"]
        assert self.found(started, filters={"day_dt": ["2024-01-02"]}) == ["a"]

    def test_the_dynamic_fields_of_every_shard_are_searched(self, started):
        self.write(started, *(self.upsert(started, name, **{f"only_{name}_t": "lemur"}) for name in "abcdef"))
        started.commit()
        assert sorted(self.found(started, text="lemur")) == list("abcdef")

    def test_an_id_may_have_32766_bytes(self, indexer, proxy):
        [failure] = self.ingest(indexer, proxy.url, [{"id": "b" * 32_767}, {"id": "a" * 32_766}]).failures
        assert (failure.id[0], self.ids_in(indexer)) == ("b", ["a" * 32_766])

    def test_children_are_written_and_deleted_with_their_parent(self, indexer, proxy):
        parents = [{"id": name, "shelf": name, "___children": [{"id": f"{name}1"}]} for name in "abc"]
        deletions = [{"id": "a", "gone_b": True}, {"id": "x", "gone_b": True, "f": "shelf", "is": "b"}]
        indexing = {**MARKER, "deleteByFieldField": "f", "deleteByFieldValue": "is"}
        self.ingest(indexer, proxy.url, parents + deletions, indexing).raise_for_status()
        assert {doc["id"]: doc["_root_"] for doc in self.select(fl="id,_root_")["docs"]} == {"c": "c", "c1": "c"}

    def test_a_delete_by_field_takes_the_children_of_an_earlier_run_and_needs_no_commit(self, indexer, proxy):
        self.ingest(
            indexer, proxy.url, [{"id": name, "shelf": name, "___children": [{"id": f"{name}1"}]} for name in "ab"]
        )
        indexing = {**MARKER, "deleteByFieldField": "f", "deleteByFieldValue": "is"}
        proxy.requests.clear()
        self.ingest(indexer, proxy.url, [{"id": "x", "gone_b": True, "f": "shelf", "is": "b"}], indexing)
        assert self.ids_in(indexer) == ["a", "a1"]
        assert not any(b"softCommit" in request.body for request in proxy.requests)

    def test_an_object_never_becomes_an_atomic_update(self, indexer, proxy):
        documents = [{"id": "a", "title": {"set": "x"}}, {"id": "b", "title": "{", "notes_ss": [{"set": "x"}]}]
        [failure] = self.ingest(indexer, proxy.url, documents).failures
        assert (failure.id, "holds an object" in failure.reason) == ("a", True)
        assert self.select(fl="id,notes_ss")["docs"] == [{"id": "b", "notes_ss": ['{"set":"x"}']}]

    def test_commit_within_makes_documents_searchable_without_a_commit(self, indexer, proxy):
        self.ingest(indexer, proxy.url, commitAtEnd=False, commitWithin=50).raise_for_status()
        assert not any(b"commit" in request.body for request in proxy.requests)
        assert all("commitWithin=50" in request.target for request in filter(self.written_ids, proxy.requests))
        deadline = time.monotonic() + 60
        while self.count(indexer) < len(IDS):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def test_an_override_names_the_collection_which_is_then_committed(self, indexer, server, proxy):
        documents = [{"id": "a", "to": "books"}, {"id": "b"}, {"id": "c", "to": "absent"}, {"id": "d", "to": "../x"}]
        base = {"defaultCollection": None, "url": f"{proxy.url}/solr"}
        indexer = SolrIndexer.from_config({**self.block(None, proxy.url), **base})
        result = lucille.ingest(documents, indexer=indexer, config={"indexer": {"indexOverrideField": "to"}})
        assert sorted(failure.id for failure in result.failures) == ["b", "c", "d"]
        assert self.select(fl="id,to")["docs"] == [{"id": "a"}]

    def test_a_missing_collection_ends_the_run_before_it_reads(self, indexer, proxy):
        result = self.ingest(indexer, proxy.url, defaultCollection="absent")
        assert ("absent" in result.error, result.connectors[0].published) == (True, 0)

    def test_documents_that_were_read_from_solr_can_be_written(self, indexer, server, proxy):
        self.ingest(indexer, proxy.url).raise_for_status()
        connector = {"class": "SolrConnector", "name": "old", "pipeline": "p", "solr": self.block(None, server.url)}
        config = {
            "connectors": [{**connector, "docIdPrefix": "copy-", "solrParams": {"q": "id:d0*", "fl": "*,_root_"}}],
            "pipelines": [{"name": "p", "stages": []}],
            "indexer": {"type": "Solr"},
            "solr": self.block(None, server.url),
        }
        assert lucille.run(config).status == "success"
        assert self.count(indexer) == len(IDS) + 10

    @pytest.mark.parametrize(("field", "why"), [("vector_fs", "its type is pfloats"), ("v", "it takes 2")])
    def test_vectors_that_cannot_be_searched_stop_the_run(self, indexer, proxy, field, why):
        documents = [{"id": "a", field: [0.6, 0.0, 0.8]}]
        result = self.ingest(indexer, proxy.url, documents)
        assert (result.exit_code, why in result.error, "new name" in result.error) == (1, True, True)
        declared = self.ingest(indexer, proxy.url, documents, {"storedOnlyVectors": ["vector_fs", "v"]})
        assert declared.exit_code == (3 if field == "v" else 0)

    def test_a_parent_is_left_for_sync_to_delete_when_its_readers_change(self, started):
        parent = self.upsert(started, "a", readers=["ann"])
        parent.children = [{"id": "a1", "readers": ["ann"]}]
        self.write(started, parent)
        with pytest.raises(NotImplementedError):
            started.clear_readers(None, [StoredId("a")])

    def test_basic_authentication(self, indexer, proxy):
        proxy.fault = lambda request: None if request.headers["Authorization"] == "Basic bWU6cHc=" else Response(401)
        assert "401" in self.ingest(indexer, proxy.url, userName="me").error
        assert self.ingest(indexer, proxy.url, userName="me", password="pw").status == "success"


class TestSolrCloud(SolrContract):
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, solr_server):
        create_books(solr_server, "books", shards=2)
        return solr_server

    def block(self, indexer, url):
        return {"useCloudClient": True, "url": [f"{url}/solr"], "defaultCollection": self.collection}

    @pytest.mark.filterwarnings("ignore:No chroot path exists")
    def test_nodes_are_found_in_zookeeper(self, indexer, server, proxy):
        assert self.ingest(indexer, proxy.url, zkHosts=[server.zk_host], zkChroot="/").status == "success"
        assert (self.ids_in(indexer), proxy.requests) == (IDS, [])
        assert "zkChroot" in self.ingest(indexer, proxy.url, zkHosts=[server.zk_host], zkChroot="/other").error

    def test_the_next_node_takes_over(self, indexer, server, proxy):
        with FaultProxy(server.url, lambda request: Response(503) if request.method == "POST" else None) as failing:
            block = {**self.block(None, ""), "url": [f"{failing.url}/solr", f"{proxy.url}/solr"]}
            retry = {"indexer": {"retryWaitDurationMs": 1}}
            lucille.ingest([{"id": "a"}], indexer=SolrIndexer.from_config(block), config=retry).raise_for_status()
        assert self.ids_in(indexer) == ["a"]

    def test_rebuilds_move_the_alias_and_remove_only_their_own_collections(self, server):
        server.create("live", shards=2)
        indexer = attach_context(SolrIndexer(use_cloud_client=True, url=server.url, default_collection="live"))
        indexer.start()
        self.request = server.request
        for doc_id in "first", "second":
            identity, operation = indexer.identity(), self.upsert(indexer, doc_id)
            operation.index = successor = indexer.begin_rebuild()
            operation.children = [{"id": "child"}]
            self.write(indexer, operation)
            assert indexer.count(successor) == 1
            indexer.finish_rebuild(successor)
            assert sorted(doc["id"] for doc in self.select("live")["docs"]) == ["child", doc_id]
            assert (indexer.count("live"), indexer.identity() != identity) == (1, True)
        indexer.abandon_rebuild(indexer.begin_rebuild())
        indexer.stop()
        collections = server.request("GET", "/solr/admin/collections?action=LIST")["collections"]
        assert sorted(name for name in collections if name.startswith("live")) == ["live", successor]

    @pytest.mark.parametrize(
        "layout",
        [
            "router.name=implicit&shards=east,west&router.field=shelf",
            pytest.param("router.name=implicit&shards=east,west", marks=pytest.mark.slow),
            "numShards=4&router.field=shelf",
        ],
    )
    def test_changes_reach_documents_that_are_not_routed_by_id(self, indexer, server, proxy, layout):
        self.collection = "routed"
        config = "collection.configName=books.AUTOCREATED"
        server.request("GET", f"/solr/admin/collections?action=CREATE&name=routed&{config}&{layout}")
        try:
            sides = {"a": "east", 'b "\\': "west", "c": "east", "d": "west", "e": "west"}
            documents = [{"id": name, "shelf": side} for name, side in sides.items()]
            self.ingest(indexer, proxy.url, documents).raise_for_status()
            changes = [{"id": "c", "shelf": "west"}, {"id": "d", "shelf": "east"}, {"id": "e", "shelf": "west"}]
            changes += [{"id": name, "gone_b": True} for name in list(sides)[:2]]
            self.ingest(indexer, proxy.url, changes, MARKER).raise_for_status()
            found = self.select(rows=0)["numFound"], self.ids_in(indexer)
            assert found == (3, ["c", "d", "e"])
        finally:
            server.request("GET", "/solr/admin/collections?action=DELETE&name=routed")

    def test_a_recreated_collection_is_noticed_where_solr_gives_no_creation_time(self, server, proxy):
        def as_in_solr_8(request):
            del request.headers["Accept-Encoding"]
            answer = proxy.forward(request)
            return Response(answer.status, answer.body.replace(b"creationTimeMillis", b"other"))

        proxy.fault, identities = as_in_solr_8, []
        indexer = attach_context(SolrIndexer(use_cloud_client=True, url=proxy.url, default_collection="old"))
        indexer.start()
        for _ in range(2):
            server.create("old")
            assert indexer.identity() is None
            for _ in range(2):
                indexer.prepare()
                identities.append(indexer.identity())
            server.request("GET", "/solr/admin/collections?action=DELETE&name=old")
        indexer.stop()
        assert identities[0] == identities[1] != identities[2] == identities[3]

    def test_the_command_syncs_and_rebuilds(self, indexer, server, tmp_path):
        def recreate():
            server.request("GET", "/solr/admin/collections?action=DELETE&name=synced")
            server.create("synced")

        self.collection = "synced"
        server.create("synced")
        self.check_sync_and_rebuild(indexer, server, tmp_path, recreate)
        aliases = server.request("GET", "/solr/admin/collections?action=LISTALIASES")["aliases"]
        assert aliases["synced"].startswith("synced-rebuild-")


@pytest.mark.slow
class TestStandaloneSolr(SolrContract):
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls):
        with Solr(cloud=False) as server:
            create_books(server, "books")
            yield server

    def block(self, indexer, url):
        return {"url": f"{url}/solr/books"}

    def test_a_restore_takes_the_later_marks_away(self, started, server):
        def marks_for_the_next_run():
            (later := attach_context(SolrIndexer.from_config(self.block(None, server.url)))).start()
            later.prepare()
            self.write(later, self.upsert(later, "c"))
            later.commit()
            found = [later.read_mark("early"), later.read_mark("late")]
            later.stop()
            return found

        def replicate(command, details, done):
            server.request("GET", f"/solr/books/replication?command={command}&name=first")
            deadline = time.monotonic() + 120
            while done not in str(server.request("GET", f"/solr/books/replication?command={details}")):
                assert time.monotonic() < deadline
                time.sleep(0.05)

        for key in "early", "late":
            self.write(started, self.upsert(started, key))
            started.commit()
            started.write_mark(key, "1")
            if key == "early":
                replicate("backup", "details", "snapshotCompletedAt")
        assert marks_for_the_next_run() == ["1", "1"]
        replicate("restore", "restorestatus", "success")
        assert marks_for_the_next_run() == ["1", None]

    def test_an_emptied_core_loses_its_identity(self, started):
        self.write(started, self.upsert(started, "a"))
        started.commit()
        assert started.identity() is not None
        self.request("POST", "/solr/books/update?commit=true", {"delete": {"query": "*:*"}})
        assert started.identity() is None


@pytest.mark.parametrize(
    ("block", "target"),
    [
        ({"url": "http://h/solr/books/"}, "http://h/solr/books"),
        ({"url": ["http://h/solr/books", "http://i/solr/x"], "defaultCollection": "c"}, "http://h/solr/c"),
        ({"url": "http://h/solr", "defaultCollection": "c"}, "http://h/solr/c"),
        ({"url": "http://h:8983", "defaultCollection": "c"}, "http://h:8983/solr/c"),
        ({"url": "http://h/solr/solr"}, "http://h/solr/solr"),
        ({"url": "http://h/search", "useCloudClient": True, "defaultCollection": "c"}, "http://h/search/c"),
        (
            {"zkHosts": ["a:1", "b:2"], "zkChroot": "/s", "useCloudClient": True, "defaultCollection": "c"},
            "a:1,b:2/s/c",
        ),
    ],
)
def test_where_it_writes(block, target):
    assert SolrIndexer.from_config(block).target() == target


def test_it_validates_without_its_block_but_does_not_start():
    with pytest.raises(lucille.ConfigError, match="needs url"):
        attach_context(SolrIndexer()).start()


def test_standalone_solr_cannot_rebuild():
    with pytest.raises(IndexerError, match="only SolrCloud"):
        SolrIndexer(url=["http://h/solr/books"]).begin_rebuild()


def test_errors_that_a_tolerant_server_lists_fail_their_documents(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answer = {"responseHeader": {"status": 0, "errors": [{"type": "ADD", "id": "b", "message": "bad pages"}]}}
    with FakeServer(lambda request: Response(body=answer)) as server:
        result = lucille.ingest([{"id": "a"}, {"id": "b"}], indexer=SolrIndexer(url=[f"{server.url}/solr/books"]))
    assert [(failure.id, failure.reason) for failure in result.failures] == [("b", "bad pages")]
