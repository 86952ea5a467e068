"""A collection's methods for tags, albums and saved searches."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

from likelens.app.client.inputs import ImageRefs, Picture, ids_of, read_picture
from likelens.app.client.listing import Listing, listing_of
from likelens.app.client.methods.handle import CollectionHandle
from likelens.app.client.results import Results
from likelens.app.schemas.search import SavedSearch
from likelens.app.schemas.tags import ReviewItem, TagInfo, TagScore


class TagMethods(CollectionHandle):
    """The part of `Collection` that is about tags."""

    def save_tag(
        self,
        name: str,
        search: Results | str | None = None,
        *,
        text: str | None = None,
        like: ImageRefs = (),
        field: str | None = None,
        value: str | float | bool | None = None,
        lens: str | None = None,
        new: bool = False,
    ) -> TagInfo:
        """Make a tag from a search or its id; from `text` or the images in `like`; or from a metadata `field`.

        The search's marks, later ones too, define the tag. With a field, the images that have `value` in it are
        members, and those with another value are not. A tag of that name is replaced, unless `new` forbids it.

        >>> better = results.feedback(relevant=["red-0", "red-1"], irrelevant="blue-0")
        >>> photos.save_tag("warm", better).relevant
        2
        >>> photos.save_tag("cold", field="colour", value="blue").count
        4
        """
        search_id = search.search_id if isinstance(search, Results) else search
        body = {
            "search_id": search_id,
            "text": text,
            "like": ids_of(like) or None,
            "field": field,
            "value": value,
        }
        return self._backend.put_tag(self.name, name, body | {"lens": lens, "new": new})

    def save_album(self, name: str, images: ImageRefs = (), *, new: bool = False) -> TagInfo:
        """Make an album: a tag that holds these images and learns nothing. `mark_tag` adds and removes images.

        >>> photos.save_album("best", ["red-0", "blue-2"]).count
        2
        >>> [image.id for image in photos.images({"$tag": "best"})]
        ['red-0', 'blue-2']
        """
        return self._backend.put_tag(self.name, name, {"album": ids_of(images), "new": new})

    def tag(self, name: str) -> TagInfo:
        """Return a tag's `count` and expected `precision`, and in `remaining` how many members are not marked yet.

        >>> _ = photos.save_tag("warm", like=["red-0", "red-1"])
        >>> left = photos.tag("warm").remaining
        >>> left.low <= left.estimate <= left.high
        True
        """
        return self._backend.tag(self.name, name)

    def tags(self) -> list[TagInfo]:
        """List the tags and albums by name.

        >>> _ = photos.save_tag("warm", results)
        >>> [tag.name for tag in photos.tags()]
        ['warm']
        """
        return self._backend.tags(self.name)

    def mark_tag(
        self, name: str, relevant: ImageRefs = (), irrelevant: ImageRefs = (), *, unmark: ImageRefs = ()
    ) -> TagInfo:
        """Say which images belong to a tag or an album and which do not. Marks overrule the tag, and teach it.

        >>> _ = photos.save_album("best", "red-0")
        >>> photos.mark_tag("best", relevant=["red-1", "red-2"], unmark="red-0").count
        2
        """
        marks = {"relevant": ids_of(relevant), "irrelevant": ids_of(irrelevant), "unmark": ids_of(unmark)}
        self._backend.feedback(
            self.name, {"search_id": self.tag(name).search_id, **marks, "k": 1, "filter": {}}
        )
        return self.tag(name)

    def sample_tag(self, name: str, k: int = 20) -> Results:
        """Draw unmarked images at random. Marking them all, relevant or irrelevant, sharpens the tag's `remaining`.

        >>> _ = photos.save_tag("warm", like="red-0")
        >>> drawn = photos.sample_tag("warm", k=5)
        >>> red = [each for each in drawn if each.metadata["colour"] == "red"]
        >>> _ = drawn.feedback(relevant=red, irrelevant=[each for each in drawn if each not in red])
        """
        return Results(self._backend, self.name, self._backend.sample_tag(self.name, name, {"k": k}))

    def review(
        self, tags: str | Iterable[str], *, order: Literal["doubtful", "suspect"] = "doubtful", k: int = 20
    ) -> list[ReviewItem]:
        """List the most doubtful unmarked images of one tag, or of several that exclude each other.

        With `order="suspect"` it lists the marks and labels that look wrong instead.

        >>> _ = photos.save_tag("warm", like="red-0"), photos.save_tag("cold", like="blue-0")
        >>> [score.name for score in photos.review(["warm", "cold"], k=1)[0].tags]
        ['warm', 'cold']
        """
        names = [tags] if isinstance(tags, str) else list(tags)
        return self._backend.review(self.name, {"tags": names, "order": order, "k": k})

    def classify(self, picture: Picture) -> list[TagScore]:
        """Score a picture, or a first page, by every tag but the albums, the most probable first. Nothing is stored.

        >>> _ = photos.save_tag("warm", field="colour", value="red")
        >>> [(tag.name, tag.applies) for tag in photos.classify("photo.jpg")]
        [('warm', True)]
        """
        return self._backend.classify(self.name, read_picture(picture))

    def tags_of(self, id: str) -> list[TagScore]:
        """Return what every tag and album says of a stored image, the most probable first.

        >>> _ = photos.save_album("best", "red-0")
        >>> [tag.name for tag in photos.tags_of("red-0") if tag.applies]
        ['best']
        """
        return self._backend.tags_of(self.name, id)

    def rename_tag(self, name: str, new_name: str) -> TagInfo:
        """Give a tag a name that is free.

        >>> _ = photos.save_album("best", "red-0")
        >>> photos.rename_tag("best", "to print").name
        'to print'
        """
        return self._backend.rename_tag(self.name, name, {"name": new_name})

    def delete_tag(self, name: str) -> None:
        """Delete a tag. Its search stays with its marks, unless it is an album's.

        >>> _ = photos.save_tag("warm", results)
        >>> photos.delete_tag("warm")
        """
        self._backend.delete_tag(self.name, name)

    def searches(self) -> Listing[SavedSearch]:
        """Iterate over the searches that have marks or a tag, newest first. `resume` reopens one.

        An API key that is not an admin's sees only those that it started.

        >>> _ = results.feedback(relevant="red-1")
        >>> [search.relevant for search in photos.searches()]
        [1]
        """
        return listing_of(partial(self._backend.searches, self.name), list(SavedSearch.model_fields))
