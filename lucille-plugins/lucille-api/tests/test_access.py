import re
import socket
import ssl
import subprocess
import sys

import httpx
import pytest

from lucille import ConfigError, LucilleError
from lucille_api.settings import load_settings
from lucille_testing.certificates import PrivateCA

PROBES = {"/v1/livez", "/v1/readyz"}


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LUCILLE_API_PASSWORD", raising=False)

    def load(text, **options):
        (tmp_path / "api.yml").write_text(text)
        return load_settings(tmp_path / "api.yml", **options)

    return load


@pytest.mark.parametrize(
    "authorization", [None, "Basic YTp3cm9uZw==", "Basic Og==", "Basic !", "Bearer x", b"Basic \xe9"]
)
def test_without_the_password_only_the_probes_answer(api, authorization):
    paths = api.http.get("/openapi.json").json()["paths"]
    requests = [(method, re.sub("{.*}", "x", path)) for path, methods in paths.items() for method in methods]
    assert len(requests) == 15
    others = ["/openapi.json", "/swagger", "/static-offline-docs/swagger-ui.css", "/v1/livez/", "/nothing"]
    for method, path in [*requests, *(("get", path) for path in others)]:
        headers = {"Authorization": authorization} if authorization else {}
        response = api.http.request(method, path, auth=None, headers=headers)
        assert response.status_code == (200 if path in PROBES else 401), path
        if path not in PROBES:
            assert response.headers["WWW-Authenticate"].startswith("Basic ")
            assert response.json()["error"] == "Unauthorized"


def test_swagger_loads_only_files_of_its_own(api):
    links = re.findall(r'(?:src|href)="(.*?)"', api.http.get("/swagger").text)
    assert links
    assert all(link.startswith("/") for link in links)
    assert {api.http.get(link).status_code for link in links} == {200}


def test_by_default_it_makes_a_token_that_only_its_owner_can_read(serve, tmp_path):
    api = serve(with_password=False)
    file = tmp_path / ".lucille" / "api-token"
    token = file.read_text().strip()
    assert file.stat().st_mode & 0o777 == 0o600
    assert api.http.get("/v1/config").status_code == 401
    assert api.http.get("/v1/config", params={"key": token}).status_code == 401
    assert api.http.get("/v1/config", headers={"Authorization": f"Bearer {token}"}).status_code == 200
    assert api.http.get("/v1/config", auth=("anyone", token)).status_code == 200
    assert str(file) in api.log
    assert token not in api.log


def test_the_token_stays_until_others_could_read_it(settings, tmp_path):
    first = settings("")
    assert (first.host, settings("").password) == ("127.0.0.1", first.password)
    first.token_file.chmod(0o644)
    assert settings("").password != first.password
    assert first.token_file.stat().st_mode & 0o777 == 0o600
    first.token_file.write_text("\n")
    assert len(settings("").password) == 64


def test_a_token_that_cannot_be_kept_stops_the_start(settings, tmp_path):
    (tmp_path / ".lucille").touch()
    with pytest.raises(LucilleError, match=r"cannot keep a token .* set LUCILLE_API_PASSWORD"):
        settings("")


def test_a_url_is_masked_in_a_stored_config(api):
    config_id = api.upload('feed: "http://hunter2@host/feed?anything=hunter3"')
    assert api.http.get(f"/v1/config/{config_id}").json() == {"feed": "http://********@host/feed?anything=********"}


def test_with_authentication_off_a_web_page_cannot_use_it(serve, tmp_path):
    (tmp_path / "api.yml").write_text("auth: {enabled: false}")
    api = serve("api.yml", with_password=False)
    assert api.http.get("/v1/config").json() == {}
    assert api.http.get("/v1/config", headers={"Host": "localhost:1"}).status_code == 200
    assert api.http.get("/v1/config", headers={"Host": "localhost.example"}).status_code == 403
    for path in ("/v1/config", "/v1/run"):
        assert (
            api.http.post(path, content='{"configId": "a"}', headers={"Content-Type": "text/plain"}).status_code == 415
        )


def test_https(serve, tmp_path):
    ca = PrivateCA(tmp_path)
    listener = "{type: https, certFile: server.pem, keyFile: server.key}"
    (tmp_path / "api.yml").write_text(f"server: {{applicationConnectors: [{listener}]}}")
    api = serve("api.yml", verify=ssl.create_default_context(cafile=ca.ca_file))
    assert api.url.startswith("https:")
    assert api.http.get("/v1/run").status_code == httpx.codes.OK


def test_a_port_in_use_is_a_plain_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [sys.executable, "-m", "lucille", "serve", "--host", "127.0.0.1", "--port", port]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert result.stderr.startswith(f"Error: cannot listen on 127.0.0.1:{port}")


def test_reads_the_file_of_java_lucille(settings):
    loaded = settings("""
        server: {type: default, requestLog: {type: external}, applicationConnectors: [{type: http, port: 8090}]}
        auth: {enabled: true, type: basicAuth, password: 0123}
        preventConcurrentRuns: true
        presetConfig: {configDirectoryPath: presets}
        swagger: {resourcePackage: com.kmwllc.lucille.endpoints}
    """)
    assert (loaded.host, loaded.port, loaded.password.get_secret_value()) == ("0.0.0.0", 8090, "0123")
    assert (loaded.prevent_concurrent_runs, loaded.presets.name) == (True, "presets")


def test_with_authentication_off_the_default_is_loopback(settings):
    loaded = settings("auth: {enabled: false, password: unused}")
    assert (loaded.host, loaded.password) == ("127.0.0.1", None)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("auth: {enabled: false}", {"host": "0.0.0.0"}, "needs a password"),
        ("auth: {enabled: false}\nserver: {applicationConnectors: [{bindHost: '::'}]}", {}, "needs a password"),
        ("auth: {type: basicAuth}", {}, "has no password"),
        ("auth: {type: basicAuth, password: null}", {}, "has no password"),
        ("auth:\n  type: basicAuth\n  password:\n", {}, "has no password"),
        ("auth: {type: oauth, password: hunter2}", {}, "basicAuth"),
        ("auht: {password: hunter2}", {}, 'Did you mean "auth"'),
        ("auth: {password: hunter2", {}, "api.yml:1: this is not valid YAML"),
        ("[a]", {}, "must hold settings"),
        ("server: {applicationConnectors: [{type: https}]}", {}, "certFile"),
        ("server: {applicationConnectors: [{type: https, keyStorePath: a.jks}]}", {}, "PEM"),
    ],
)
def test_refuses_to_start(settings, text, options, message):
    with pytest.raises(ConfigError, match=message) as raised:
        settings(text, **options)
    assert "hunter2" not in str(raised.value)
