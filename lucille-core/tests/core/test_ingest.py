import asyncio
import json
import subprocess
import sys
import uuid
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lucille
from lucille import ConfigError, Document
from lucille.builtin.indexers.nop_indexer import NopIndexer
from lucille.builtin.stages.remove_empty_fields import RemoveEmptyFields

MOMENT = datetime(2024, 1, 2, 3, tzinfo=UTC)
COLUMNS = {"id": [1, 2], "at": [MOMENT, None], "price": [1.5, float("nan")], "tags": [["a"], None]}
FIRST = {"id": "1", "at": "2024-01-02T03:00:00Z", "price": 1.5, "tags": ["a"]}
BOOKS = [{"id": name} for name in "abc"]


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def indexed(documents, stages=(), **config):
    config |= {"indexer": {"type": "JSONL", "blacklist": ["run_id"]}, "jsonl": {"path": "out.jsonl"}}
    lucille.ingest(documents, stages, config=config).raise_for_status()
    return sorted(map(json.loads, Path("out.jsonl").read_text("utf-8").splitlines()), key=lambda doc: doc["id"])


def synced(documents, stages=(), **options):
    result = lucille.ingest(documents, stages, config={"sync": {}}, **options)
    result.raise_for_status()
    return result.connectors[0]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns).convert_dtypes().set_index("id"),
        pl.DataFrame,
        pl.LazyFrame,
    ],
    ids=["pandas", "pandas-nullable", "polars", "polars-lazy"],
)
def test_a_frame(make):
    assert indexed(make(COLUMNS)) == [FIRST, {"id": "2"}]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_a_frames_own_run_id_is_kept(make):
    assert indexed(make({"id": [1], "run_id": ["trial 7"]})) == [{"id": "1", "column_run_id": "trial 7"}]


def test_the_labels_of_a_frames_rows_are_kept():
    assert indexed(pd.DataFrame({"id": [1]}, index=["Ann"])) == [{"id": "1", "index": "Ann"}]
    assert indexed(pd.DataFrame({"id": [1]}, index=[7])) == [{"id": "1"}]


def test_half_an_emoji_and_a_nul_are_written_to_jsonl():
    assert indexed([{"id": "1", "text": "a\ud83d\0"}]) == [{"id": "1", "text": "a\ufffd\0"}]


def test_values_of_pandas_and_numpy_become_plain():
    missing = {"a": float("nan"), "b": pd.NaT, "c": pd.NA, "d": np.float32("nan"), "e": np.datetime64("NaT", "s")}
    record = {
        "id": np.int64(7),
        **missing,
        "at": pd.Timestamp(MOMENT),
        "day": np.datetime64("2024-01-02", "ns"),
        "nested": {"x": [1.5, float("nan")], **missing},
        "tags": np.array(["a", "b"]),
        2024: np.bool_(True),
        "null": None,
    }
    seen = []
    lucille.ingest([record], [seen.append], NopIndexer())
    expected = {"id": "7", "at": MOMENT, "day": datetime(2024, 1, 2), "nested": {"x": [1.5, None]}}  # noqa: DTZ001
    del seen[0].fields["run_id"]
    assert repr(seen[0].fields) == repr(expected | {"tags": ["a", "b"], "2024": True, "null": None})


def test_ids_may_be_integers_or_uuids():
    key = uuid.UUID(int=5)
    assert [doc["id"] for doc in indexed([{"id": key}, {"id": 1.0}, {"id": 2}])] == [str(key), "1", "2"]
    assert lucille.ingest([{"id": 1.5}, {"id": True}, {"id": float("nan")}], indexer=NopIndexer()).failed == 3


def test_stages_may_have_processes_of_their_own():
    stage = {"class": "RenameFields", "fieldMapping": {"a": "b"}}
    documents = ({"id": "1", "a": number} for number in [2])
    assert indexed(documents, [stage], worker={"processes": 1}) == [{"id": "1", "b": 2}]


def test_async_functions():
    async def mark(doc, value):
        await asyncio.sleep(0)
        doc["marked"] = value

    async def emit(doc):
        yield Document(f"{doc.id}-child")

    assert indexed([{"id": "1"}], [emit, partial(mark, value=1)]) == [
        {"id": "1", "marked": 1},
        {"id": "1-child", "marked": 1},
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"stages": [RemoveEmptyFields]}, r"not a class: write RemoveEmptyFields\(\.\.\.\)"),
        ({"stages": RemoveEmptyFields()}, "must be a list"),
        ({"indexer": NopIndexer}, r"not a class: write NopIndexer\(\.\.\.\)"),
        ({"indexer": {"type": "Nop"}}, "must be an Indexer"),
        ({"config": {"pipelines": []}}, "use lucille.run"),
        ({"config": {"sync": True}}, "must be a block"),
        ({"config": {"sync": {"maxDeleteShar": 1}}}, "maxDeleteShare"),
        ({"documents": {"id": "1"}}, "must be a list, a generator or a DataFrame"),
        ({"documents": pd.DataFrame({"sku": [1]})}, 'needs a column "id"'),
        ({"documents": pd.DataFrame([[1, 2, 3]], columns=["id", "a", "a"])}, '2 columns called "a"'),
    ],
)
def test_what_would_be_ignored_is_refused(arguments, message):
    with pytest.raises(ConfigError, match=message):
        lucille.ingest(**{"documents": BOOKS, **arguments})


def test_each_named_collection_is_synced_on_its_own():
    synced(BOOKS, name="books")
    synced([{"id": "film"}], name="films")
    result = synced(BOOKS[:2], name="books")
    assert (result.unchanged, result.deleted) == (2, 1)
    assert synced([{"id": "film"}], name="films").unchanged == 1


def test_sync_notices_what_a_function_depends_on():
    seen = []

    def labeller(labels):
        def label(doc):
            seen.append(doc.id)
            doc["label"] = labels.get(doc.id)

        return label

    runs = [labeller({"a": 1}), labeller({"a": 1}), labeller({"a": 2}), lambda doc: None, lambda doc: doc.skip()]
    assert [synced(BOOKS, [stage]).unchanged for stage in runs] == [0, 3, 0, 0, 0]


def test_a_functions_fingerprint_outlasts_its_process_and_covers_its_helpers():
    script = """import lucille, helper
def label(doc):
    doc["label"] = helper.LABEL in {"x", "y", "z"}
print(lucille.ingest([{"id": "1"}], [label], config={"sync": {}}).connectors[0].unchanged)
"""
    unchanged = []
    for label in "xxq":
        Path("helper.py").write_text(f"LABEL = {label!r}")
        unchanged.append(int(subprocess.check_output([sys.executable, "-B", "-c", script])))
    assert unchanged == [0, 1, 0]
