"""Settings, read from LIKELENS_* environment variables."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, AnyHttpUrl, BeforeValidator, Field, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

if TYPE_CHECKING:
    from likelens.core.features.catalogue import ModelOptions


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _valid_in_header(key: SecretStr) -> SecretStr:
    if not re.fullmatch("[ -~]+", key.get_secret_value()):
        raise ValueError("it is sent in a header, so it takes only ASCII letters, digits and punctuation")
    return key


CommaSeparated = BeforeValidator(_split)
Folder = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]  # noqa: PTH111  (which raises)


class Settings(BaseSettings):
    """The service's settings. Each field is the variable `LIKELENS_` plus its name in capitals."""

    model_config = SettingsConfigDict(
        env_prefix="LIKELENS_", env_ignore_empty=True, str_strip_whitespace=True, frozen=True
    )

    data_dir: Folder = Field(
        default_factory=lambda: user_data_path("likelens"),
        description="Holds the SQLite database, uploads, thumbnails, the index and `admin.key`. "
        "On Linux: `~/.local/share/likelens`.",
    )
    database_url: SecretStr | None = Field(
        default=None, description="A `postgresql://` or `sqlite:///` URL. Default: SQLite in the data folder."
    )
    database_connections: int = Field(
        default=10,
        ge=6,
        description="The most connections that a process opens to Postgres. Idle ones close after 5 seconds.",
    )
    admin_key: Annotated[SecretStr, AfterValidator(_valid_in_header)] | None = Field(
        default=None,
        description="An API key with the role `admin`, in ASCII. Default: the first start makes one.",
    )
    cache_dir: Folder = Field(
        default_factory=lambda: user_cache_path("likelens"),
        description="Holds the downloaded models. On Linux: `~/.cache/likelens`.",
    )
    model_dir: Folder | None = Field(
        default=None, description="A folder of local models, used before any download."
    )
    providers: Annotated[tuple[str, ...], NoDecode, CommaSeparated] = Field(
        default=("CPUExecutionProvider",), description="ONNX Runtime's execution providers, comma-separated."
    )
    features: str = Field(default="siglip2", description="The features of a new collection that names none.")
    import_roots: Annotated[tuple[Folder, ...], NoDecode, CommaSeparated] = Field(
        default=(), description="The folders, comma-separated, that an admin may import from through REST."
    )
    follow_seconds: float = Field(
        default=5,
        gt=0,
        description="The shortest pause between two scans of the folder that `serve` follows.",
    )
    search_expiry_hours: float = Field(
        default=7 * 24, gt=0, description="How long an unused search without marks is kept."
    )
    search_store_mib: float = Field(
        default=1024,
        gt=0,
        description="Roughly what recent searches may take on the disk. Past it, the oldest expire early. "
        "One takes 400 bytes, plus its vector, picture, filter and further pages.",
    )
    lens_indexes_mib: float = Field(
        default=256,
        gt=0,
        description="The memory of a process for the indexes of named lenses and fixed measures. Past it, the "
        "least recently used are unloaded.",
    )
    key_store_mib: float = Field(
        default=256,
        gt=0,
        description="Roughly what one API key's recent searches may take: past it, its oldest expire early. "
        "Also what its marks and their searches may take: past it, only an admin's new marks are accepted.",
    )
    public_url: AnyHttpUrl | None = Field(
        default=None,
        description="The service's address as visitors reach it, with any proxy's path prefix, for `thumbnail_url`. "
        "Default: from each request's `Host` and `X-Forwarded-Host`, `-Proto` and `-Prefix`.",
    )
    lease_seconds: float = Field(
        default=10,
        gt=0,
        description="How long a worker may miss heartbeats before another takes over its job.",
    )
    max_requests: int = Field(
        default=128, gt=0, description="Calls that may be in flight at once; further ones get a 503."
    )
    max_bodies_mib: int = Field(
        default=1024, gt=0, description="What large request bodies may hold at once; further ones get a 503."
    )
    stall_seconds: float = Field(
        default=30, gt=0, description="How long a client may send or read nothing in the middle of a call."
    )
    ready_seconds: float = Field(default=3, gt=0, description="How long /readyz waits for an answer.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="`info` logs jobs and refused or slow calls; `debug`, every call."
    )
    storage_url: str | None = Field(
        default=None,
        description="`s3://bucket/prefix` for originals and thumbnails. Default: the data folder.",
    )
    s3_endpoint: str | None = Field(default=None, description="The S3 server's URL. Default: Amazon's.")
    s3_region: str = Field(default="us-east-1", description="The S3 server's region.")
    s3_access_key: str | None = Field(default=None, description="The id of the key for the S3 server.")
    s3_secret_key: SecretStr | None = Field(default=None, description="The secret of that key.")
    qdrant_url: str | None = Field(
        default=None,
        description="A Qdrant server that holds the shortlists of large collections. Default: FAISS.",
    )
    qdrant_api_key: SecretStr | None = Field(default=None, description="The key for that server.")
    qdrant_shards: int = Field(default=1, gt=0, description="Shards of each new collection in Qdrant.")
    qdrant_replicas: int = Field(default=1, gt=0, description="Copies of each of those shards.")

    def model_options(self) -> "ModelOptions":
        """Return the settings that the core needs to load models."""
        from likelens.core.features.catalogue import ModelOptions

        return ModelOptions(cache_dir=self.cache_dir, folder=self.model_dir, providers=self.providers)
