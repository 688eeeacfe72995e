"""Bare loops that do only the last step of a job. Each prints the seconds that this step took."""

import json
import os
import sys
import time
from collections.abc import Iterator


def send_with_parallel_bulk(documents: str, url: str, index: str) -> float:
    from opensearchpy import OpenSearch, helpers

    with open(documents, encoding="utf-8") as lines:  # noqa: PTH123
        actions = [{"_index": index, "_id": (doc := json.loads(line))["id"], "_source": doc} for line in lines]
    started = time.perf_counter()
    results = helpers.parallel_bulk(client := OpenSearch(url, timeout=120), actions, thread_count=2, chunk_size=500)
    assert sum(ok for ok, _ in results) == len(actions)
    client.indices.refresh(index=index)  # As a run ends with one.
    return time.perf_counter() - started


def walk_with_stat(folder: str) -> float:
    def walk(path: str) -> Iterator[os.stat_result]:
        with os.scandir(path) as entries:
            for entry in entries:
                yield from walk(entry.path) if entry.is_dir() else [entry.stat()]

    started = time.perf_counter()
    assert sum(1 for _ in walk(folder))
    return time.perf_counter() - started


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
