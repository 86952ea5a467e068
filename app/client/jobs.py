"""Jobs, and waiting for them."""

import time
from dataclasses import dataclass, field
from typing import Any

from likelens.app.client.errors import JobFailed, TimedOut
from likelens.app.client.records import JobInfo
from likelens.app.client.transport import Transport, segment


@dataclass(frozen=True)
class Job:
    _transport: Transport = field(repr=False)
    id: str

    def info(self) -> JobInfo:
        return JobInfo.of(self._transport.get(f"/v1/jobs/{segment(self.id)}"))

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """Gives the job's result. Raises JobFailed, or TimedOut after `timeout` seconds."""
        started = time.monotonic()
        while (job := self.info()).state in ("queued", "running"):
            waited = time.monotonic() - started
            if timeout is not None and waited >= timeout:
                raise TimedOut(f"After {timeout:g} s the job {self.id} is still {job.state}. It goes on.")
            time.sleep(min(0.1 + waited / 10, 2))
        result = job.result or {}
        if job.state == "failed":
            raise JobFailed(result["error"])
        return result
