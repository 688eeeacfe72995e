"""What the lanes of `lucille run` start with."""

import json
import subprocess
import sys

import pytest

STAGE = """
import os, sys

from lucille import Stage

IMPORTED_BY = os.getpid()
FOUND_LOADED = [name for name in sys.modules if name.startswith("lucille.builtin.stages.")]


class Tell(Stage):
    def process_document(self, doc):
        doc["imported_here"] = IMPORTED_BY == os.getpid()
        doc["found_loaded"] = FOUND_LOADED
"""
CONFIG = """
connectors: [{ class: SequenceConnector, pipeline: main, numDocs: 1 }]
pipelines: [{ name: main, stages: [
  { class: mine.Tell }
  { class: com.kmwllc.lucille.stage.Length, fieldMapping.id: count }
  { class: Print, shouldLog: false, outputFile: "seen.jsonl", appendThreadName: false }
] }]
indexer.type: Nop
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has spares")
def test_a_lane_starts_with_the_built_in_stages_that_are_named_and_none_of_the_users_code(tmp_path):
    (tmp_path / "mine.py").write_text(STAGE)
    (tmp_path / "run.conf").write_text(CONFIG)
    subprocess.run([sys.executable, "-m", "lucille", "run", "run.conf"], cwd=tmp_path, check=True)
    doc = json.loads((tmp_path / "seen.jsonl").read_text())
    assert doc["imported_here"]
    assert {name.rpartition(".")[2] for name in doc["found_loaded"]} == {"length", "print"}
