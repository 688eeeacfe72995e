"""Lucille beside its peers, on generated data. `nox -s benchmark` runs this, and docs/performance.md has the method."""

import argparse
import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import data
from measuring import JAVA_CLASSPATH, Measurement, alternate, java_lucille, lucille, measure

HERE = Path(__file__).parent
NOP = "indexer { class: com.kmwllc.lucille.indexer.NopIndexer, batchSize: 500 }"
# A chunk's offset is its true place in the text here, and not in Java.
DIFFERENT_BY_DESIGN = ("run_id", "offset")


class Bench:
    def __init__(self, folder: Path, scale: float, rounds: int) -> None:
        self.folder, self.scale, self.rounds = folder, scale, rounds

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))

    @contextlib.contextmanager
    def site(self, write, count: int) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            write(Path(folder), count)
            shutil.copy(HERE / "configs/components.py", folder)
            yield Path(folder)

    def against_java(self, title: str, workload: str, write, count: int, rounds: int) -> None:
        with self.site(write, count) as site:
            runs = {"Lucille": lucille} | ({"Java Lucille": java_lucille} if JAVA_CLASSPATH else {})
            if len({digest(finished_documents(site, workload, run)) for run in runs.values()}) > 1:
                sys.exit(f"{title}: the outputs differ")
            config = configure(site, workload, NOP)
            results = alternate(rounds, {name: partial(run, config) for name, run in runs.items()})
        show(title, results)
        if (ours := results["Lucille"]).seconds > 2:
            share = ours.own_cpu_seconds / ours.cpu_seconds
            print(f"  The runner has {share:.0%} of the CPU time, so it can feed {(1 - share) / share:.0f} lanes.")

    def growth(self, title: str, workload: str, write, count: int, more: str) -> None:
        peaks = []
        for size in (count, 10 * count):
            with self.site(write, size) as site:
                peaks.append(lucille(configure(site, workload, more.replace("SIZE", str(size)))).megabytes)
        print(
            f"{title}: {peaks[0]:.0f} MB at {count:,}, {peaks[1]:.0f} MB at ten times that ({peaks[1] / peaks[0]:.2f})"
        )

    def catalog(self) -> None:
        self.against_java("catalog", "catalog", data.write_catalog, self.sized(1_000_000), self.rounds)

    def mixed(self) -> None:
        self.against_java("mixed", "mixed", data.write_catalog, self.sized(1_000_000), self.rounds)

    def articles(self) -> None:
        self.against_java("articles", "articles", data.write_articles, self.sized(50_000), self.rounds)

    def startup(self) -> None:
        self.against_java("one document", "catalog", data.write_catalog, 1, 3 * self.rounds)

    def default(self) -> None:
        def run(more: str) -> Measurement:
            return lucille(configure(site, "catalog", f"{NOP}\n{more}"))

        for count, rounds in ((self.sized(1_000_000), self.rounds), (1, 3 * self.rounds)):
            settings = {"no worker.threads": "null", "two lanes": 2, "one lane": 1}
            with self.site(data.write_catalog, count) as site:
                runs = {name: partial(run, f"worker.threads: {threads}") for name, threads in settings.items()}
                results = alternate(rounds, runs)
            show(f"catalog of {count:,}", results, ratios=False)
            default, two, one = (each.seconds for each in results.values())
            print(
                f"  The default takes {default / two:.2f} times as long as two lanes, and {default / one:.2f} as one."
            )

    def scaling(self) -> None:
        """Each lane gets as much work as the single one, so perfect scaling takes the same time."""

        def run(lanes: int, more: str) -> Measurement:
            data.write_catalog(site, count := lanes * each_lane)
            waiting = "stages: [{ class: components.Wait, seconds: 0.01 }]"
            more = more.replace("SIZE", str(count))
            return lucille(configure(site, "catalog", f"{waiting}\n{more}\nworker.threads: {lanes}"))

        each_lane = self.sized(1000)
        numbers = "connectors: [{ class: SequenceConnector, pipeline: main, numDocs: SIZE }]"
        cases = {
            "numbers into Nop": f"{numbers}\n{NOP}",
            "numbers into a file, in order": f"{numbers}\nindexer.type: JSONL\njsonl.path: out.jsonl",
            "catalog into Nop": NOP,
        }
        for case, more in cases.items():
            with self.site(data.write_catalog, 1) as site:
                results = alternate(self.rounds, {f"threads: {lanes}": partial(run, lanes, more) for lanes in (1, 32)})
            show(f"{each_lane:,} waits of 10 ms for each lane: {case}", results, ratios=False)
            one, many = (each.seconds for each in results.values())
            print(f"  32 lanes do {32 * one / many:.1f} times as much in a second as one.")

    def floor(self) -> None:
        bare = [sys.executable, HERE / "floor.py", "catalog.csv"]
        with self.site(data.write_catalog, self.sized(1_000_000)) as site:
            subprocess.run([*bare, "bare.jsonl"], cwd=site, check=True)
            left_out = ("run_id", "source", "filename", "csvLineNumber")
            if digest(site / "bare.jsonl") != digest(finished_documents(site, "catalog", lucille), left_out):
                sys.exit("floor: the outputs differ")
            runs = {"Lucille": partial(lucille, configure(site, "catalog", NOP))}
            show("catalog", alternate(self.rounds, runs | {"a bare loop": partial(measure, bare, site)}))

    def runner(self) -> None:
        """Splits that cost the lanes next to nothing, and differ only in their number and their length."""

        def run(pages: int, records: int) -> Measurement:
            source = f"connectors: [{{ class: components.Pages, pipeline: main, pages: {pages}, records: {records} }}]"
            return lucille(configure(site, "catalog", f"{source}\nstages: []\n{NOP}"))

        pages = self.sized(5000)
        sizes = {"few": (pages // 10, 10), "short": (pages, 10), "long": (pages, 1000)}
        with self.site(data.write_catalog, 1) as site:
            results = alternate(self.rounds, {name: partial(run, *size) for name, size in sizes.items()})
        few, short, long = (each.own_cpu_seconds * 1e6 for each in results.values())
        for_split, for_record = (short - few) / (pages - pages // 10), (long - short) / (pages * 990)
        print(f"The runner's CPU time: {for_split:.0f} µs for each split, and {for_record:.2f} µs for each record")

    def edit(self) -> None:
        def run(more: str) -> Measurement:
            os.sync()
            return lucille(configure(site, "catalog", f"{NOP}\n{more}"))

        def first_run() -> Measurement:
            shutil.rmtree(site / ".lucille", ignore_errors=True)
            return run(synced)

        def with_row(*, at_end: bool) -> Measurement:
            header, *rows = (path := site / "catalog.csv").read_bytes().splitlines(keepends=True)
            row = b"new%d" % len(rows) + rows[0][rows[0].index(b",") :]
            path.write_bytes(b"".join([header, *rows, row] if at_end else [header, row, *rows]))
            return run(synced)

        synced = """connectors: [{ class: FileConnector, pipeline: main, paths: [catalog.csv]
                                   fileHandlers.csv.idField: sku, sync.ignoreFields: [csvLineNumber] }]"""
        runs = {
            "without sync": partial(run, ""),
            "first run": first_run,
            "a row at the end": partial(with_row, at_end=True),
            "a row at the top": partial(with_row, at_end=False),
        }
        with self.site(data.write_catalog, count := self.sized(300_000)) as site:
            results = alternate(self.rounds, runs)
        show(f"sync of a table of {count:,} rows", results, ratios=False)
        whole, first, end, top = results.values()
        print(f"  In the first run, the runner has {first.own_cpu_seconds / first.cpu_seconds:.0%} of the CPU time.")
        print(f"  A row at the end takes {end.seconds / whole.seconds:.2f} of a run without sync,", end=" ")
        print(f"and one at the top {top.seconds / whole.seconds:.2f}.")

    def memory(self) -> None:
        self.growth("catalog", "catalog", data.write_catalog, self.sized(1_000_000), NOP)
        self.growth("articles", "articles", data.write_articles, self.sized(50_000), NOP)
        synced = "indexer.type: SQLite\nsync {}"
        self.growth("files, synced", "files", data.write_files, self.sized(100_000), synced)
        slow = "indexer.class: components.SlowIndexer"
        self.growth("catalog, slow indexer", "catalog", data.write_catalog, self.sized(300_000), slow)
        children = f"{NOP}\nstages: [{{ class: components.Multiply, children: SIZE }}]"
        self.growth(
            "children of one row", "catalog", lambda site, _: data.write_catalog(site, 1), self.sized(100_000), children
        )

    def opensearch(self) -> None:
        from lucille_testing.servers.opensearch import OpenSearch

        def into_new_index(run) -> Measurement:
            server.request("PUT", "/catalog", {"settings": {"number_of_replicas": 0}})
            measurement = run()
            server.request("POST", "/catalog/_refresh")
            assert server.request("GET", "/catalog/_count")["count"] == count
            server.request("DELETE", "/catalog")
            return measurement

        with OpenSearch() as server, self.site(data.write_catalog, count := self.sized(300_000)) as site:
            documents = finished_documents(site, "catalog", lucille)
            target = (
                f'indexer {{ type: OpenSearch, batchSize: 500 }}\nopensearch {{ url: "{server.url}", index: catalog }}'
            )
            config = configure(site, "catalog", target)
            runs = {"Lucille": partial(lucille, config)}
            runs |= {"Java Lucille": partial(java_lucille, config)} if JAVA_CLASSPATH else {}
            runs |= {"parallel_bulk": partial(peer, site, "send_with_parallel_bulk", documents, server.url, "catalog")}
            into_new_index(runs["Lucille"])  # The server warms up.
            show(
                "catalog into OpenSearch",
                alternate(self.rounds, {name: partial(into_new_index, run) for name, run in runs.items()}),
            )

    def sync(self) -> None:
        def run(more: str, *, afresh: bool) -> Measurement:
            if afresh:
                shutil.rmtree(site / ".lucille", ignore_errors=True)
                (site / "lucille.db").unlink(missing_ok=True)
            os.sync()  # Or this run would pay for the last one's writes.
            measurement = lucille(configure(site, "files", f"indexer.type: SQLite\n{more}"))
            assert count_rows(site / "lucille.db") == 3 * count
            return measurement

        synced = {
            "first run": partial(run, "sync {}", afresh=True),
            "nothing changed": partial(run, "sync {}", afresh=False),
        }
        with self.site(data.write_files, count := self.sized(100_000)) as site:
            plain = {"without sync": partial(run, "", afresh=True)}
            results = alternate(
                self.rounds, plain | synced | {"scandir and stat": partial(peer, site, "walk_with_stat", "files")}
            )
        show(f"sync of {count:,} files", results, ratios=False)
        without, first, unchanged, walk = (each.seconds for each in results.values())
        print(f"  The ledger adds {first / without - 1:.0%} to a first run.")
        print(f"  An unchanged run takes {unchanged / first:.1%} of that, and {unchanged / walk:.1f} times the walk.")


def configure(site: Path, workload: str, more: str) -> Path:
    (path := site / "run.conf").write_text(
        (HERE / f"configs/{workload}.conf").read_text()
        + f"worker.threads: 2\n{more}\npipelines: [{{ name: main, stages: ${{stages}} }}]\n"
    )
    return path


def finished_documents(site: Path, workload: str, run) -> Path:
    """Both products have the stage Print, which writes each document as a line of JSON."""
    printing = 'class: ${stage}Print, shouldLog: false, outputFile: "finished.jsonl", appendThreadName: false'
    (path := site / "finished.jsonl").unlink(missing_ok=True)
    run(configure(site, workload, f"{NOP}\nworker.threads: 1\nstages += {{ {printing} }}"))
    return path


def digest(documents: Path, left_out=DIFFERENT_BY_DESIGN) -> int:
    """It does not depend on the order of documents or fields."""
    total = 0
    with documents.open(encoding="utf-8") as lines:
        for doc in map(json.loads, lines):
            kept = sorted((name, value) for name, value in doc.items() if name not in left_out)
            total += int.from_bytes(hashlib.sha256(repr(kept).encode()).digest())
    assert total
    return total


def peer(site: Path, *arguments) -> Measurement:
    seconds = subprocess.run(
        [sys.executable, HERE / "peers.py", *arguments], cwd=site, check=True, stdout=subprocess.PIPE
    )
    return Measurement(float(seconds.stdout), 0, 0, 0)


def count_rows(index: Path) -> int:
    with contextlib.closing(sqlite3.connect(index)) as database:
        return database.execute("SELECT count(*) FROM documents").fetchone()[0]


def show(title: str, results: dict[str, Measurement], *, ratios: bool = True) -> None:
    print(title)
    for position, (name, each) in enumerate(results.items()):
        usage = f"{each.cpu_seconds:7.2f} s of CPU {each.megabytes:5.0f} MB" if each.cpu_seconds else ""
        ratio = (
            f"Lucille is {each.seconds / results['Lucille'].seconds:.2f} times as fast" if position and ratios else ""
        )
        print(f"  {name:18}{each.seconds:7.2f} s {usage:26} {ratio}".rstrip())


def main() -> None:
    names = ["catalog", "mixed", "articles", "startup", "default", "scaling", "floor", "runner"]
    names += ["opensearch", "memory", "sync", "edit"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of: {', '.join(names)}")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the sizes")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.names) - set(names):
        parser.error(f"no benchmark is called {unknown.pop()}")
    if not JAVA_CLASSPATH:
        print("Java Lucille is left out, as LUCILLE_JAVA_CLASSPATH does not name its jars.")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), options.scale, options.rounds)
        for name in options.names or names:
            getattr(bench, name)()


if __name__ == "__main__":
    main()
