"""Image search that learns what its users mean by "similar".

`from likelens import Client` gives the Python client, whose errors and types can be imported from here too.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from likelens.app.client import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        """The client is loaded when it is asked for, so that the command line starts without an HTTP library."""
        if name[:1].isupper() and name in (client := import_module("likelens.app.client")).__all__:
            return getattr(client, name)
        raise AttributeError(f"module 'likelens' has no attribute {name!r}")
