"""Checking the folder that `likelens.open` is given, and choosing its settings."""

import re
from pathlib import Path

from pydantic import ValidationError

from likelens.app.client.errors import ClientError
from likelens.app.client.inputs import FilePath
from likelens.app.schemas.inputs import describe_faults
from likelens.app.settings import Settings

_LIKE_A_URL = re.compile(
    r"""[^/\\]{2,}:                                       # a scheme or a port, but no Windows drive
    | ( https? | localhost | \d+(\.\d+){3} | www\.[^/]+
      | [\w.-]+\.(com|org|net|io|dev|local|lan|internal) ) (/|$)""",
    re.VERBOSE | re.IGNORECASE,
)
_SYSTEM_FILES = ("lost+found", "desktop.ini", "Thumbs.db")


def settings_for(target: FilePath | Settings) -> Settings:
    """Return the settings of a data folder, or raise if the target is more likely a mistake than one."""
    if isinstance(target, Settings):
        return target
    if not str(target).strip():
        raise ClientError("Give a data folder, or a server's URL.")
    folder = Path(target).expanduser().resolve()
    has_database = (folder / "likelens.db").is_file()
    if isinstance(target, str) and _LIKE_A_URL.match(target) and not has_database:
        raise ClientError(  # without the target, which may hold a password
            "The target looks like an address. A server's URL starts with http:// or https://, "
            "and a folder of such a name can be given as ./NAME."
        )
    try:
        settings = Settings()
    except ValidationError as error:
        raise ClientError(f"A LIKELENS_ setting is wrong: {describe_faults(error.errors())}") from error
    # The environment says where one installation keeps its data. Another folder is another installation.
    if settings.data_dir.resolve() != folder:
        elsewhere = dict.fromkeys(("database_url", "storage_url", "qdrant_url"))
        settings = settings.model_copy(update={"data_dir": folder, "import_roots": (), **elsewhere})
    if not (has_database or settings.database_url):
        _require_empty(folder)
    return settings


def _require_empty(folder: Path) -> None:
    if not folder.exists():
        return
    if not folder.is_dir():
        raise ClientError(f"{folder} is a file. Give a data folder, or a server's URL.")
    # Another process may be creating the database just now.
    if any(not each.name.startswith((".", "likelens.db", *_SYSTEM_FILES)) for each in folder.iterdir()):
        if (folder / "likelens.db").is_file():
            return
        raise ClientError(
            f"{folder} is not a data folder: it holds other files, and no likelens.db. To search the pictures in it, "
            "open a new folder and call `.collection().sync_folder(...)`. If it is the data folder of a database that "
            "is elsewhere, open `likelens.Settings(data_dir=..., database_url=...)`."
        )
