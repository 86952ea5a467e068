"""Opening and reading S3-compatible storage through obstore, and translating its errors."""

import errno
import os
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


def open_bucket(url: str, settings: Settings) -> S3Store:
    """Open s3://BUCKET/PREFIX. Credentials must be in the settings: none are sought on the machine or network."""
    bucket, _, prefix = url.removeprefix(SCHEME).partition("/")
    if not url.startswith(SCHEME) or not bucket:
        raise BadInput(f"{url!r} is not an address like s3://bucket/prefix.")
    if not (settings.s3_access_key and settings.s3_secret_key):
        raise BadInput("A bucket needs LIKELENS_S3_ACCESS_KEY and LIKELENS_S3_SECRET_KEY.")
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
def translated_errors() -> Iterator[None]:
    """Replace obstore's errors, which hold addresses and paths, by ones that users may see."""
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from error
    except _ACCESS_DENIED as error:
        raise Unavailable("The file storage refuses access. Check its keys or permissions.") from error
    except InvalidPathError as error:  # which ends a listing
        cause = str(error).partition("\n")[0].partition(": ")[2]
        raise BadInput(
            f"The bucket has a key that cannot be read as a path: {cause}. Rename it, or give a prefix without it."
        ) from error
    except BaseError as error:
        raise Unavailable("The file storage does not answer. Try again shortly.") from error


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
        with translated_errors():
            next(iter(store.list(chunk_size=1)), None)
        if isinstance(error.__cause__, _ACCESS_DENIED):
            raise OSError(errno.EACCES, "the bucket refuses access to it, or has archived it") from error
        raise OSError(errno.EIO, "the bucket fails to deliver it") from error
