"""One collection: searching it, and its images."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Unpack

from likelens.app.client.jobs import Job
from likelens.app.client.lenses import LensCalls
from likelens.app.client.pictures import batches, part_of, read_picture
from likelens.app.client.records import (
    CollectionInfo,
    DuplicateGroup,
    Image,
    Metadata,
    Outcome,
    PageOptions,
    Picture,
    SearchInfo,
    Upload,
    Vector,
)
from likelens.app.client.results import Ref, Refs, Results, give_feedback, ids_of, image_path
from likelens.app.client.transport import segment, to_json, without_none

_ITEMS_A_CALL = 500


class Collection(LensCalls):
    """A handle, from `Client.collection`. Making one calls nothing."""

    def info(self) -> CollectionInfo:
        return CollectionInfo.of(self._transport.get(self._path))

    def search(
        self,
        picture: Picture | None = None,
        *,
        like: Refs = (),
        unlike: Refs = (),
        text: str | None = None,
        vector: Vector | None = None,
        crop: tuple[float, float, float, float] | None = None,
        lens: str | None = None,
        **options: Unpack[PageOptions],
    ) -> Results:
        """By a picture of the caller's, stored images, words or a vector.

        `crop` is x, y, width and height, in fractions of `picture` or of the one image in `like`.
        """
        examples = {"like": ids_of(like), "unlike": ids_of(unlike)}
        query = without_none(
            {**examples, "text": text, "vector": vector, "crop": crop, "lens": lens, **options}
        )
        if picture is None:
            page = self._transport.call("POST", f"{self._path}/search", query, repeatable=True)
        else:
            form = {"files": {"file": read_picture(picture)}, "data": {"options": to_json(query)}}
            page = self._transport.call("POST", f"{self._path}/search/upload", repeatable=True, **form)
        return Results(self._transport, self._path, page)

    def resume(self, search_id: str, **options: Unpack[PageOptions]) -> Results:
        """The ranking of an earlier search, with all its marks."""
        return give_feedback(self._transport, self._path, {"search_id": search_id, **options})

    def search_info(self, search_id: str) -> SearchInfo:
        return SearchInfo.of(self._transport.get(f"{self._path}/searches/{segment(search_id)}"))

    def add(self, picture: Picture, id: str | None = None, metadata: Metadata | None = None) -> Image:
        """An id that exists is replaced, and keeps its marks."""
        file, item = part_of(Upload(picture, id, metadata))
        form = {"files": {"file": file}, "data": {"id": item["id"], "metadata": to_json(item["metadata"])}}
        return Image.of(self._transport.call("POST", f"{self._path}/images", repeatable=True, **form))

    def add_many(self, pictures: Iterable[Picture | Upload]) -> list[Outcome]:
        """In batches. A picture that the service refuses stops nothing; its outcome has the error."""
        outcomes: list[Outcome] = []
        for batch in batches(pictures):
            files, items = [("files", part.file) for part in batch], to_json([part.item for part in batch])
            path = f"{self._path}/images/batch"
            answer = self._transport.call("POST", path, repeatable=True, files=files, data={"items": items})
            outcomes += map(Outcome.of, answer["results"])
        return outcomes

    def put_vectors(
        self, ids: Iterable[str], vectors: Iterable[Vector], metadata: Iterable[Metadata] | None = None
    ) -> None:
        """Add or replace by id, in batches. `vectors` may be a matrix with a row for each id."""
        ids, vectors = list(ids), list(vectors)
        fields = [{}] * len(ids) if metadata is None else list(metadata)
        if not len(ids) == len(vectors) == len(fields):
            raise ValueError(f"There are {len(ids)} ids, {len(vectors)} vectors and {len(fields)} metadata.")
        items = [{"id": i, "vector": v, "metadata": m} for i, v, m in zip(ids, vectors, fields, strict=True)]
        for batch in _cut(items):
            self._transport.call("PUT", f"{self._path}/vectors", {"items": batch}, repeatable=True)

    def images(self, filter: Metadata | None = None) -> Iterator[Image]:
        """In the order in which they were added, fetched as they are needed."""
        query = {"filter": to_json(filter or {}), "limit": _ITEMS_A_CALL}
        return map(Image.of, self._transport.pages(f"{self._path}/images", "items", **query))

    def image(self, image: Ref, *, vector: bool = False) -> Image:
        """With `vector`, it has its `features`."""
        return Image.of(self._transport.get(image_path(self._path, image), vector=vector))

    def thumbnail(self, image: Ref) -> bytes:
        """A JPEG."""
        return self._transport.send(
            "GET", f"{image_path(self._path, image)}/thumbnail", repeatable=True
        ).content

    def original(self, image: Ref) -> bytes:
        return self._transport.send(
            "GET", f"{image_path(self._path, image)}/original", repeatable=True
        ).content

    def edit(self, image: Ref, metadata: Metadata) -> Image:
        """Set these fields, and remove those that are None. Others stay."""
        path = image_path(self._path, image)
        return Image.of(self._transport.call("PATCH", path, {"metadata": metadata}, repeatable=True))

    def delete_images(self, images: Refs) -> None:
        """Ids that are unknown are passed over. An imported file stays in its folder."""
        for batch in _cut(ids_of(images)):
            self._transport.call("POST", f"{self._path}/images/delete", {"ids": batch}, repeatable=True)

    def duplicates(self) -> Iterator[DuplicateGroup]:
        for group in self._transport.pages(f"{self._path}/duplicates", "groups", limit=_ITEMS_A_CALL):
            yield DuplicateGroup.of(group, images=[Image.of(each) for each in group["images"]])

    def dismiss_duplicates(self, images: Refs) -> None:
        """Say that these are no duplicates of each other."""
        self._transport.call(
            "POST", f"{self._path}/duplicates/dismiss", {"ids": ids_of(images)}, repeatable=True
        )

    def import_folder(
        self, folder: str, *, exclude: Sequence[str] | None = None, prune: bool = False, retry: bool = False
    ) -> Job:
        """`folder` is on the server, within LIKELENS_IMPORT_ROOTS."""
        return self._start("import", {"folder": folder, "exclude": exclude, "prune": prune, "retry": retry})

    def change_features(self, features: str) -> Job:
        return self._start("features", {"features": features})


def _cut(items: list[Any]) -> Iterator[list[Any]]:
    return (items[start : start + _ITEMS_A_CALL] for start in range(0, len(items), _ITEMS_A_CALL))
