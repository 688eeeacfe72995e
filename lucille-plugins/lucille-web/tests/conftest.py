import pytest

from lucille_testing.http_fakes import FakeServer, Response


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def server():
    with FakeServer(lambda request: Response(200, b"hello")) as fake:
        yield fake
