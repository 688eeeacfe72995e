"""The embedded index beside its peers: writing beside tantivy, and a search by vector beside a scan of the rows.

Run `python embedded.py [write] [vectors] [--scale 0.1]`, with tantivy and numpy installed. docs/embedded-index.md has
the method.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import data
import numpy as np
import psutil
from measuring import Measurement, alternate, lucille
from run import configure, count_rows, finished_documents, show

from lucille import Document, EmbeddedIndex, SearchQuery, Upsert
from lucille.builtin.indexers.sqlite_indexer import SQLiteIndexer

DIMENSIONS = 384
QUERIES = 20
SHELVES = 100


def in_new_process(function: Callable, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write(site: Path, scale: float, rounds: int) -> None:
    def ours() -> Measurement:
        (site / "lucille.db").unlink(missing_ok=True)
        os.sync()  # Or this run would pay for the last one's writes.
        return lucille(configure(site, "catalog", "indexer.type: SQLite"))

    data.write_catalog(site, count := round(300_000 * scale))
    documents = finished_documents(site, "catalog", lucille)
    theirs = partial(in_new_process, write_with_tantivy, documents, site / "tantivy")
    results = alternate(rounds, {"Lucille": ours, "tantivy": theirs})
    assert count_rows(site / "lucille.db") == count
    show(f"{count:,} rows of the catalog", results, ratios=False)
    print(f"  The run takes {results['Lucille'].seconds / results['tantivy'].seconds:.2f} times tantivy's time.")
    sizes = {"the CSV file": [site / "catalog.csv"], "lucille.db": [site / "lucille.db"]}
    for name, files in (sizes | {"tantivy's folder": (site / "tantivy").iterdir()}).items():
        print(f"  {name} has {sum(file.stat().st_size for file in files) / 1e6:.0f} MB.")


def write_with_tantivy(documents: Path, folder: Path) -> Measurement:
    """One writing thread stores every field, and indexes the searched ones with English stems and positions."""
    import tantivy

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    finished = [json.loads(line) for line in documents.read_text(encoding="utf-8").splitlines()]
    schema = tantivy.SchemaBuilder()
    for name in {name for doc in finished for name in doc}:
        if name in ("id", "run_id", "released", "csvLineNumber"):
            schema.add_text_field(name, stored=True, tokenizer_name="raw", index_option="basic")
        else:
            schema.add_text_field(name, stored=True, tokenizer_name="en_stem")
    finished = [
        {name: value if isinstance(value, list) else str(value) for name, value in doc.items()} for doc in finished
    ]
    started, cpu_started = time.perf_counter(), time.process_time()
    writer = tantivy.Index(schema.build(), path=str(folder)).writer(num_threads=1)
    for doc in finished:
        writer.add_document(tantivy.Document(**doc))
    writer.commit()
    writer.wait_merging_threads()
    return Measurement(time.perf_counter() - started, time.process_time() - cpu_started, 0, 0)


def vectors(site: Path, scale: float, rounds: int) -> None:
    """Random vectors are the hard case, as a query's neighbours are hardly nearer than the rest."""
    chance = np.random.default_rng(0)
    indexer = SQLiteIndexer(path=str(path := site / "vectors.db"))
    count = round(500_000 * scale)
    for start in range(0, count, 1000):
        block = chance.standard_normal((min(1000, count - start), DIMENSIONS), np.float32)
        docs = [{"id": str(at), "shelf": at % SHELVES, "v": vector} for at, vector in enumerate(block, start)]
        indexer.send_to_index([Upsert(None, doc["id"], doc, Document.wrap(doc)) for doc in docs])
    indexer.stop()
    queries = chance.standard_normal((QUERIES, DIMENSIONS), np.float32)
    print(f"{count:,} vectors of {DIMENSIONS} values")
    for title, shelves in {"all": [], "half": list(range(SHELVES // 2)), "a hundredth": [7]}.items():
        exact, _ = scan_rows(path, queries, shelves)
        scan = statistics.median(scan_rows(path, queries[:1], [])[1] for _ in range(rounds))
        found, first, warm, megabytes = in_new_process(ask, path, queries, shelves)
        recall = statistics.fmean(len(ours & best) / len(best) for ours, best in zip(found, exact, strict=True))
        print(
            f"  Of {title}: a scan of the rows takes {scan:.2f} s, the first query {first:.2f} s and later ones"
            f" {warm:.3f} s ({warm / scan:.2f} of the scan), in {megabytes:.0f} MB, with {recall:.1%} of the exact ten."
        )


def scan_rows(path: Path, queries: np.ndarray, shelves: list[int]) -> tuple[list[set[str]], float]:
    """Each query's exact best ten, and the seconds that it took to read and score every row."""
    with EmbeddedIndex(path) as index:
        (field,) = index.vector_fields()
        started = time.perf_counter()
        parts = []
        for batch in index.vectors(field):
            block = np.frombuffer(batch.data, "<f4").reshape(len(batch.keys), -1)
            parts.append(queries @ block.T / np.sqrt(np.einsum("nd,nd->n", block, block)))
        seconds = time.perf_counter() - started
    scores = np.concatenate(parts, axis=1)
    if shelves:
        scores[:, ~np.isin(np.arange(field.count) % SHELVES, shelves)] = -np.inf
    return [set(map(str, np.argsort(-row)[:10])) for row in scores], seconds


def ask(path: Path, queries: np.ndarray, shelves: list[int]) -> tuple[list[set[str]], float, float, float]:
    """Each query's hits, the seconds of the first query and of a later one, and the process's memory."""
    filters = {"shelf": list(map(str, shelves))} if shelves else {}
    found, seconds, megabytes = [], [], 0.0
    with EmbeddedIndex(path) as index:
        for query in queries:
            started = time.perf_counter()
            hits = index.rank(SearchQuery(vector=query.tolist(), vector_field="v", filters=filters))
            seconds.append(time.perf_counter() - started)
            found.append({hit.id for hit in hits})
            megabytes = max(megabytes, psutil.Process().memory_info().rss / 1e6)
    return found, seconds[0], statistics.median(seconds[1:]), megabytes


def main() -> None:
    benchmarks = {"write": write, "vectors": vectors}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="write, vectors, or both by default")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.names) - set(benchmarks):
        parser.error(f"no benchmark is called {unknown.pop()}")
    for name in options.names or benchmarks:
        with tempfile.TemporaryDirectory() as folder:
            benchmarks[name](Path(folder), options.scale, options.rounds)


if __name__ == "__main__":
    main()
