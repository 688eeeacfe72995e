"""Builds the FastAPI application from the routes and the gate."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from lucille_api.configs import Configs
from lucille_api.errors import handle_errors
from lucille_api.gate import PROBES, Gate
from lucille_api.routes import config_routes, run_routes, server_routes
from lucille_api.runs import Runs
from lucille_api.settings import ServerSettings


def create_app(settings: ServerSettings) -> FastAPI:
    configs = Configs()
    if settings.presets is not None:
        configs.load_presets(settings.presets)
    runs = Runs(settings.max_concurrent_runs, one_per_config=settings.prevent_concurrent_runs)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        yield
        await runs.shut_down()

    # It serves Swagger UI's files itself, so that no script from elsewhere runs beside the password.
    app: FastAPI = FastAPIOffline(
        title="Lucille",
        version=version("lucille-api"),
        docs_url="/swagger",
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
    )
    for router in (config_routes(configs), run_routes(configs, runs), server_routes(runs)):
        app.include_router(router)
    handle_errors(app)
    app.add_middleware(Gate, password=settings.password)
    _correct(app.openapi(), has_password=settings.password is not None)
    return app


def _correct(document: dict[str, Any], *, has_password: bool) -> None:
    """Adds the gate's answer to the OpenAPI document, and takes out FastAPI's 422, which is 400 here."""
    refusal = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}}
    for name in ("HTTPValidationError", "ValidationError"):
        del document["components"]["schemas"][name]
    if has_password:
        document["components"]["securitySchemes"] = {
            "basicAuth": {"type": "http", "scheme": "basic"},
            "bearerAuth": {"type": "http", "scheme": "bearer"},
        }
    for path, operations in document["paths"].items():
        if path in PROBES:
            continue
        for operation in operations.values():
            operation["responses"].pop("422", None)
            if has_password:
                operation["security"] = [{"basicAuth": []}, {"bearerAuth": []}]
                operation["responses"]["401"] = {"description": "The password is missing or wrong", **refusal}
            else:
                operation["responses"]["403"] = {"description": "The Host header is not loopback", **refusal}
