"""Which collections have details, and extracting a picture's."""

from collections.abc import Callable

from likelens.app.errors import Conflict
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.regions import Details
from likelens.core.arrays import Vector
from likelens.core.details.codes import encode
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import FEATURE_SETS, Extractor
from likelens.core.images.decode import Picture
from likelens.core.keypoints.codes import KEYPOINT_SIDE

_WITH_DETAILS = [each.name for each in FEATURE_SETS.values() if each.details != "never"]
_CHOICES = f"{', '.join(_WITH_DETAILS[:-1])} or {_WITH_DETAILS[-1]}"


def can_have_details(features: str) -> bool:
    """Tell whether these features give region vectors."""
    return features in _WITH_DETAILS


def region_space_for(features: str, details: bool | None) -> str | None:
    """Name the space of the details that go with these features, if any. `details` is None for their default."""
    if not can_have_details(features):
        if details:
            raise BadInput(f"Details need {_CHOICES} features, not {features}.")
        return None
    chosen = FEATURE_SETS[features]
    is_wanted = chosen.details == "by default" if details is None else details
    return f"{chosen.layout.space}+details/1" if is_wanted else None


def require_details(collection: Collection) -> None:
    """Raise `Conflict`, with the way out, if a collection has no details."""
    if collection.region_space is None:
        collection.require_pictures()
        name = collection.name
        way_out = (
            f"To add them: likelens collections details {name}"
            if can_have_details(collection.features)
            else f"They need {_CHOICES} features; to switch: likelens collections features {name} {_WITH_DETAILS[0]}"
        )
        raise Conflict(
            f"The collection {name!r} has no details, so it matches only whole pictures. {way_out}"
        )


def extract_with_details(
    extractor: Extractor, picture: Picture, decoded: Callable[[int], Picture]
) -> tuple[Vector, Details | None]:
    """Extract a picture's vector, and its details if the extractor's collection has them.

    `decoded` gives the picture at another size, for features whose own is too small for keypoints.
    """
    if extractor.extract_with_regions is None:
        return extractor.extract(picture.pixels), None
    from likelens.core.keypoints.extraction import extract_keypoints  # it loads Numba

    vector, regions = extractor.extract_with_regions(picture.pixels)
    if extractor.side < KEYPOINT_SIDE and picture.pixels.width < picture.width:
        picture = decoded(KEYPOINT_SIDE)
    return vector, Details(encode(regions), extract_keypoints(picture.pixels))
