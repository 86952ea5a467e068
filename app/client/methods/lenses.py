"""A collection's methods for lenses, and for the marks that they learn from."""

from functools import partial
from pathlib import Path
from typing import Unpack

from likelens.app.client.inputs import FilePath, ImageRefs, MarkFilter, ids_of
from likelens.app.client.jobs import Job
from likelens.app.client.listing import Listing, listing_of
from likelens.app.client.methods.handle import CollectionHandle
from likelens.app.schemas.lenses import LensInfo
from likelens.app.schemas.marks import Mark
from likelens.app.schemas.search import SearchInfo


class LensMethods(CollectionHandle):
    """The part of `Collection` that is about lenses and marks."""

    def lenses(self) -> list[LensInfo]:
        """List the lenses, each with its live version and the held-out figures of all its versions.

        >>> [(lens.name, lens.live) for lens in photos.lenses()]
        [('default', 0)]
        """
        return self._backend.lenses(self.name)

    def retrain(self, lens: str = "default", *, field: str | None = None, new: bool = False) -> Job:
        """Start learning a lens from its marks. It goes live only if it is better; a new name makes a new lens.

        With `field`, it also learns that images with the same value of that metadata field are alike. The lens
        keeps the field for later retrainings, until `field=""` takes it off. With `new`, a name that is taken
        raises `Conflict`.

        >>> outcome = photos.retrain("by-colour", field="colour", new=True).wait()
        >>> outcome["lens"], outcome["went_live"]  # eight images are too few
        ('by-colour', False)
        """
        return Job(
            self._backend, self._backend.retrain(self.name, {"lens": lens, "field": field, "new": new})
        )

    def retrain_from_pairs(
        self, file: FilePath, lens: str = "default", *, field: str | None = None, new: bool = False
    ) -> Job:
        r"""Start a retraining that also learns from a CSV file with the columns first, second and similar.

        >>> _ = Path("pairs.csv").write_text("first,second,similar\nred-0,red-1,1\nred-0,blue-0,0\n")
        >>> _ = photos.retrain_from_pairs("pairs.csv").wait()
        >>> photos.lenses()[0].pairs
        2
        """
        pairs = Path(file).expanduser().read_bytes()
        return Job(
            self._backend, self._backend.retrain(self.name, {"lens": lens, "field": field, "new": new}, pairs)
        )

    def roll_back(self, lens: str = "default", version: int | None = None) -> LensInfo:
        """Put a stored version of a lens live: by default the one before the live one. Version 0 is untrained.

        >>> photos.roll_back(version=0).live
        0
        """
        return self._backend.roll_back(self.name, lens, {"version": version})

    def delete_lens(self, lens: str) -> None:
        """Delete a lens, with its searches and their marks.

        >>> _ = photos.retrain("trial").wait()
        >>> photos.delete_lens("trial")
        """
        self._backend.delete_lens(self.name, lens)

    def save_marks(
        self, search_id: str, *, relevant: ImageRefs = (), irrelevant: ImageRefs = (), unmark: ImageRefs = ()
    ) -> SearchInfo:
        """Store marks without ranking again, and return the search with all its marks. Unknown ids are ignored.

        >>> photos.save_marks(results.search_id, relevant=["red-1", "gone"]).relevant
        ['red-1']
        """
        changes = {"relevant": ids_of(relevant), "irrelevant": ids_of(irrelevant), "unmark": ids_of(unmark)}
        return self._backend.save_marks(self.name, search_id, changes)

    def marks(self, **selection: Unpack[MarkFilter]) -> Listing[Mark]:
        """Iterate over the marks, or those of a `lens`, `search_id`, `image_id` or `key_id`.

        An API key that is not an admin's sees only its own.

        >>> _ = results.feedback(relevant="red-1", irrelevant="blue-1")
        >>> photos.marks().to_pandas()[["image_id", "relevant"]].values.tolist()
        [['red-1', True], ['blue-1', False]]
        """

        return listing_of(partial(self._backend.marks, self.name, dict(selection)), list(Mark.model_fields))

    def delete_marks(self, **selection: Unpack[MarkFilter]) -> int:
        """Delete the marks of a `lens`, `search_id`, `image_id` or `key_id`, and return how many there were.

        A lens keeps what it learned from them until it is retrained or rolled back.

        >>> _ = results.feedback(relevant="red-1")
        >>> photos.delete_marks(search_id=results.search_id)
        1
        """
        return self._backend.delete_marks(self.name, dict(selection))
