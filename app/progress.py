"""Progress bars on standard error, for the command line and for Python callers who ask for one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

Progress: TypeAlias = bool | Callable[[float], object] | None
"""True for a bar, or a function that is called with the share that is done, from 0 to 1."""


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `report(done, total)` that draws a bar with the rate and the time left; in a log, only now and then."""
    from tqdm import tqdm

    bar: Any = None

    def report(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            interval = 0.2 if sys.stderr.isatty() or "ipykernel" in sys.modules else 10
            pace: dict[str, Any] = {"mininterval": interval, "maxinterval": interval, "delay": 0.5}
            bar = tqdm(desc=title, total=total, unit="", smoothing=0.1, **pace)
        bar.update(done - bar.n)
        if done == total:
            bar.close()
            bar = None

    try:
        yield report
    finally:
        if bar is not None:
            bar.close()


def reporting(progress: Progress, title: str) -> AbstractContextManager[Callable[[int, int], Any]]:
    """Yield a `report(done, total)` that does what a caller's `progress` argument asks for."""
    if callable(progress):
        return nullcontext(lambda done, total: progress(done / total if total else 1.0))
    return progress_bar(title) if progress else nullcontext(lambda done, total: None)
