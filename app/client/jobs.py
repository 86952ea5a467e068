"""A handle on a background job."""

import time
from dataclasses import dataclass, field
from typing import Any

from likelens.app.client.backends import Backend
from likelens.app.client.errors import JobFailed, TimedOut
from likelens.app.progress import Progress, reporting
from likelens.app.schemas.jobs import Job as JobInfo

_TITLES = {"import": "Importing", "retrain": "Training", "features": "Extracting", "details": "Extracting"}


@dataclass(frozen=True)
class Job:
    """An import, a retraining or a change of features or details, which runs in the background.

    On a data folder it runs in a thread of this process, unless a server on that folder takes it first. If this
    process ends before it does, it stays queued for a server, or for the next client that asks about it.
    """

    _backend: Backend = field(repr=False)
    id: str

    def info(self) -> JobInfo:
        """Return the job's `state`, its `progress` from 0 to 1, and its `result` once it has ended.

        >>> photos.retrain().info().kind
        'retrain'
        """
        return self._backend.job(self.id)

    def wait(self, timeout: float | None = None, *, progress: Progress = False) -> dict[str, Any]:
        """Wait until the job has ended, and return its result.

        `progress=True` shows a bar; a function is called with the share that is done, from 0 to 1.
        Raises `JobFailed`, or `TimedOut` after `timeout` seconds, in which case the job goes on.

        >>> photos.import_folder("photos").wait(timeout=120, progress=True)["added"]
        2
        """
        started, job = time.monotonic(), self.info()
        with reporting(progress, _TITLES.get(job.kind, "Working")) as report:
            while job.state in ("queued", "running"):
                report(int(99 * job.progress), 100)
                waited = time.monotonic() - started
                if timeout is not None and waited >= timeout:
                    raise TimedOut(f"After {timeout:g} s the job {self.id} is still {job.state}. It goes on.")
                time.sleep(min(0.05 + waited / 20, 1))
                job = self.info()
            result = job.result or {}
            if job.state == "failed":
                raise JobFailed(result["error"])
            report(100, 100)
        return result
