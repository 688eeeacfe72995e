import pytest
from fastapi import HTTPException

from lucille_api import configs


def test_upload_read_and_delete(api):
    config_id = api.upload("size: 5, twice: [${size}, ${size}], home: ${?HOME}")
    assert api.http.get(f"/v1/config/{config_id}").json() == {"size": 5, "twice": [5, 5]}
    assert api.http.get("/v1/config").json()[config_id]["size"] == 5
    deleted = api.http.delete(f"/v1/config/{config_id}")
    assert (deleted.status_code, deleted.content) == (200, b"")
    gone = api.http.get(f"/v1/config/{config_id}").json()
    assert gone == {"status": 404, "error": "Not Found", "message": f"No config has the id {config_id}."}


def test_secrets_are_masked(api):
    config_id = api.upload("""
        db.password: hunter2
        copy: ${db.password}
        url: "https://me:hunter3@search.example/"
        runner.state: hunter4
        worker.threads: 2
    """)
    assert "hunter2" not in api.http.get("/v1/config").text
    shown = api.http.get(f"/v1/config/{config_id}").json()
    assert (shown["copy"], shown["url"]) == ("********", "https://********@search.example/")
    assert shown["worker"] == {"threads": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: {", "config:1"),
        ("a: ${PATH}", "${PATH} is not set"),
        ('a { include file("server.log") }', "cannot include a file"),
        (b"a: \xff", "utf-8"),
    ],
)
def test_a_bad_upload_is_refused_and_spoils_nothing(api, text, message):
    response = api.post_config(text)
    assert response.status_code == 400
    assert response.json()["message"].startswith("Invalid configuration provided: ")
    assert message in response.json()["message"]
    assert api.http.get("/v1/config").status_code == 200


def test_a_body_past_the_limit_is_refused(api):
    assert api.post_config(b" " * 1_000_001).status_code == 413
    assert api.post_config(iter([b" " * 600_000] * 2)).status_code == 413
    assert api.http.post("/v1/run", json={"configId": "a" * 1_000_000}).status_code == 413


def test_a_full_store_refuses_until_one_is_deleted(monkeypatch):
    monkeypatch.setattr(configs, "MAX_CONFIGS", 1)
    store = configs.Configs()
    first = store.upload(b"a: 1")
    with pytest.raises(HTTPException, match="Delete one"):
        store.upload(b"a: 2")
    store.delete(first)
    assert store.get(store.upload(b"a: 2")).shown == {"a": 2}


def test_a_preset_uses_the_environment_but_does_not_show_it(serve, tmp_path):
    (presets := tmp_path / "presets").mkdir()
    (presets / "shared.properties").write_text("jsonl.path=out.jsonl")
    (presets / "broken.conf").write_text("a: {")
    (presets / "books.conf").write_text("""
        include "shared.properties"
        connectors: [{ class: SequenceConnector, numDocs: 1, pipeline: main }]
        pipelines: [{ name: main, stages: [{ class: SetStaticValues, staticValues.mark: "by "${MARK} }] }]
        indexer.type: JSONL
    """)
    api = serve("--presets", "presets", environment={"MARK": "hunter2"})
    shown = api.http.get("/v1/config").json()
    assert list(shown) == ["books.conf"]
    assert shown["books.conf"]["pipelines"][0]["stages"][0]["staticValues"] == {"mark": "by ${MARK}"}
    assert "Skipping the preset broken.conf" in api.log
    assert api.finish(api.start("books.conf"))["state"] == "completed"
    assert '"mark":"by hunter2"' in (tmp_path / "out.jsonl").read_text()


def test_lists_components_in_the_shape_of_java_lucille(api):
    indexers = {each["class"]: each for each in api.http.get("/v1/config-info/indexer-list").json()}
    fields = {each["name"]: each for each in indexers["com.kmwllc.lucille.indexer.CSVIndexer"]["fields"]}
    assert (fields["path"]["required"], fields["path"]["type"]) == (True, {"type": "STRING"})
    assert fields["columns"]["type"] == {"type": "OBJECT", "typeReference": "java.util.List<java.lang.String>"}
    connectors = {each["class"]: each for each in api.http.get("/v1/config-info/connector-list").json()}
    fields = {each["name"]: each for each in connectors["com.kmwllc.lucille.connector.FileConnector"]["fields"]}
    assert "includes" in [each["name"] for each in fields["filterOptions"]["type"]["child"]["fields"]]


def test_system_stats_add_up(api):
    stats = api.http.get("/v1/systemstats").json()
    assert stats["cpu"]["used"] + stats["cpu"]["available"] == pytest.approx(100)
    assert 0 < stats["jvm"]["used"] < stats["ram"]["total"] == stats["ram"]["used"] + stats["ram"]["available"]


def test_half_of_a_surrogate_pair_does_not_spoil_the_list_of_configs(api):
    config_id = api.upload('a: "\\ud800"')
    assert api.http.get("/v1/config").json()[config_id] == {"a": "\ufffd"}
