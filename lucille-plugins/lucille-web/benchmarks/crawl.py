"""Crawls a site on loopback with WebCrawler and with a minimal Scrapy spider, at equal concurrency.

    python benchmarks/crawl.py /usr/share/doc/python3.11/html /usr/share/doc/postgresql-doc-15/html
    python benchmarks/crawl.py --scale 10 --alone

Each folder of HTML is a site. Without one, a site of 2,000 pages times `--scale` is made up. It needs Scrapy.
"""

import argparse
import json
import math
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LUCILLE = Path(sys.executable).with_name("lucille")
SPIDER = Path(__file__).with_name("spider.py")


class Files(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        super().setup()

    def send_head(self):
        time.sleep(self.server.latency)
        return super().send_head()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """A crawler hangs up on a file that it does not want."""


@contextmanager
def serving(folder, latency):
    with Server(("127.0.0.1", 0), partial(Files, directory=folder)) as server:
        server.latency = latency
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def make_site(folder, pages):
    folder.mkdir()
    names = ["index.html", *(f"{number}.html" for number in range(1, pages))]
    for number, name in enumerate(names):
        linked = [*names[1:10], *names[10 * number : 10 * number + 10]]
        links = "".join(f'<li><a href="{each}">{each}</a>' for each in linked)
        (folder / name).write_text(f"<h1>Page {number}</h1><ul>{links}</ul>{'<p>Some <b>words</b> to read.</p>' * 200}")
        os.utime(folder / name, (1e9, 1e9))
    return folder


def measure(command, folder):
    """The seconds, the CPU seconds and the peak memory, in MB, of the command's largest process."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(f"{command} failed:\n{output.read()[-3000:]}")
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def run_round(url, concurrency, with_scrapy):
    """Yields the name, the pages and the measurement of each contestant."""
    connector = {"name": "site", "class": "WebCrawler", "pipeline": "main", "urls": [url], "sync": {}}
    config = {
        "connectors": [connector | {"concurrency": concurrency, "maxPages": 10**9}],
        "pipelines": [{"name": "main", "stages": [{"class": "DeleteFields", "fields": ["file_content"]}]}],
        "indexer": {"type": "SQLite"},
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if with_scrapy:
            measured = measure([sys.executable, SPIDER, url, str(concurrency), "pages.jsonl"], folder)
            yield "Scrapy", len((folder / "pages.jsonl").read_text().splitlines()), *measured
        (folder / "lucille.conf").write_text(json.dumps(config))
        for contestant in ("WebCrawler", "WebCrawler, unchanged"):
            measured = measure([LUCILLE, "run", "lucille.conf", "--report", "report.json"], folder)
            [counts] = json.loads((folder / "report.json").read_text())["connectors"]
            yield contestant, counts["succeeded"] + counts["unchanged"], *measured


def compare(folder, options):
    results = {}
    with serving(folder, options.latency / 1000) as url:
        for _ in range(options.rounds):
            for name, *figures in run_round(url, options.concurrency, not options.alone):
                results.setdefault(name, []).append(figures)
    print(f"{folder}\n{'':22}{'pages':>8}{'seconds':>9}{'CPU s':>8}{'MB':>6}{'pages/s':>9}{'x Scrapy':>10}")
    rates = {}
    for name, rounds in results.items():
        pages, seconds, cpu, megabytes = map(statistics.median, zip(*rounds, strict=True))
        rates[name] = pages / seconds
        ratio = rates[name] / rates.get("Scrapy", math.nan)
        print(f"{name:22}{pages:8,.0f}{seconds:9.1f}{cpu:8.1f}{megabytes:6.0f}{rates[name]:9.0f}{ratio:10.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--concurrency", type=int, default=4)
    parser.add_argument("--latency", type=float, default=0, help="milliseconds that the server takes for each answer")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="leave Scrapy out, as when comparing memory at two scales")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for folder in options.folders or [make_site(Path(scratch, "site"), round(2000 * options.scale))]:
            compare(folder, options)


if __name__ == "__main__":
    main()
