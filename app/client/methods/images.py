"""A collection's methods for adding, reading, editing and deleting images."""

import secrets
from collections.abc import Iterable, Iterator
from functools import partial

from likelens.app.client.inputs import (
    ImageRef,
    ImageRefs,
    Metadata,
    Picture,
    PictureFile,
    Upload,
    batches,
    id_of,
    ids_of,
    read_picture,
)
from likelens.app.client.listing import Listing, listing_of, pages
from likelens.app.client.methods.handle import CollectionHandle
from likelens.app.schemas.facets import Facets
from likelens.app.schemas.images import (
    Dismissal,
    DuplicateGroup,
    FileResult,
    ImageDetail,
    ImageInfo,
    Sort,
    Stored,
)

_FILES_PER_CALL = 32
_BYTES_PER_CALL = 32 << 20
_IDS_PER_CALL = 500


class ImageMethods(CollectionHandle):
    """The part of `Collection` that is about its images."""

    def add(self, picture: Picture, id: str | None = None, metadata: Metadata | None = None) -> Stored:
        """Store a copy of a picture. An image with the same id is replaced, and keeps its marks.

        Each page of a PDF or TIFF becomes an image, and the outcome's `pages` has their ids.

        >>> photos.add("photo.jpg", id="sku-1", metadata={"price": 20}).replaced
        False
        """
        return self._backend.add(self.name, *_prepared(Upload(picture, id, metadata)))

    def add_many(
        self, pictures: Iterable[Picture | Upload], *, skip_stored: bool = False
    ) -> list[FileResult]:
        """Store many pictures, in batches. One that is refused stops nothing: its outcome has an `error`.

        With `skip_stored`, one without an id is left out if an image has the same bytes and the same `path`.

        >>> outcomes = photos.add_many(Upload(path, id=path.name) for path in Path("photos").iterdir())
        >>> [outcome.error for outcome in outcomes]
        [None, None]
        """
        uploads = (each if isinstance(each, Upload) else Upload(each) for each in pictures)
        prepared = (_prepared(upload, needs_id=not skip_stored) for upload in uploads)
        outcomes: list[FileResult] = []
        for batch in batches(prepared, _FILES_PER_CALL, _BYTES_PER_CALL, lambda each: len(each[0].data)):
            files, items = zip(*batch, strict=True)
            outcomes += self._backend.add_many(self.name, files, list(items), skip_stored)
        return outcomes

    def images(
        self, filter: Metadata | None = None, *, sort: Sort = "added", seed: int = 0
    ) -> Listing[ImageInfo]:
        """Iterate over the images, or those that pass a filter.

        `sort` is `added` (as they were added), `newest` (the last added first), `taken` (the latest date taken first)
        or `random`, whose order `seed` decides.

        >>> [image.id for image in photos.images({"colour": "red"})]
        ['red-0', 'red-1', 'red-2', 'red-3']
        >>> next(photos.images(sort="newest")).id
        'blue-3'
        """
        order = {"sort": sort, "seed": seed}
        return listing_of(partial(self._backend.images, self.name, filter or {}, order), ["id"])

    def image(self, image: ImageRef, *, vector: bool = False) -> ImageDetail:
        """Return one image: `id`, `metadata`, `file`, `source`, and with `vector` its `features` by group.

        `source` is the file that an imported image is read from. A server tells it only to admin keys.

        >>> photos.image("red-0").metadata
        {'colour': 'red'}
        """
        return self._backend.image(self.name, id_of(image), vector)

    def get_images(self, images: ImageRefs, filter: Metadata | None = None) -> list[ImageInfo]:
        """Return those of the images that exist, and pass a filter if one is given.

        >>> [image.id for image in photos.get_images(["blue-1", "gone", "red-0"])]
        ['blue-1', 'red-0']
        """
        bodies = ({"ids": ids, "filter": filter} for ids in _id_batches(images))
        return [image for body in bodies for image in self._backend.get_images(self.name, body)]

    def facets(
        self, filter: Metadata | None = None, *, field: str | None = None, contains: str = "", limit: int = 20
    ) -> Facets:
        """Count the fields, values and folders of the images, or of those that pass a filter.

        Each field lists its `limit` most common values, or those that hold `contains` in any letter case.

        >>> [(each.value, each.count) for each in photos.facets(field="colour").fields[0].values]
        [('blue', 4), ('red', 4)]
        """
        return self._backend.facets(
            self.name, filter or {}, {"field": field, "contains": contains, "limit": limit}
        )

    def thumbnail(self, image: ImageRef) -> bytes:
        """Return an image's thumbnail, as JPEG.

        >>> _ = Path("small.jpg").write_bytes(photos.thumbnail(results[0]))
        """
        return self._backend.thumbnail(self.name, id_of(image))

    def preview(self, image: ImageRef) -> bytes:
        """Return a screen-sized JPEG of an image, with no metadata.

        >>> _ = Path("large.jpg").write_bytes(photos.preview(results[0]))
        """
        return self._backend.preview(self.name, id_of(image))

    def original(self, image: ImageRef) -> bytes:
        """Return the bytes of an image's file. A search key needs the grant `originals`.

        >>> photos.original("red-0") == Path("photo.jpg").read_bytes()
        True
        """
        return self._backend.original(self.name, id_of(image))

    def edit(self, image: ImageRef, metadata: Metadata) -> ImageInfo:
        """Set these metadata fields, and remove those that are None. Other fields stay.

        >>> photos.edit("red-0", {"stars": 5, "colour": None}).metadata
        {'stars': 5}
        """
        return self._backend.edit(self.name, id_of(image), {"metadata": metadata})

    def edit_many(self, images: ImageRefs, metadata: Metadata) -> int:
        """Do what `edit` does to many images, in batches, and return how many there were. Unknown ids are ignored.

        >>> photos.edit_many(photos.images({"colour": "red"}), {"stars": 5})
        4
        """
        bodies = ({"ids": ids, "metadata": metadata} for ids in _id_batches(images))
        return sum(self._backend.edit_many(self.name, body).edited for body in bodies)

    def delete_images(self, images: ImageRefs) -> None:
        """Delete images, in batches. Unknown ids are ignored, and an imported file stays in its folder.

        >>> photos.delete_images(photos.images({"colour": "blue"}))
        >>> photos.info().count
        4
        """
        for ids in _id_batches(images):
            self._backend.delete_images(self.name, {"ids": ids})

    def duplicates(self) -> Iterator[DuplicateGroup]:
        """Iterate over the groups of exact and near copies, each with its largest picture first.

        >>> _ = photos.add("photo.jpg", id="copy")
        >>> [sorted(image.id for image in group.images) for group in photos.duplicates()]
        [['copy', 'red-0']]
        """
        for page in pages(partial(self._backend.duplicates, self.name)):
            yield from page.groups

    def settle_duplicates(self, keep: ImageRef, delete: ImageRefs) -> ImageInfo:
        """Delete copies of an image, which gets their marks and the metadata that it lacks.

        Raises `Conflict`, and deletes nothing, if one of them is gone or is no copy any more.

        >>> _ = photos.add("photo.jpg", id="copy", metadata={"album": "spring"})
        >>> photos.settle_duplicates(keep="red-0", delete=["copy"]).metadata["album"]
        'spring'
        """
        return self._backend.settle_duplicates(self.name, {"keep": id_of(keep), "delete": ids_of(delete)})

    def dismiss_duplicates(self, images: ImageRefs) -> None:
        """Record that these images are not duplicates of each other.

        >>> _ = photos.add("photo.jpg", id="copy")
        >>> photos.dismiss_duplicates(["red-0", "copy"])
        >>> list(photos.duplicates())
        []
        """
        self._backend.dismiss_duplicates(self.name, {"ids": ids_of(images)})

    def dismissals(self) -> Listing[Dismissal]:
        """Iterate over the groups that were dismissed as not duplicates.

        >>> photos.dismiss_duplicates(["red-0", "red-1"])
        >>> [sorted(image.id for image in dismissal.images) for dismissal in photos.dismissals()]
        [['red-0', 'red-1']]
        """
        return listing_of(partial(self._backend.dismissals, self.name), ("id", "images"))

    def undo_dismissal(self, id: str) -> None:
        """Have a dismissal's images listed as duplicates again.

        >>> photos.dismiss_duplicates(["red-0", "red-1"])
        >>> [dismissal] = photos.dismissals()
        >>> photos.undo_dismissal(dismissal.id)
        >>> list(photos.dismissals())
        []
        """
        self._backend.undo_dismissal(self.name, id)


def _id_batches(images: ImageRefs) -> list[list[str]]:
    ids = list(dict.fromkeys(ids_of(images)))
    return [ids[start : start + _IDS_PER_CALL] for start in range(0, len(ids), _IDS_PER_CALL)]


def _prepared(upload: Upload, *, needs_id: bool = True) -> tuple[PictureFile, Metadata]:
    """Read the picture and choose its id here, so that a repeated call cannot store it twice."""
    fallback = secrets.token_hex(10) if needs_id else None
    id = fallback if upload.id is None or upload.id == "" else id_of(upload.id)
    return read_picture(upload.picture), {"id": id, "metadata": upload.metadata or {}}
