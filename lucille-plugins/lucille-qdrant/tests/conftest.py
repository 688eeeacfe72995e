from urllib.parse import unquote

import pytest
from qdrant_client import QdrantClient, models

from lucille_testing.http_fakes import FakeServer, Response


class FakeQdrant(FakeServer):
    """The part of the REST API that the indexer uses, in front of the client's local mode. `fault` answers first."""

    def __init__(self, **options):
        super().__init__(lambda request: self.fault(request) or self._serve(request), **options)
        self.fault = lambda request: None
        self.store = QdrantClient(":memory:")

    def _serve(self, request):
        name, _, rest = request.path.removeprefix("/collections/").partition("/")
        name = unquote(name)
        if (request.method, rest) not in (("GET", "exists"), ("PUT", "")) and not self.store.collection_exists(name):
            return Response(404, {"status": {"error": f"Not found: Collection `{name}` doesn't exist!"}})
        return Response(body={"status": "ok", "time": 0, "result": self._result(request, name, rest)})

    def _result(self, request, name, rest):
        match request.method, rest:
            case "GET", "exists":
                return {"exists": self.store.collection_exists(name)}
            case "GET", "":
                return self.store.get_collection(name).model_dump(mode="json")
            case "PUT", "":
                return self.store.create_collection(name, models.CreateCollection(**request.json()).vectors)
            case "PATCH", "":
                return self.store.update_collection(name, metadata=request.json()["metadata"])
            case "PUT", "points":
                done = self.store.upsert(name, models.PointsList(**request.json()).points)
            case "POST", "points/payload":
                change = models.SetPayload(**request.json())
                done = self.store.set_payload(name, change.payload, change.filter)
            case "POST", "points/delete":
                selector = models.FilterSelector if "filter" in request.json() else models.PointIdsList
                done = self.store.delete(name, selector(**request.json()))
        return done.model_dump(mode="json") if "wait=true" in request.target else {"status": "acknowledged"}


@pytest.fixture
def fake_qdrant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # A run keeps its dead letters there.
    return FakeQdrant


@pytest.fixture
def server(fake_qdrant):
    with fake_qdrant() as server:
        yield server
