"""Every error as application/problem+json."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from likelens.app.api.responses import Json
from likelens.app.errors import explained
from likelens.app.logs import describe
from likelens.app.schemas.inputs import describe_faults
from likelens.app.schemas.problems import Problem, status_of
from likelens.core.errors import LikelensError, Unavailable

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, meaning in (
        ("4XX", "The call cannot be made like this."),
        ("5XX", "The service cannot do it now."),
    )
}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Json:
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail).model_dump()
    return Json(body, status, _HEADERS.get(status, {}) | (headers or {}), MEDIA_TYPE)


def handle_errors(app: FastAPI) -> None:
    async def handle(request: Request, error: Exception) -> Json:
        # FastAPI blames the client for whatever stops it from reading a body, a full disk too.
        cause = error.__cause__ if isinstance(error, HTTPException) else error
        if known := explained(cause):
            if isinstance(known, Unavailable):
                request.state.cause = describe(error.__cause__ or error)
            return problem(status_of(known), str(known))
        if isinstance(error, HTTPException):
            return problem(error.status_code, str(error.detail), dict(error.headers or {}))
        if isinstance(error, RequestValidationError | ValidationError):
            if any(isinstance(fault["input"], bytes) for fault in error.errors()):
                return problem(415, "This call takes JSON. Send it with `Content-Type: application/json`.")
            return problem(422, describe_faults(error.errors()))
        raise error

    for kind in (LikelensError, HTTPException, RequestValidationError, ValidationError, OSError, MemoryError):
        app.add_exception_handler(kind, handle)
