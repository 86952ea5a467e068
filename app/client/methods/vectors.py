"""A collection's methods for writing and reading vectors in bulk."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likelens.app.client.errors import BadRequest, Conflict, NotFound, as_service_errors
from likelens.app.client.inputs import FilePath, Metadata, Vector, batches, id_of, to_json
from likelens.app.client.listing import pages
from likelens.app.client.methods.handle import CollectionHandle
from likelens.app.progress import Progress, reporting
from likelens.app.schemas.vectors import Written

if TYPE_CHECKING:
    from pandas import DataFrame

    from likelens.core.arrays import Matrix

_ROWS_PER_CALL = 1_000
_ITEM_BYTES_PER_CALL = 2 << 20


class VectorMethods(CollectionHandle):
    """The part of `Collection` that is about vectors."""

    def put_vectors(
        self,
        ids: Iterable[str],
        vectors: Iterable[Vector],
        metadata: "Iterable[Metadata] | DataFrame | None" = None,
    ) -> Written:
        """Add or replace vectors by id, in batches. If one batch fails, those before it stay.

        `vectors` may be a matrix, and `metadata` a data frame, with a row for each id.

        >>> points.put_vectors(["a", "b"], np.eye(2, 3), [{"kind": "x"}, {"kind": "y"}])
        Written(added=2, replaced=0)
        >>> points.search(vector=[0, 1, 0], k=1).ids
        ['b']
        """
        ids, rows = list(map(id_of, ids)), _as_matrix(vectors)
        fields = [{}] * len(ids) if metadata is None else _as_records(metadata)
        if not len(ids) == len(rows) == len(fields):
            raise ValueError(f"There are {len(ids)} ids, {len(rows)} vectors and {len(fields)} metadata.")
        items = ({"id": id, "metadata": each} for id, each in zip(ids, fields, strict=True))
        done = replaced = 0
        for batch in batches(items, _ROWS_PER_CALL, _ITEM_BYTES_PER_CALL, lambda item: len(to_json(item))):
            replaced += self._backend.put_vectors(self.name, batch, rows[done : done + len(batch)]).replaced
            done += len(batch)
        return Written(added=done - replaced, replaced=replaced)

    def load_vectors(
        self,
        file: FilePath,
        items: FilePath | None = None,
        *,
        encoding: str | None = None,
        progress: Progress = False,
    ) -> dict[str, Any]:
        """Load a .npy file of vectors, as `likelens load` does. The collection is created if need be.

        `items` has each row's id and metadata, as .jsonl, .csv, .xlsx, .txt or .npy; by default the ids are the row
        numbers. `encoding` is that of a text file which is not in Unicode.
        Both files are checked before anything is stored, and are read a batch at a time.

        >>> np.save("vectors.npy", np.eye(3))
        >>> client.collection("axes").load_vectors("vectors.npy")
        {'added': 3, 'replaced': 0, 'notes': []}
        """
        paths = Path(file).expanduser(), Path(items).expanduser() if items else None
        with reporting(progress, "Loading") as report:
            if self._backend.is_local:
                return self._backend.load_vectors(self.name, *paths, encoding, report)
            with as_service_errors():
                return self._send_vector_file(*paths, encoding, report)

    def _send_vector_file(
        self, file: Path, items: Path | None, encoding: str | None, report: Callable[[int, int], Any]
    ) -> dict[str, Any]:
        from likelens.app.services.imports.vector_files import Loaded, check_vector_file, read_batches

        try:
            is_new = not self._backend.collection(self.name)  # creating it would take an admin key
        except NotFound:
            is_new = True
        rows, dimensions = check_vector_file(file, items, encoding, normalise=is_new)
        if is_new:
            self._create("vectors", dimensions)
        total = Loaded()
        for start, ids, vectors, metadata in read_batches(file, items, encoding, total.notes):
            written = self.put_vectors(ids, vectors, metadata)
            total.added += written.added
            total.replaced += written.replaced
            report(start + len(ids), rows)
        return vars(total)

    def vectors(self, filter: Metadata | None = None) -> "tuple[list[str], Matrix]":
        """Return the images' ids and a float32 matrix of their vectors, exactly as stored.

        The order is that of `images`. `info().groups` has the feature groups that lie side by side in a row.

        >>> ids, matrix = photos.vectors({"colour": "red"})
        >>> ids[0], matrix.shape == (4, photos.info().dimensions)
        ('red-0', True)
        """
        import numpy as np

        parts = list(pages(partial(self._backend.vectors, self.name, filter or {})))
        if len({part.space for part in parts}) > 1:
            raise Conflict("The collection's features changed while its vectors were read. Try again.", 409)
        return [id for part in parts for id in part.ids], np.concatenate([part.vectors for part in parts])


def _as_matrix(vectors: Any) -> Any:
    """Return an array of numbers with a row for each vector, or a list of rows where NumPy is missing."""
    rows = vectors if getattr(vectors, "ndim", 0) == 2 else list(vectors)
    try:
        import numpy as np
    except ImportError:
        return rows
    try:
        matrix = np.asarray(rows)
    except (TypeError, RuntimeError):  # tensors on a GPU, or with gradients
        matrix = np.array([row.tolist() for row in rows])
    except ValueError as error:
        raise BadRequest("The vectors differ in length.", 422) from error
    if len(matrix) and (matrix.ndim != 2 or matrix.dtype.kind not in "fiub"):
        raise BadRequest(
            f"The vectors must be rows of numbers, not {matrix.dtype} of shape {matrix.shape}.", 422
        )
    return matrix


def _as_records(metadata: Any) -> list[Metadata]:
    """Return a dictionary for each row. A data frame's missing values are left out."""
    if not hasattr(metadata, "columns"):
        return list(metadata)
    rows = metadata.astype(object).where(metadata.notna(), None).to_dict("records")
    return [{name: value for name, value in row.items() if value is not None} for row in rows]
