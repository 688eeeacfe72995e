"""The catalog workload as a bare loop on two processes: no accounting, order, checks, dead letters or indexer.

`python floor.py catalog.csv [finished.jsonl]` also writes the documents, to show that they are the pipeline's.
"""

import csv
import json
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from multiprocessing import Process
from pathlib import Path

find_model = re.compile(r"[A-Z]{2}-\d{4}").search


@cache
def instant(day: str) -> str:
    return datetime(int(day[6:]), int(day[3:5]), int(day[:2]), tzinfo=UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def lines_between(path: Path, start: int, end: int) -> Iterator[str]:
    """The lines that start after `start`, and up to `end`."""
    with path.open("rb") as file:
        file.seek(start)
        file.readline()
        while (left := end + 1 - file.tell()) > 0 and (lines := file.readlines(min(left, 2**16))):
            if file.tell() - len(lines[-1]) > end:
                lines.pop()
            yield from map(bytes.decode, lines)


def documents(path: Path, start: int, end: int) -> Iterator[dict]:
    for sku, name, brand, tags, description, released, price, status, _ in csv.reader(lines_between(path, start, end)):
        title, brand = name.strip(), brand.strip()
        doc = {
            "id": sku,
            "sku": sku,
            "title": title,
            "title_exact": title,
            "brand": brand,
            "brand_key": brand.lower(),
            "tags": [tag.strip() for tag in tags.split(";")],
            "description": description,
            "model": find_model(description)[0],
            "released": instant(released),
            "price": price,
            "label": f"{brand} {title}",
        }
        if status == "active":
            doc["available"] = "yes"
        yield doc


def drain(path: Path, start: int, end: int) -> None:
    for _ in documents(path, start, end):
        pass


if __name__ == "__main__":
    table = Path(sys.argv[1])
    size = table.stat().st_size
    halves = [(table, 0, size // 2), (table, size // 2, size)]
    if sys.argv[2:]:
        with Path(sys.argv[2]).open("w", encoding="utf-8") as output:
            output.writelines(f"{json.dumps(doc)}\n" for half in halves for doc in documents(*half))
    else:
        (other := Process(target=drain, args=halves[1])).start()
        drain(*halves[0])
        other.join()
        sys.exit(other.exitcode)
