import json
import logging

import pytest

import lucille
from lucille.config.secrets import Scrubber
from lucille.url_masking import mask_urls

SECRET = "hunter2-s3cr3t"

LEAKY = """
    from pydantic import SecretStr
    from lucille import ConfigError, Indexer, IndexerError, Settings, Stage

    class Account(Settings):
        pin_code: SecretStr

    class Leaky(Stage):
        licence: SecretStr
        accounts: list[Account] | None = None
        when: str = "document"

        def leak(self, when, error=ValueError):
            if self.when == when:
                self.context.log.warning("Using %s", self.licence.get_secret_value())
                raise error(f"refused {self.licence.get_secret_value()}")

        def __post_init__(self):
            if self.when == "construction":
                raise ValueError(f"refused {self.licence.get_secret_value()}")

        def start(self):
            self.leak("start")

        def process_document(self, doc):
            self.leak("document")

    class Unreachable(Indexer):
        config_key = "mine"
        url: str

        def target(self):
            return self.url

        def send_to_index(self, operations):
            raise IndexerError(f"no answer from {self.url}", status=503)
"""


def everything_written(project):
    files = [path for path in project.folder.rglob("*") if path.is_file() and path.name != "lucille.conf"]
    return "".join(path.read_text("latin-1") for path in files)


@pytest.mark.parametrize(
    ("when", "exit_code", "more"),
    [
        ("document", 3, "worker.processes: 1"),
        ("document", 3, "worker.processes: 0, log.format: json"),
        ("start", 1, "worker.processes: 0"),
        ("construction", 2, ""),
    ],
)
def test_a_secret_that_a_stage_lets_slip_reaches_no_log_report_or_state(project, when, exit_code, more):
    project.write("mine.py", LEAKY)
    project.configure(f"{{class: mine.Leaky, licence: {SECRET}, when: {when}}}", more, documents=1)
    run = project.start("run", "-vv", "--report", "report.json")
    written = "".join(run.communicate()) + everything_written(project)
    assert run.returncode == exit_code
    assert "refused ********" in written
    assert SECRET not in written


def test_the_library_keeps_secrets_out_of_its_log_and_result(project, caplog):
    project.write("mine.py", LEAKY)
    indexer = "indexer {class: mine.Unreachable, maxRetries: 1, retryWaitDurationMs: 0}"
    stage = f"{{class: mine.Leaky, licence: {SECRET}, conditions: [{{fields: [id], values: [0]}}]}}"
    project.configure(stage, f'{indexer}, mine.url: "db://me:{SECRET}@host/x"', documents=2)
    with caplog.at_level(logging.DEBUG):
        result = lucille.run("lucille.conf")
    assert "db://********@host/x" in result.error
    assert "Trying the index again" in caplog.text
    assert "Using ********" in caplog.text
    assert SECRET not in f"{caplog.text} {result} {result.failures} {everything_written(project)}"


def test_render_masks_secrets_by_type_name_and_shape_even_in_an_invalid_config(project, monkeypatch):
    monkeypatch.setenv("FROM_THE_ENVIRONMENT", f"{SECRET}-0")
    project.write("mine.py", LEAKY)
    stages = f"""
        {{class: mine.Leaky, licence: ${{variable}}, accounts: [{{pinCode: 80417}}], misspelt: 1}}
        {{class: mine.Leaky, licence: {SECRET}-1, enabled: false}}
        {{class: NotInstalled, apiKey: {SECRET}-2, headers {{Authorization: "Bearer {SECRET}-3"}}}}
    """
    more = f"""
        variable: ${{FROM_THE_ENVIRONMENT}}
        url: "https://me:{SECRET}-4@host/path", jdbc: "jdbc:x://host;user=me;password={SECRET}-5;ssl=on"
    """
    project.configure(stages, more)
    rendered = project.lucille("render", "-D", f"javax.net.ssl.keyStorePassword={SECRET}-6")
    assert SECRET not in rendered.stdout + rendered.stderr
    assert "80417" not in rendered.stdout
    config = json.loads(rendered.stdout)
    assert config["url"] == "https://********@host/path"
    assert config["jdbc"] == "jdbc:x://host;user=********;password=********;ssl=********"
    assert config["jsonl"] == {"path": "out.jsonl"}
    as_hocon = project.lucille("render", "--format", "hocon").stdout
    assert 'url = "https://********@host/path"' in as_hocon
    assert SECRET not in as_hocon


@pytest.mark.parametrize(
    "line", ['password: "{0}', "password: {0}@x", "password: {0}:x", 'password: "\\q{0}"', "password: [{0}"]
)
def test_a_syntax_error_does_not_quote_a_secret(project, line):
    with pytest.raises(lucille.ConfigError, match=r"lucille\.conf:\d") as caught:
        lucille.load_config(project.write("lucille.conf", line.format(SECRET)))
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("http://host/feed?anything=SECRET&page=2", "http://host/feed?anything=*&page=*"),
        ("http://host/feed?SECRET", "http://host/feed?*"),
        ("http://host/feed?SECRET==", "http://host/feed?*"),
        ("http://host/?a[b]=SECRET;more&SECRET&empty=", "http://host/?a[b]=*&*&empty="),
        ("http://host/in?next=https://other/SECRET", "http://host/in?next=*"),
        ("http://host/#anything=SECRET", "http://host/#anything=*"),
        ("http://host/page;session=SECRET?a=SECRET", "http://host/page;session=*"),
        ("http://SECRET@host:1/feed", "http://*@host:1/feed"),
        ("http://SECRET:@[::1]:1/feed", "http://*@[::1]:1/feed"),
        ("db://me:SECRET/x@host/db?ssl=SECRET", "db://*@host/db?ssl=*"),
        ("db://me:12/SECRET@host/db", "db://*@host/db"),
        ("db://me:a@SECRET/x#y?z@host/db", "db://*@host/db"),
        ("db://me:SECRET?a=SECRET@host/db", "db://*@host/db"),
        ("db://me:SECRET@host/db?to=a@SECRET", "db://*@host/db?to=*"),
        ("http://solr:8983/select?to=a@SECRET", "http://solr:8983/select?to=*"),
        ("http://a:SECRET@one,http://b:SECRET@two", "http://*@one,http://*@two"),
        ("jdbc:sqlserver://host;a={x;SECRET};b=SECRET", "jdbc:sqlserver://host;a=*;*;b=*"),
        ("jdbc:oracle:thin:me/SECRET@//host:1521/db", "jdbc:oracle:thin:*@//host:1521/db"),
        ("jdbc:sqlite:data.db?cipher=SECRET", "jdbc:sqlite:data.db?cipher=*"),
        ("retries exceeded with url: /feed?k=SECRET (refused)", "retries exceeded with url: /feed?k=* (refused)"),
        ("cannot get 'http://host/?k=SECRET': 503", "cannot get 'http://host/?k=*': 503"),
        ('{"url":"http://host/?k=SECRET","status":503}', '{"url":"http://host/?k=*","status":503}'),
        ("http://host/?q=two words&k=SECRET failed", "http://host/?q=* words&k=* failed"),
    ],
)
def test_the_user_part_and_the_query_values_of_any_url_are_masked(text, shown):
    masked = mask_urls(text)
    assert masked.replace("********", "*") == shown
    assert mask_urls(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com/@someone/page#section",
        "http://127.0.0.1:8080/users/a@example.com",
        "s3://bucket/logo@2x.png",
        "file:///home/a@b/notes.txt",
        "jdbc:oracle:thin:@host:1521:db",
        "Did you mean http://host/? Or a/b?",
        "select * from t where a=? and b=?;c=1",
        "if (a&&b==1) return c?d:e",
    ],
)
def test_what_has_no_user_part_and_no_query_stays(text):
    assert mask_urls(text) == text


def test_the_urls_of_the_config_are_masked_where_they_are_cut_or_quoted_in_part():
    urls = [
        'db://me:two "SECRET" words@host/db',
        "db://me:p%40SECRET/x@host",
        "http://host/?k=SECRET-0123456789&a=true",
    ]
    scrub = Scrubber(urls=urls)
    assert scrub(f"cannot open {urls[0]}.") == "cannot open db://********@host/db."
    assert scrub("'p%40SECRET' is no port, for p@SECRET/x") == "'********' is no port, for ********"
    assert scrub("it is true that SECRET-0123456789 has expired") == "it is true that ******** has expired"


def test_what_fingerprints_and_state_keys_are_made_of_keeps_all_but_the_password():
    url = "https://me:hunter2@host/a-hunter3?lang=en&token=abcd&k=0123456789abcdefgh"
    expected = "https://me:********@host/a-********?lang=en&token=********&k=0123456789abcdefgh"
    assert Scrubber(["hunter3"], [url]).mask_secrets({"url": url}) == {"url": expected}


def test_a_url_of_a_document_is_masked_in_the_log_and_the_reason_and_stays_whole_in_the_index(project):
    source = f"""
        from lucille import Stage

        class Fetch(Stage):
            def process_document(self, doc):
                doc["url"] = "http://host/page?anything={SECRET}"
                if doc.id == "1":
                    raise OSError(f"no answer from {{doc['url']}}")
    """
    project.write("mine.py", source)
    project.configure("{class: mine.Fetch}", documents=2)
    run = project.lucille("run", "--report", "report.json")
    [failure] = project.failures()
    assert failure["reason"] == "OSError: no answer from http://host/page?anything=******** (mine.py:7)"
    assert SECRET not in run.stdout + run.stderr + (project.folder / "report.json").read_text()
    assert project.indexed()[0]["url"] == f"http://host/page?anything={SECRET}"
