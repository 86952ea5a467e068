"""The Python client of the REST API. It imports nothing of the service, and so nothing heavy."""

from likelens.app.client.client import Client
from likelens.app.client.collection import Collection
from likelens.app.client.errors import (
    BadRequest,
    ClientError,
    Conflict,
    Forbidden,
    JobFailed,
    NotFound,
    ServiceError,
    TimedOut,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from likelens.app.client.records import Result, Upload
from likelens.app.client.results import Results

__all__ = [
    "BadRequest",
    "Client",
    "ClientError",
    "Collection",
    "Conflict",
    "Forbidden",
    "JobFailed",
    "NotFound",
    "Result",
    "Results",
    "ServiceError",
    "TimedOut",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
    "Upload",
]
