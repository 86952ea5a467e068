"""Opening and reading S3-compatible storage through obstore, and translating its errors."""

import errno
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, cast

from obstore.exceptions import BaseError, InvalidPathError, PermissionDeniedError, UnauthenticatedError
from obstore.store import LocalStore, S3Store

from likelens.app.settings import Settings
from likelens.core.errors import BadInput, Unavailable

SCHEME = "s3://"
_ACCESS_DENIED = (PermissionDeniedError, UnauthenticatedError)
_WRONG_REGION = re.compile(
    "incorrectly configured region|400 Bad Request: $"  # the answer to a HEAD request has no text
    "|<Code>(AuthorizationHeaderMalformed|PermanentRedirect|IllegalLocationConstraintException|InvalidRegion)",
    re.MULTILINE,
)
_ENVIRONMENT_LOCK = threading.Lock()


class NoBucket(Unavailable):
    """The bucket does not exist."""

    def __init__(self, message: str = "") -> None:
        advice = "Create it, or check its name and LIKELENS_S3_ENDPOINT."
        super().__init__(message or f"The bucket does not exist. {advice}")


def open_bucket(url: str, settings: Settings) -> S3Store:
    """Open s3://BUCKET/PREFIX. Only the settings count: nothing is sought in the environment or the network."""
    bucket, _, prefix = url.removeprefix(SCHEME).partition("/")
    if not url.startswith(SCHEME) or not bucket:
        raise BadInput(f"{url!r} is not an address like s3://bucket/prefix.")
    if not (settings.s3_access_key and settings.s3_secret_key):
        raise BadInput("A bucket needs LIKELENS_S3_ACCESS_KEY and LIKELENS_S3_SECRET_KEY.")
    with _without_aws_variables():
        return S3Store(
            bucket,
            prefix=prefix.strip("/") or None,
            region=settings.s3_region,
            endpoint=settings.s3_endpoint or f"https://s3.{settings.s3_region}.amazonaws.com",
            access_key_id=settings.s3_access_key,
            secret_access_key=settings.s3_secret_key.get_secret_value(),
            client_options={"allow_http": True, "connect_timeout": "3s", "timeout": "120s"},
            retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=10)},
        )


@contextmanager
def _without_aws_variables() -> Iterator[None]:
    """Hide AWS_* from native code. A new store reads them all, and no argument can unset some of them.

    `os.environ` stays as it is, so the other threads of a program that embeds likelens still find them.
    """
    with _ENVIRONMENT_LOCK:
        hidden = {name: value for name, value in os.environ.copy().items() if name.startswith("AWS_")}
        try:
            for name in hidden:
                os.unsetenv(name)
            yield
        finally:
            for name, value in hidden.items():
                os.putenv(name, value)


@contextmanager
def translated_errors() -> Iterator[None]:
    """Replace obstore's errors, which hold addresses and paths, by ones that users may see."""
    try:
        yield
    except InvalidPathError as error:  # which ends a listing
        cause = str(error).partition("\n")[0].partition(": ")[2]
        raise BadInput(
            f"The bucket has a key that cannot be read as a path: {cause}. Rename it, or give a prefix without it."
        ) from error
    except (BaseError, FileNotFoundError) as error:
        raise _explained(error) from error


def _explained(error: Exception) -> Exception:
    """Name the cause. obstore has no types for most, but quotes the server's status and answer."""
    text = str(error)
    code = found[1] if (found := re.search(r"<Code>(\w+)</Code>", text)) else ""
    named = f" ({code})" if code else ""
    if code == "NoSuchBucket":
        return NoBucket()
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    if _WRONG_REGION.search(text):
        region = re.search(r"<Region>([\w-]+)</Region>", text)
        advice = f"Set LIKELENS_S3_REGION={region[1]}." if region else "Check LIKELENS_S3_REGION."
        return Unavailable(f"The bucket seems to be in another region. {advice}")
    if code == "RequestTimeTooSkewed":
        return Unavailable("The file storage refuses access, as this machine's clock is wrong. Set it.")
    if isinstance(error, _ACCESS_DENIED) or re.search("status code: 40[13]", text):
        return Unavailable(f"The file storage refuses access{named}. Check its keys or permissions.")
    if status := re.search(r"status code: (?!408|429)(4\d\d)", text):
        return Unavailable(
            f"The file storage rejects the request with status {status[1]}{named}. "
            "Check the bucket's name and LIKELENS_S3_ENDPOINT."
        )
    if "InvalidCertificate" in text:
        return Unavailable("The file storage's TLS certificate is not trusted. Check LIKELENS_S3_ENDPOINT.")
    return Unavailable(f"The file storage does not answer{named}. Try again shortly.")


def require_listing(store: LocalStore | S3Store, prefix: str | None = None) -> None:
    """Raise `Unavailable` unless the store can be listed. Asking for one object would not show a missing bucket."""
    with translated_errors():
        next(iter(store.list(prefix, chunk_size=1)), None)


def fetch(store: LocalStore | S3Store, path: str) -> BinaryIO:
    """Download an object whole, so that reading it cannot fail halfway."""
    copy = SpooledTemporaryFile(16 << 20)  # noqa: SIM115  (the caller closes it)
    with translated_errors():
        for block in store.get(path).stream(1 << 20):
            copy.write(block)
    copy.seek(0)
    return cast(BinaryIO, copy)


def fetch_as_file(store: S3Store, path: str) -> BinaryIO:
    """Download an object, and raise `OSError` if only this object fails, and `Unavailable` if the bucket does."""
    try:
        return fetch(store, path)
    except Unavailable as error:
        require_listing(store)
        if isinstance(error.__cause__, _ACCESS_DENIED):
            raise OSError(errno.EACCES, "the bucket refuses access to it, or has archived it") from error
        raise OSError(errno.EIO, "the bucket fails to deliver it") from error
