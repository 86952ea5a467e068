"""Image search that learns what its users mean by "similar".

`likelens.open(folder_or_url)` gives the Python API, whose errors and types can be imported from here too.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from likelens.app.client import *  # noqa: F403
    from likelens.app.settings import Settings as Settings
else:
    # The API is loaded on first use, so that `likelens --help` and `likelens.core` start without it.

    def __getattr__(name: str) -> object:
        if name == "Settings":
            return import_module("likelens.app.settings").Settings
        if name in ("open", "__all__") or name[:1].isupper():
            client = import_module("likelens.app.client")
            if name == "__all__":  # a star import must not shadow the builtin
                return [each for each in client.__all__ if each != "open"]
            if name in client.__all__:
                return getattr(client, name)
        raise AttributeError(f"module 'likelens' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), *__getattr__("__all__"), "Settings", "open"]
