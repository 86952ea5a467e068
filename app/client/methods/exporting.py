"""A collection's methods for exporting a tag, a search, a filter or every image's neighbours."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from likelens.app.client.errors import BadRequest
from likelens.app.client.inputs import FilePath, ImageRefs, Metadata, ids_of
from likelens.app.client.methods.handle import CollectionHandle

_FORMATS = (".csv", ".parquet", ".xlsx", ".tar")
_NO_FOLDERS = (".tsv", ".txt", ".xls", ".ods", ".json", ".jsonl", ".pq", ".npy", ".zip", ".gz", ".tgz")


class ExportMethods(CollectionHandle):
    """The part of `Collection` that writes its images to the caller's disk."""

    def export(
        self,
        target: FilePath,
        filter: Metadata | None = None,
        *,
        tags: str | Sequence[str] | None = None,
        rest: bool = False,
        search_id: str | None = None,
        k: int | None = None,
        images: ImageRefs | None = None,
        vectors: bool = False,
        class_by: str | None = None,
        links: bool = False,
        overwrite: bool = False,
    ) -> dict[str, Any]:
        """Write tags, a search, some images or all that pass a filter to a table, or to a folder for each class.

        `target` is a .csv, .parquet, .xlsx or .tar file, or else a folder. `rest` adds the images that the tags
        do not apply to. A search gives its examples, its marked images and the best `k` of the others, 1,000 by
        default. `class_by` names a field to take the classes from, and `links` links to imported files in place of
        copying them. `overwrite` replaces a file, or what an earlier export wrote into the folder.

        It returns the `path`; for a folder also how many pictures its `classes` have, how many were `removed`, and the
        `skipped` images.

        >>> _ = photos.export("red.csv", {"colour": "red"})
        >>> len(Path("red.csv").read_text().splitlines())
        5
        >>> photos.export("train", class_by="colour")["classes"]
        {'blue': 4, 'red': 4}
        """
        from likelens.app.client.methods.saving import save_file, save_folders

        path = Path(target).expanduser()
        suffix = path.suffix.lower()
        if suffix in _NO_FOLDERS:
            raise BadRequest(
                f"An export is a folder, or a file that ends in {', '.join(_FORMATS)}; not {suffix}.", 422
            )
        body: Metadata = {"format": suffix[1:] if suffix in _FORMATS else "tar", "filter": filter}
        body |= {
            "tags": [tags] if isinstance(tags, str) else tags,
            "rest": rest,
            "search_id": search_id,
            "k": k,
        }
        body |= {"ids": None if images is None else ids_of(images)}
        body |= {"vectors": vectors, "class_by": class_by, "links": links}
        with closing(self._backend.export(self.name, body)) as pieces:
            if suffix not in _FORMATS:
                return {"path": str(path)} | save_folders(pieces, path, links, overwrite)
            save_file(pieces, path, overwrite)
        return {"path": str(path)}

    def export_neighbours(
        self,
        target: FilePath,
        k: int = 10,
        *,
        lens: str | None = None,
        filter: Metadata | None = None,
        of: Metadata | None = None,
        group_by: str | None = None,
        exact: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Write every image's `k` nearest neighbours to a .csv or .parquet file: `id`, `rank`, `neighbour`, `score`.

        `lens`, `filter` and `group_by` choose the neighbours as in a search. `of` is a filter for the images that get
        neighbours. Of more than 10,000 images about 99% of the true ones are found, or all with `exact`.

        >>> photos.export_neighbours("similar.csv", k=3, of={"colour": "red"})
        >>> len(Path("similar.csv").read_text().splitlines())
        13
        """
        from likelens.app.client.methods.saving import save_file

        path = Path(target).expanduser()
        if (suffix := path.suffix.lower()) not in (".csv", ".parquet"):
            raise BadRequest(
                f"Neighbours go to a file that ends in .csv or .parquet, not to {path.name!r}.", 422
            )
        body: Metadata = {"format": suffix[1:], "k": k, "lens": lens, "filter": filter, "of": of}
        with closing(
            self._backend.neighbours(self.name, body | {"group_by": group_by, "exact": exact})
        ) as pieces:
            save_file(pieces, path, overwrite)
