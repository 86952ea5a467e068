"""The Python API: one set of classes over a data folder or a server.

Importing it loads only pydantic. A back end loads the HTTP library or the services when it is opened.
"""

from likelens.app.client.client import Client, open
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
from likelens.app.client.inputs import Upload
from likelens.app.client.jobs import Job
from likelens.app.client.listing import Listing
from likelens.app.client.results import Results
from likelens.app.schemas.search import Result

__all__ = [
    "BadRequest",
    "Client",
    "ClientError",
    "Collection",
    "Conflict",
    "Forbidden",
    "Job",
    "JobFailed",
    "Listing",
    "NotFound",
    "Result",
    "Results",
    "ServiceError",
    "TimedOut",
    "Unauthenticated",
    "Unavailable",
    "Unreachable",
    "Upload",
    "open",
]
