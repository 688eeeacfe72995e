"""Sends documents through a local service that takes 200 ms, with Lucille and with a bare asyncio client.

Run it as `python benchmarks/slow_service.py`. Each time is that of a whole command, with its start.
"""

import argparse
import functools
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from measuring import alternate, lucille, measure

DOCUMENTS = 2000
PARTS = Path(__file__).with_name("configs")
CONFIG = """
connectors: [{{ class: SequenceConnector, pipeline: main, numDocs: {documents} }}]
pipelines: [{{ name: main, stages: [{{ class: service_stages.{stage}, port: {port}, concurrency: {concurrency} }}] }}]
indexer.type: JSONL
jsonl.path: out.jsonl
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help=f"the share of {DOCUMENTS:,} documents to send")
    parser.add_argument("--concurrency", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    documents = int(DOCUMENTS * options.scale)
    service = [sys.executable, str(PARTS / "service.py")]
    with tempfile.TemporaryDirectory() as name, subprocess.Popen(service, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout is not None
            folder, port = Path(name), int(server.stdout.readline())
            for file in ("service.py", "service_stages.py"):
                shutil.copy(PARTS / file, folder)
            bare = [*service, str(port), str(documents), str(options.concurrency)]
            runs = {"bare asyncio client": functools.partial(measure, bare, folder)}
            for label, stage in {"Lucille, async def": "AskAsync", "Lucille, threads": "Ask"}.items():
                config = folder / f"{stage}.conf"
                config.write_text(
                    CONFIG.format(documents=documents, stage=stage, port=port, concurrency=options.concurrency)
                )
                runs[label] = functools.partial(lucille, config)
            results = alternate(options.rounds, runs)
            assert (folder / "out.jsonl").read_text().count('"answer"') == documents
        finally:
            server.kill()
    print(f"{documents:,} documents, {options.concurrency} calls in flight in one lane")
    for label, result in results.items():
        share = results["bare asyncio client"].seconds / result.seconds
        print(
            f"{label:22}{documents / result.seconds:6.0f} a second{share:6.0%}"
            f"{result.cpu_seconds:6.1f} s of CPU{result.megabytes:5.0f} MB"
        )


if __name__ == "__main__":
    main()
