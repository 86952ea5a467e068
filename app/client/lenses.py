"""A collection's lenses, and the marks that they learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from likelens.app.client.jobs import Job
from likelens.app.client.records import Lens, LensVersion, Mark, MarkSelection
from likelens.app.client.transport import Transport, segment


@dataclass(frozen=True)
class LensCalls:
    """The part of `Collection` that is about lenses."""

    _transport: Transport = field(repr=False)
    name: str

    @property
    def _path(self) -> str:
        return f"/v1/collections/{segment(self.name)}"

    @property
    def _admin_path(self) -> str:
        return f"/v1/admin/collections/{segment(self.name)}"

    def lenses(self) -> list[Lens]:
        return [_lens(each) for each in self._transport.get(f"{self._path}/lenses")["items"]]

    def retrain(self, lens: str = "default", *, field: str | None = None) -> Job:
        """Learn from the lens's marks, and from equal values of `field`. A new name makes a new lens."""
        return self._start("retrain", {"lens": lens, "field": field})

    def retrain_from_pairs(self, file: str | PathLike[str], lens: str = "default") -> Job:
        """Also learn from a CSV file with the columns first, second and similar."""
        files = {"file": ("pairs.csv", Path(file).read_bytes())}
        return self._start("retrain/pairs", None, files=files, data={"lens": lens})

    def roll_back(self, lens: str = "default", version: int | None = None) -> Lens:
        """Put a version live: by default the one before the live one, and 0 for no learning."""
        path = f"{self._admin_path}/lenses/{segment(lens)}/rollback"
        return _lens(self._transport.call("POST", path, {"version": version}, repeatable=version is not None))

    def delete_lens(self, lens: str) -> None:
        """With its searches and their marks."""
        self._transport.call("DELETE", f"{self._admin_path}/lenses/{segment(lens)}")

    def marks(self, **selection: Unpack[MarkSelection]) -> Iterator[Mark]:
        return map(Mark.of, self._transport.pages(f"{self._path}/marks", "items", limit=1_000, **selection))

    def delete_marks(self, **selection: Unpack[MarkSelection]) -> int:
        """Gives how many there were."""
        return int(self._transport.call("DELETE", f"{self._path}/marks", params=selection)["deleted"])

    def _start(self, kind: str, body: dict[str, Any] | None, **parts: Any) -> Job:
        started = self._transport.call("POST", f"{self._admin_path}/{kind}", body, **parts)
        return Job(self._transport, started["job_id"])


def _lens(answer: dict[str, Any]) -> Lens:
    return Lens.of(answer, versions=[LensVersion.of(each) for each in answer["versions"]])
