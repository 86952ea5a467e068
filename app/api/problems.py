"""Turning every error into an application/problem+json response."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from likelens.app.api.responses import Json
from likelens.app.errors import RateLimited, as_user_error
from likelens.app.logs import describe
from likelens.app.schemas.inputs import describe_faults
from likelens.app.schemas.problems import Problem, status_of
from likelens.core.errors import LikelensError, Unavailable

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"description": description, "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}}
    for status, description in (
        ("4XX", "The request is wrong or not allowed; `detail` says why."),
        ("5XX", "The service failed or is overloaded. After a 503, try again."),
    )
}


def problem(status: int, detail: str, headers: dict[str, str] | None = None) -> Json:
    """Make an error response."""
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail).model_dump()
    return Json(body, status, _HEADERS.get(status, {}) | (headers or {}), MEDIA_TYPE)


def add_error_handlers(app: FastAPI) -> None:
    """Make the application answer expected errors with `problem`. The middleware handles the rest."""

    async def handle(request: Request, error: Exception) -> Json:
        # FastAPI wraps any failure to read a body in a 400, even a full disk.
        cause = error.__cause__ if isinstance(error, HTTPException) else error
        if known := as_user_error(cause):
            if isinstance(known, Unavailable):
                request.state.cause = describe(error.__cause__ or error)
            api_key = getattr(request.state, "api_key", None)
            if api_key and api_key.is_public and isinstance(known, Unavailable):  # it may name a path
                return problem(status_of(known), "The service cannot do that just now.")
            wait = {"Retry-After": str(known.seconds)} if isinstance(known, RateLimited) else None
            return problem(status_of(known), str(known), wait)
        if isinstance(error, HTTPException):
            return problem(error.status_code, str(error.detail), dict(error.headers or {}))
        if isinstance(error, RequestValidationError | ValidationError):
            if any(isinstance(each["input"], bytes) for each in error.errors()):
                return problem(415, "This call takes JSON. Send it with `Content-Type: application/json`.")
            return problem(422, describe_faults(error.errors()))
        raise error

    for kind in (LikelensError, HTTPException, RequestValidationError, ValidationError, OSError, MemoryError):
        app.add_exception_handler(kind, handle)
