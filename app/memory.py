"""Keeping glibc from holding on to freed memory. With other C libraries these do nothing."""

import ctypes
import platform
from functools import cache

_M_ARENA_MAX = -8


def limit_arenas(count: int) -> None:
    """Limit malloc's arenas. Call it before threads start.

    By default there are eight per core, and each stays as large as it has ever been.
    """
    if glibc := _glibc():
        glibc.mallopt(_M_ARENA_MAX, count)


def return_freed_memory() -> None:
    """Give freed heap memory back to the operating system."""
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
