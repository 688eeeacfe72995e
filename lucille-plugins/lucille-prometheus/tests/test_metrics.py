import base64
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

import lucille
from lucille import ConfigError, Connector, Document, Stage
from lucille_testing.http_fakes import FakeServer, Response


class Sort(Stage):
    def process_document(self, doc):
        if doc.id == "bad":
            raise ValueError("no")
        doc.drop(doc.id == "dull")
        self.context.count('odd "names"\n')


class Ids(Connector):
    ids: list[str]

    def execute(self, publisher):
        for doc_id in self.ids:
            publisher.publish(Document(doc_id))


def run(connector, **prometheus):
    pipelines = [{"name": "main", "stages": [Sort(name="sort")]}]
    blocks = {"indexer": {"type": "Nop"}, "prometheus": prometheus}
    return lucille.run({"connectors": [connector], "pipelines": pipelines, **blocks})


def ids(*given):
    return Ids(name="books", pipeline="main", ids=list(given))


def samples(text):
    families = text_string_to_metric_families(text.decode())
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def gateway():
    with FakeServer(lambda request: Response(202)) as server:
        yield server


def test_a_run_pushes_its_figures_and_the_time_of_its_success(gateway):
    before = time.time()
    run(ids("a", "b", "dull"), pushGateway=gateway.url, job="nightly", userName="ops", password="sesame")
    [request] = gateway.requests
    assert (request.method, request.path) == ("POST", "/metrics/job/nightly")
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"ops:sesame").decode()
    pushed = samples(request.body)
    assert pushed["lucille_last_run_documents_published", "books"] == 3
    assert pushed["lucille_last_run_documents", "books", "succeeded"] == 2
    assert pushed["lucille_last_run_documents", "books", "dropped"] == 1
    assert pushed["lucille_last_run_component_events", "books", 'odd "names"\n'] == 3
    assert pushed[("lucille_last_run_success",)] == 1
    assert before <= pushed[("lucille_last_success_timestamp_seconds",)] <= time.time()


def test_a_failed_run_leaves_the_time_of_the_last_success(gateway):
    run(ids("a", "bad"), pushGateway=gateway.url)
    [request] = gateway.requests
    pushed = samples(request.body)
    assert request.method == "POST", "PUT would erase the metrics that are not sent"
    assert "Authorization" not in request.headers
    assert ("lucille_last_success_timestamp_seconds",) not in pushed
    assert pushed[("lucille_last_run_success",)] == 0
    assert pushed["lucille_last_run_stage_errors", "books", "sort"] == 1


def test_trouble_with_metrics_is_a_warning(gateway, caplog):
    gateway.answer = lambda request: Response(500)
    taken = int(gateway.url.rpartition(":")[2])
    assert run(ids("a"), pushGateway=gateway.url, port=taken).status == "success"
    assert "Cannot push metrics" in caplog.text
    assert "Cannot serve metrics" in caplog.text


def test_a_run_serves_its_counts_while_it_lasts():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    scraped = {}

    class Watching(Ids):
        def execute(self, publisher):
            super().execute(publisher)
            while scraped.get(("lucille_documents_total", "books", "succeeded")) != 2 and time.time() < deadline:
                publisher.sleep(0.05)
                with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
                    scraped.update(samples(answer.read()))

    deadline = time.time() + 120
    run(Watching(name="books", pipeline="main", ids=["a", "b"]), port=port).raise_for_status()
    assert scraped["lucille_documents_total", "books", "succeeded"] == 2
    assert scraped["lucille_stage_documents_total", "books", "sort"] == 2
    socket.create_server(("127.0.0.1", port)).close()  # It has let go of the port.


def test_a_process_that_stays_up_keeps_one_endpoint_and_the_time_of_its_last_success(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "in.jsonl").write_text('{"id": "a"}')
    (tmp_path / "lucille.conf").write_text(f"""
        connectors: [{{name: books, class: JSONConnector, jsonPath: in.jsonl, pipeline: main, sync {{}}}}]
        pipelines: [{{name: main, stages: []}}]
        worker.processes: 0, prometheus.port: {port}
    """)

    def scrape_until(success):
        deadline = time.monotonic() + 120
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as answer:
                scraped = samples(answer.read())
                if scraped.get(("lucille_last_run_success",)) == success:
                    return scraped
            time.sleep(0.05)
        pytest.fail("no such run was reported")

    command = [sys.executable, "-m", "lucille", "run", "--every", "1s"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            good = scrape_until(success=1)
            (tmp_path / "in.jsonl").unlink()
            bad = scrape_until(success=0)
        finally:
            process.terminate()
        assert "Cannot serve" not in process.communicate()[1]
    last_success = ("lucille_last_success_timestamp_seconds",)
    assert good["lucille_last_run_documents", "books", "failed"] == 0
    assert good[last_success] <= bad[last_success] < bad[("lucille_last_run_timestamp_seconds",)]


@pytest.mark.parametrize(
    ("block", "message"),
    [({"prot": 1}, 'Did you mean "port"'), ({"pushGateway": "file:///x"}, '"prometheus.pushGateway" must be a URL')],
)
def test_the_block_is_validated(block, message):
    with pytest.raises(ConfigError, match=message):
        run(ids("a"), **block)
