"""The routes. Those that touch runs are async, so that they stay on the event loop."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool

from lucille import Connector, Indexer, Stage, to_json
from lucille_api import stats
from lucille_api.component_lists import component_list
from lucille_api.configs import Configs
from lucille_api.errors import documented
from lucille_api.reports import RunDetails
from lucille_api.runs import Runs

ConfigId = Annotated[str, Path(alias="configId")]
RunId = Annotated[str, Path(alias="runId")]
JsonObject = dict[str, Any]

_CONFIG_TYPES = {
    "application/hocon": {"schema": {"type": "string"}},
    "application/json": {"schema": {"type": "object"}},
}


def _accepts(*media_types: str) -> Any:
    """A check of the body's type. A web page can post a form or plain text to another site, but not these types."""

    def check(request: Request) -> None:
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() not in media_types:
            raise HTTPException(415, f"Send the body as {' or '.join(media_types)}.")

    return Depends(check)


def _json(value: object) -> Response:
    return Response(to_json(value), media_type="application/json")


def config_routes(configs: Configs) -> APIRouter:
    router = APIRouter(prefix="/v1/config", tags=["Configs"])

    @router.post(
        "",
        dependencies=[_accepts(*_CONFIG_TYPES)],
        responses=documented(400, 413, 415),
        openapi_extra={"requestBody": {"required": True, "content": _CONFIG_TYPES}},
    )
    async def upload_config(request: Request) -> dict[str, str]:
        """Stores a config, and gives its `configId`. Mistakes in its settings show when it is run."""
        return {"configId": await run_in_threadpool(configs.upload, await request.body())}

    @router.get("", response_model=dict[str, JsonObject])
    def list_configs() -> Response:
        """Every config by its id, with secrets masked."""
        return _json({config_id: config.shown for config_id, config in configs.all().items()})

    @router.get("/{configId}", response_model=JsonObject, responses=documented(404))
    def get_config(config_id: ConfigId) -> Response:
        """One config, with secrets masked."""
        return _json(configs.get(config_id).shown)

    @router.delete("/{configId}", response_class=Response, responses=documented(404))
    def delete_config(config_id: ConfigId) -> Response:
        """Forgets a config. Its runs go on, and a preset's file stays."""
        configs.delete(config_id)
        return Response()

    return router


def run_routes(configs: Configs, runs: Runs) -> APIRouter:
    router = APIRouter(prefix="/v1/run", tags=["Runs"])

    @router.post("", dependencies=[_accepts("application/json")], responses=documented(400, 404, 409, 413, 415, 429))
    async def start_run(config_id: Annotated[str, Body(alias="configId", embed=True, min_length=1)]) -> RunDetails:
        """Queues a run, and answers at once."""
        return runs.start(config_id, configs.get(config_id))

    @router.get("")
    async def list_runs() -> list[RunDetails]:
        return runs.all()

    @router.get("/{runId}", responses=documented(404))
    async def get_run(run_id: RunId) -> RunDetails:
        """The state and the counts of one run. Poll it until `done`."""
        return runs.get(run_id).details

    @router.post("/{runId}/cancel", responses=documented(404))
    async def cancel_run(run_id: RunId) -> RunDetails:
        """Stops a run once its documents in flight are done. A second call kills it."""
        run = runs.get(run_id)
        run.cancel()
        return run.details

    return router


def server_routes(runs: Runs) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["Server"])

    @router.get("/livez", response_class=Response)
    @router.get("/readyz", response_class=Response)
    async def probe() -> Response:
        """Answers while the server is up. It needs no password."""
        return Response()

    @router.get("/systemstats")
    def system_stats() -> dict[str, dict[str, int | float]]:
        return stats.system_stats()

    @router.get("/systemstats/metrics")
    async def metrics() -> JsonObject:
        return stats.metrics(runs.all())

    @router.get("/config-info/connector-list")
    def list_connectors() -> list[JsonObject]:
        return component_list(Connector)

    @router.get("/config-info/stage-list")
    def list_stages() -> list[JsonObject]:
        return component_list(Stage)

    @router.get("/config-info/indexer-list")
    def list_indexers() -> list[JsonObject]:
        return component_list(Indexer)

    return router
