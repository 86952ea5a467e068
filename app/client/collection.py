"""A handle on one collection: searching it and importing into it."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Unpack

from likelens.app import limits
from likelens.app.client.errors import BadRequest
from likelens.app.client.inputs import (
    FilePath,
    ImageRefs,
    ImportOptions,
    Picture,
    Vector,
    ids_of,
    read_picture,
)
from likelens.app.client.jobs import Job
from likelens.app.client.methods.exploring import ExploreMethods
from likelens.app.client.methods.exporting import ExportMethods
from likelens.app.client.methods.images import ImageMethods
from likelens.app.client.methods.lenses import LensMethods
from likelens.app.client.methods.tags import TagMethods
from likelens.app.client.methods.vectors import VectorMethods
from likelens.app.client.results import Results
from likelens.app.progress import Progress, reporting
from likelens.app.schemas.collections import CollectionInfo
from likelens.app.schemas.jobs import LabelOptions
from likelens.app.schemas.search import PageKeywords, SearchInfo


class Collection(ImageMethods, VectorMethods, ExploreMethods, ExportMethods, LensMethods, TagMethods):
    """A collection of images that share one feature space, from `Client.collection`.

    A picture is a path, bytes, an open binary file or a Pillow image. Wherever stored images are wanted, give an
    id, a result or an image, an iterable of them, or a data frame with the column `id`.
    """

    def info(self) -> CollectionInfo:
        """Return the collection's `count`, `features`, `dimensions` and feature `groups`.

        >>> photos.info().count
        8
        """
        return self._backend.collection(self.name)

    def search(
        self,
        picture: Picture | None = None,
        *,
        like: ImageRefs = (),
        unlike: ImageRefs = (),
        text: str | None = None,
        unlike_text: str | None = None,
        text_weight: float | None = None,
        keywords: str | None = None,
        vector: Vector | None = None,
        crop: tuple[float, float, float, float] | None = None,
        page: int | None = None,
        match: Literal["whole", "detail"] | None = None,
        lens: str | None = None,
        **options: Unpack[PageKeywords],
    ) -> Results:
        """Search by a picture, stored images, a text, keywords or a vector, and return the first page of results.

        `text` needs features that read it, as the default ones do. `unlike_text` has words to steer away
        from. `text_weight` weighs words against pictures, from 0 to 1, and is 0.5 by default.
        `crop` is x, y, width and height, in fractions of `picture` or of the one image
        in `like`. The options are the REST API's: `k`, `filter`, `method`, `measure`, `group_by`, `collapse_copies`,
        `min_score`, `explain` and `suggest`. `keywords` are looked for in the metadata, file names and ids.

        Of a PDF or TIFF it takes the first page, or `page`; the results' `query_pages` tells how many there are.
        With `match="detail"` it finds pictures that contain the query, and each result has `box` and `verified`.

        >>> photos.search("photo.jpg", k=3)[0].id
        'red-0'
        >>> len(photos.search(like="red-0", unlike="red-1", filter={"colour": "blue"}))
        4
        >>> photos.search(keywords="BLUE-2")[0].matched
        {'$id': 'blue-2'}
        """
        examples = {"like": ids_of(like), "unlike": ids_of(unlike)}
        query = {
            **examples,
            "text": text,
            "keywords": keywords,
            "vector": vector,
            "crop": crop,
            "page": page,
            "match": match,
            "lens": lens,
            **options,
        }
        query |= {"unlike_text": unlike_text, "text_weight": text_weight}
        given = {name: value for name, value in query.items() if value is not None}
        file = None if picture is None else read_picture(picture)
        return Results(self._backend, self.name, self._backend.search(self.name, given, file))

    def search_batch(self, queries: Iterable[Mapping[str, Any]], **common: Any) -> list[Results]:
        """Run any number of searches in few calls, and return the first page of each.

        A query holds arguments of `search`, but no picture. `common` are arguments for all of them.

        >>> [page.ids for page in photos.search_batch([{"like": "red-0"}, {"like": "blue-0"}], filter={"$id": "red-1"})]
        [['red-1'], ['red-1']]
        """
        bodies = [{**common, **query} for query in queries]
        for body in bodies:
            body |= {name: ids_of(body[name]) for name in ("like", "unlike") if body.get(name) is not None}
        # A batch takes no more than a public key's may, even at the largest `k` among them.
        most_k = max([100, *(body["k"] for body in bodies if isinstance(body.get("k"), int))])
        size = max(limits.RESULTS_A_BATCH // limits.PUBLIC_BATCH_SHARE // most_k, 1)
        batches = ({"queries": bodies[start : start + size]} for start in range(0, len(bodies), size))
        pages = (page for batch in batches for page in self._backend.search_batch(self.name, batch))
        return [Results(self._backend, self.name, page) for page in pages]

    def resume(self, search_id: str, **options: Unpack[PageKeywords]) -> Results:
        """Rank an earlier search again with all its marks, also in another process.

        >>> photos.resume(results.search_id).ids == results.ids
        True
        """
        return self.feedback(search_id, **options)

    def feedback(
        self,
        search_id: str,
        relevant: ImageRefs = (),
        irrelevant: ImageRefs = (),
        *,
        unmark: ImageRefs = (),
        **options: Unpack[PageKeywords],
    ) -> Results:
        """Add marks to a search that is known by its id, as `Results.feedback` does.

        >>> "red-1" in photos.feedback(results.search_id, relevant="red-1").ids
        False
        """
        search = Results(
            self._backend, self.name, {"search_id": search_id, "results": [], "next_cursor": None}
        )
        return search.feedback(relevant, irrelevant, unmark=unmark, **options)

    def search_info(self, search_id: str) -> SearchInfo:
        """Return a search's query, options and marks.

        >>> _ = results.feedback(relevant="red-1")
        >>> photos.search_info(results.search_id).relevant
        ['red-1']
        """
        return self._backend.search_info(self.name, search_id)

    def delete_search(self, search_id: str) -> None:
        """Delete a search with its uploaded picture and its marks. Only an admin deletes other API keys' marks.

        >>> _ = results.feedback(relevant="red-1")
        >>> photos.delete_search(results.search_id)
        >>> list(photos.marks())
        []
        """
        self._backend.delete_search(self.name, search_id)

    def import_folder(self, folder: FilePath, **options: Unpack[ImportOptions]) -> Job:
        """Start a job that synchronises the collection with a folder. Files are read in place, never changed.

        `labels` is a CSV or .xlsx file with a column `path`, or `path_column`, whose other columns become metadata.
        The cells of `list_columns` hold lists. `encoding` is for a CSV file not in Unicode. `exclude` has patterns of
        names to leave out, `prune` deletes the images of missing files for good, and `retry` opens skipped files again.
        With a server, `folder` and `labels` are paths on the server, within LIKELENS_IMPORT_ROOTS.

        >>> photos.import_folder("photos", labels="labels.csv").wait()["added"]
        2
        >>> [Path(image.source).name for image in photos.images({"kind": "cat"})]
        ['1.jpg']
        """
        return Job(self._backend, self._backend.start_import(self.name, {"folder": folder, **options}))

    def sync_folder(
        self,
        folder: FilePath,
        *,
        features: str | None = None,
        progress: Progress = False,
        ray: str | None = None,
        **options: Unpack[ImportOptions],
    ) -> dict[str, Any]:
        """Create the collection if need be, import a folder, and return the summary, as `likelens import` does.

        The options are those of `import_folder`. On a data folder this is no job: Ctrl-C stops it, and the same call
        resumes. Only there can `ray` give the address of a Ray cluster that reads the files.

        >>> client.collection("trip").sync_folder("photos", features="classic", progress=True)["added"]
        2
        """
        if self._backend.is_local:
            with reporting(progress, "Importing") as report:
                new, labels = {"name": self.name, "features": features}, options.pop("labels", None)
                rest = {**options, "ray": ray}
                how = {name: rest.pop(name, None) for name in LabelOptions.model_fields}
                return self._backend.sync_folder(new, folder, labels, how, rest, report)
        if ray:
            raise BadRequest("A server's import cannot use Ray. Run `likelens import --ray` beside it.", 422)
        self._create(features)
        return self.import_folder(folder, **options).wait(progress=progress)

    def change_features(self, features: str, *, details: bool | None = None) -> Job:
        """Start a job that extracts other features, swaps them in and retrains the lenses. Searches go on meanwhile.

        `details` overrules the new features' default.

        >>> photos.change_features("shape").wait()["features"]
        'shape'
        """
        return Job(
            self._backend,
            self._backend.change_features(self.name, {"features": features, "details": details}),
        )

    def change_details(self, details: bool = True) -> Job:
        """Start a job that adds what `match="detail"` needs to every image, or removes it. Searches go on meanwhile.

        Details need siglip2, siglip or dinov2 features. The first two have them by default.

        >>> photos.change_details(False).wait()["details"]
        False
        """
        return Job(self._backend, self._backend.change_details(self.name, {"details": details}))
