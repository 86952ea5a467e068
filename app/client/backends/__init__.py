"""The two back ends of the Python API, which have the same methods: one for each call of the REST API.

They take a request's body as plain data and return the server's models.
"""

from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from likelens.app.client.backends.local.backend import Local
    from likelens.app.client.backends.remote.backend import Remote

Backend: TypeAlias = "Local | Remote"
