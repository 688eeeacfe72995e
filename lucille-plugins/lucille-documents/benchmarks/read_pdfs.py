"""Indexes a folder of PDFs with ReadDocument and with TextExtractor, each from a cold start, and compares them.

It needs lucille-tika, lucille-testing, psutil, reportlab, Java and Maven.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import pypdfium2
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet

from lucille_testing.servers import cache_folder, maven_artifact
from lucille_tika.jar import NAME, VERSION

sys.path.insert(0, str(Path(__file__).parents[3] / "lucille-core/benchmarks"))
import measuring

FILES = 40
PAGES_A_FILE = 25


def write_report(path: Path, chance: random.Random) -> None:
    """A report with a heading, several paragraphs and sometimes a table on each page."""
    styles = getSampleStyleSheet()
    vocabulary = ["".join(chance.choices("etaoinshrdlucm", k=chance.randint(2, 9))) for _ in range(2000)]

    def words(count: int) -> str:
        return " ".join(chance.choices(vocabulary, k=count)).capitalize()

    story: list[platypus.Flowable] = []
    for page in range(PAGES_A_FILE):
        story.append(platypus.Paragraph(words(4), styles["Heading2"]))
        story += [platypus.Paragraph(f"{words(80)}.", styles["BodyText"]) for _ in range(6)]
        if page % 4 == 0:
            rows = [[words(2) for _ in range(4)] for _ in range(6)]
            story.append(platypus.Table(rows, style=[("GRID", (0, 0), (-1, -1), 0.5, "black")], spaceBefore=12))
        story.append(platypus.PageBreak())
    platypus.SimpleDocTemplate(str(path)).build(story)


def run(work: Path, folder: Path, stages: list[dict[str, str]]) -> measuring.Measurement:
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()
    connector = {"class": "FileConnector", "pipeline": "p", "paths": [str(folder)], "sync": {}}
    config = {
        "connectors": [{**connector, "name": "pdfs", "fileOptions": {"getFileContent": False}}],
        "pipelines": [{"name": "p", "threads": "auto", "stages": stages}],
        "indexer": {"type": "SQLite"},
    }
    (work / "lucille.conf").write_text(json.dumps(config))
    return measuring.lucille(work / "lucille.conf")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="1 generates 1,000 pages")
    parser.add_argument("--folder", type=Path, help="a folder of your own PDFs, in place of generated ones")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    jar = cache_folder() / "tika" / NAME
    if not jar.exists():
        jar = maven_artifact(jar.parent, f"org.apache.tika:tika-server-standard:{VERSION}")
    paths = {
        "ReadDocument and ChunkMarkdown": [{"class": "ReadDocument"}, {"class": "ChunkMarkdown"}],
        "TextExtractor": [{"class": "TextExtractor", "filePathField": "file_path", "serverJar": str(jar)}],
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder.resolve() if options.folder else Path(scratch, "pdfs")
        if not options.folder:
            folder.mkdir()
            for number in range(max(round(FILES * options.scale), 1)):
                write_report(folder / f"{number}.pdf", random.Random(number))
        pages = sum(len(pypdfium2.PdfDocument(path)) for path in folder.rglob("*.pdf"))
        runs = {name: partial(run, Path(scratch, "work"), folder, stages) for name, stages in paths.items()}
        results = measuring.alternate(options.rounds, runs)
    print(f"{pages:,} pages, the median of {options.rounds} rounds")
    for name, result in results.items():
        print(f"{name:32}{result.seconds:6.1f} s{pages / result.seconds:6.0f} pages/s{result.megabytes:6.0f} MB")
    ours, tika = results.values()
    print(f"ReadDocument has {tika.seconds / ours.seconds:.1f} times the rate.")


if __name__ == "__main__":
    main()
