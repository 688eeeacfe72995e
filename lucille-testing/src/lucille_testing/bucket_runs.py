"""A whole run that every bucket's storage must get through."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import lucille


def assert_a_lane_reads_objects(root: str, block: Mapping[str, Any], upload: Callable[[str, bytes], object]) -> None:
    """Fills an empty bucket, and reads it into the working directory. `block` is FileConnector's storage block."""
    rows = "id,text\n" + "".join(f"r{number},{'.' * 100}\n" for number in range(300))
    for name, content in {"a.txt": "a" * 2**17, "b.csv": rows, "c.txt": "c"}.items():
        upload(name, content.encode())
    files = {"class": "FileConnector", "pipeline": "p", "paths": [root], "fileHandlers": {"csv": {}}}
    config = {
        "connectors": [{**files, **block}],
        "pipelines": [{"name": "p", "stages": [{"class": "DecodeText"}]}],
        "worker": {"processes": 1},
        "indexer": {"type": "JSONL"},
        "jsonl": {"path": "out.jsonl"},
    }
    assert lucille.run(config).status == "success"
    texts = [json.loads(line)["text"] for line in Path("out.jsonl").read_text().splitlines()]
    assert texts == ["a" * 2**17, *["." * 100] * 300, "c"]
