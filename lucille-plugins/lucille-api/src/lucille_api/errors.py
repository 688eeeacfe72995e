"""Java Lucille's error object, for every refusal."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.routing import compile_path

from lucille import mask_urls


class Error(BaseModel):
    status: int
    error: str
    message: str


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    message = message.encode(errors="backslashreplace").decode()  # It may quote half of a surrogate pair.
    body = Error(status=status, error=HTTPStatus(status).phrase, message=mask_urls(message))
    return Response(body.model_dump_json(), status, headers, "application/json")


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Error} for status in statuses}


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        headers = dict(error.headers or {})
        if error.status_code == HTTPStatus.METHOD_NOT_ALLOWED:
            # Starlette names only the methods of the first route that has this path.
            for template, operations in app.openapi()["paths"].items():
                if compile_path(template)[0].match(request.scope["path"]):
                    headers["Allow"] = ", ".join(operations).upper()
        return error_response(error.status_code, error.detail, headers)

    @app.exception_handler(RequestValidationError)
    def malformed(request: Request, error: RequestValidationError) -> Response:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return error_response(400, "; ".join(problems))

    @app.exception_handler(Exception)
    def broken(request: Request, error: Exception) -> Response:
        return error_response(500, "The server's log has the reason.")
