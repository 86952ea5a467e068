"""Reaching S3-compatible storage, and a local folder in the same way."""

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
_REFUSALS = (PermissionDeniedError, UnauthenticatedError)


def open_bucket(url: str, settings: Settings) -> S3Store:
    """`url` is s3://BUCKET/PREFIX. The keys must be given: none is looked for on the machine or its network."""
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
def plain_errors() -> Iterator[None]:
    """The library's errors hold addresses and paths. These hold no more than a faulty key."""
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from error
    except _REFUSALS as error:
        raise Unavailable("The file storage refuses access. Check its keys or permissions.") from error
    except InvalidPathError as error:  # which ends a listing
        cause = str(error).partition("\n")[0].partition(": ")[2]
        raise BadInput(
            f"The bucket has a key that cannot be read as a path: {cause}. Rename it, or give a prefix without it."
        ) from error
    except BaseError as error:
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in str(error):
                raise OSError(code, os.strerror(code)) from error
        raise Unavailable("The file storage does not answer. Try again shortly.") from error


def fetch(store: LocalStore | S3Store, path: str) -> BinaryIO:
    """A whole copy, so that reading it cannot fail halfway."""
    copy = SpooledTemporaryFile(16 << 20)  # noqa: SIM115  (the caller closes it)
    with plain_errors():
        for block in store.get(path).stream(1 << 20):
            copy.write(block)
    copy.seek(0)
    return cast(BinaryIO, copy)


def fetch_as_file(store: S3Store, path: str) -> BinaryIO:
    """`fetch`, where trouble with one object alone is an `OSError`, and only that of the bucket `Unavailable`."""
    try:
        return fetch(store, path)
    except Unavailable as error:
        with plain_errors():
            next(iter(store.list(chunk_size=1)), None)
        if isinstance(error.__cause__, _REFUSALS):
            raise OSError(errno.EACCES, "the bucket refuses access to it, or has archived it") from error
        raise OSError(errno.EIO, "the bucket fails to deliver it") from error
