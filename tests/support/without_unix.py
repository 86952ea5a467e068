"""Hides what Windows lacks from likelens's own code. Copied to a folder on PYTHONPATH as `sitecustomize.py`.

Libraries still see it all, since they choose their code by `sys.platform` and here must run as on Linux.
"""

import builtins
import ctypes
import errno
import fcntl
import importlib
import os
import platform
import sys
from pathlib import Path
from types import ModuleType

MODULES = {"fcntl", "grp", "posix", "pty", "pwd", "resource", "syslog", "termios", "tty"}
ATTRIBUTES = {
    "sys": "platform",
    "os": """name fork nice getpriority setpriority sched_getaffinity sysconf statvfs uname getuid geteuid
        killpg setsid getpgid chown fchmod fwalk pread pwrite fdatasync posix_fadvise mkfifo wait
        register_at_fork O_DIRECTORY O_NOFOLLOW O_NONBLOCK O_CLOEXEC""",
    "signal": "SIGKILL SIGHUP SIGUSR1 SIGUSR2 SIGALRM SIGCHLD SIGPIPE SIGQUIT SIG_BLOCK pthread_sigmask alarm pause",
    "socket": "SO_REUSEPORT AF_UNIX",
    "mmap": "PROT_READ MAP_SHARED MAP_PRIVATE MADV_HUGEPAGE MADV_WILLNEED",
    "multiprocessing.resource_tracker": "ensure_running",
}
WINDOWS_VALUES = {"name": "nt", "platform": "win32"}


def called_by_likelens():
    caller = sys._getframe(1).f_back
    return caller is not None and caller.f_globals.get("__name__", "").startswith("likelens")


def hidden(name):
    def get(module):
        is_hidden = called_by_likelens()
        if is_hidden and name in WINDOWS_VALUES:
            return WINDOWS_VALUES[name]
        if is_hidden or name not in vars(module):
            raise AttributeError(name)
        return vars(module)[name]

    return property(get, lambda module, value: vars(module).update({name: value}))


def refuse(owner, name, error, when=lambda *arguments, **options: True):
    """Make a function raise `error` in the calls from likelens for which `when` holds."""
    function = getattr(owner, name)

    def guarded(*arguments, **options):
        if called_by_likelens() and when(*arguments, **options):
            raise error
        return function(*arguments, **options)

    setattr(owner, name, guarded)


def is_read_only(descriptor):
    return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY


def hide_unix():
    for module_name, names in ATTRIBUTES.items():
        properties = {name: hidden(name) for name in names.split()}
        importlib.import_module(module_name).__class__ = type("Module", (ModuleType,), properties)
    refuse(builtins, "__import__", ModuleNotFoundError("Unix only"), lambda name, *_, **__: name in MODULES)
    refuse(os, "open", PermissionError(errno.EACCES, "A folder"), lambda path, *_, **__: Path(path).is_dir())
    refuse(os, "fsync", OSError(errno.EBADF, "Not open for writing"), is_read_only)
    refuse(ctypes.CDLL, "__init__", TypeError("No name"), lambda _, name, *__, **___: name is None)
    platform.libc_ver = lambda *_, **__: ("", "")
    sys.modules["uvloop"] = None


if __name__ == "sitecustomize":
    hide_unix()
