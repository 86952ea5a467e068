"""Turning a request's query and options into a `Search`."""

import io
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO, cast

import numpy as np

from likelens.app.errors import NotFound
from likelens.app.index.filters.parsing import parse_filter
from likelens.app.runtime import Runtime
from likelens.app.schemas.search import PageOptions, Query
from likelens.app.services.images.details import require_details
from likelens.app.services.images.management import locate
from likelens.app.services.images.pictures import decode_stored, open_original, preview_scale
from likelens.app.services.inputs import check_dimensions, check_vectors
from likelens.app.services.search.words import word_options
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_collection
from likelens.app.storage.queries.content.images import image_files, keys_in, known_keys, to_bytes
from likelens.app.storage.queries.feedback.searches import Search, SearchOptions, new_search_id
from likelens.app.tracing import Stage
from likelens.core.details.ranking import summary_of
from likelens.core.errors import BadInput
from likelens.core.features.catalogue import reads_text
from likelens.core.images.decode import THUMBNAIL_SIDE, Crop, decode, thumbnail
from likelens.core.keypoints.codes import QUERY_SIDE
from likelens.core.layout import EMBEDDING, Group
from likelens.core.measures.table import get_measure

_PAGE_OPTIONS = tuple(PageOptions.model_fields)


def check_options(options: PageOptions) -> None:
    """Reject a malformed filter or an unknown measure, before anything is stored."""
    parse_filter(options.filter)
    if options.measure is not None:
        get_measure(options.measure)


def merge_options(earlier: SearchOptions, request: PageOptions) -> SearchOptions:
    """Apply the options that a request gives on top of a search's earlier ones."""
    given = {name: value for name in _PAGE_OPTIONS if (value := getattr(request, name)) is not None}
    cleared = {"measure": None} if request.method else {}
    return cast(SearchOptions, {**earlier, **cleared, **given})


def look_up(
    runtime: Runtime, name: str, lens: str | None, queries: Sequence[Query]
) -> tuple[Collection, dict[str, int]]:
    """Read the collection, and the keys of those of its images that the queries name."""
    ids = [id for query in queries for id in (*(query.like or ()), *(query.unlike or ()))]
    with runtime.database.read() as connection:
        collection = find_collection(connection, name, lens or DEFAULT_LENS)
        return collection, known_keys(connection, collection, ids)


def new_search(
    runtime: Runtime,
    collection: Collection,
    query: Query,
    known: dict[str, int],
    upload: BinaryIO | None,
    key_id: str | None,
) -> Search:
    """Validate a query and extract its vectors, given the keys that `look_up` found. Nothing is stored yet."""
    like, unlike = list(dict.fromkeys(query.like or ())), list(dict.fromkeys(query.unlike or ()))
    if not (like or upload or query.text or query.keywords or query.vector is not None):
        raise BadInput(
            "There is nothing to search by. Give `like`, `text`, `keywords` or `vector`, or upload a picture."
        )
    if both := set(like) & set(unlike):
        raise BadInput(f"The image {min(both)!r} is in both `like` and `unlike`.")
    if query.crop and not upload and len(like) != 1:
        raise BadInput("A crop needs an uploaded picture, or exactly one id in `like`.")
    if query.vector is not None and (upload or query.crop or query.text):
        raise BadInput("A `vector` cannot be combined with an upload, a crop or a text.")
    if query.page and not upload:
        raise BadInput(
            "`page` chooses a page of an uploaded file. For the next page of results, send `cursor`."
        )
    keys = keys_in(known, collection, like + unlike)

    options = merge_options({"uploaded": True} if upload else {}, query)
    if details := query.match == "detail":
        require_details(collection)
        if query.vector is not None or not (like or upload or query.text):
            raise BadInput(
                "A detail search needs a picture, `like` or `text` to look for, and takes no `vector`."
            )
        options["match"] = "detail"
    options |= word_options(runtime, collection, query)
    vector = direction = picture = None
    crop = None
    if query.keywords:
        options["keywords"] = query.keywords
    if query.crop:
        options["crop"] = query.crop.model_dump()
        crop = Crop(**options["crop"])
    if upload:
        vector, picture, pages = _extract(runtime, collection, upload, crop, details, query.page)
        if pages:
            options |= {"page": query.page or 1, "pages": pages}
    elif crop:
        with open_original(runtime, image := locate(runtime, collection.name, like[0])) as source:
            vector, *_ = _extract(runtime, collection, source, crop, details, image.page)
    if query.text:
        with Stage("extract"):
            direction = to_bytes(runtime.text_encoder(collection)(query.text))
    if query.vector is not None:
        vector, direction = _given_vector(collection, query.vector)
    now = time.time()
    id = new_search_id(now)
    liked, unliked = keys[: len(like)], keys[len(like) :]
    space = collection.layout.space
    return Search(
        id,
        collection.lens_id,
        liked,
        unliked,
        query.text,
        options,
        now,
        space,
        vector,
        direction,
        picture,
        key_id,
    )


def picture_of(runtime: Runtime, search: Search, *, as_preview: bool = False) -> bytes | None:
    """Return a thumbnail of the search's upload or crop, if it has one.

    A stored image's crop is cut anew each time, so that deleting the image leaves no copy. `as_preview` gives
    it no more detail than the image's preview has.
    """
    if not (search.crops_stored_image and search.like_keys):
        return search.picture
    with runtime.database.read() as connection:
        image = image_files(connection, search.like_keys[:1]).get(search.like_keys[0])
    with suppress(NotFound):
        if image is not None:
            crop = Crop(**search.options["crop"])
            picture = decode_stored(runtime, image, THUMBNAIL_SIDE, crop)
            longer = max(crop.width * picture.width, crop.height * picture.height)
            side = longer * preview_scale(picture.width, picture.height) if as_preview else longer
            return thumbnail(picture, min(THUMBNAIL_SIDE, side + 1))
    return None


def in_current_space(runtime: Runtime, collection: Collection, search: Search) -> Search:
    """Extract a search's vectors again if the collection's features have changed. A caller's own is lost."""
    if search.finds_details:
        require_details(collection)
    lacks_crop = search.crops_stored_image and search.vector is None  # its file was missing at the change
    if search.space == collection.layout.space and not lacks_crop:
        return search
    vector = direction = None
    if picture := picture_of(runtime, search):
        vector, *_ = _extract(runtime, collection, io.BytesIO(picture), None, search.finds_details)
    if search.text and reads_text(collection.features):
        direction = to_bytes(runtime.text_encoder(collection)(search.text))
    return replace(search, space=collection.layout.space, vector=vector, direction=direction)


def _extract(
    runtime: Runtime,
    collection: Collection,
    source: BinaryIO,
    crop: Crop | None,
    details: bool,
    page: int | None = None,
) -> tuple[bytes, bytes, int | None]:
    """Give a query's vector, a small copy of its picture, and how many pages its file has."""
    extractor = runtime.extractor(collection)
    with Stage("extract"):
        if details and extractor.extract_with_regions:
            picture = decode(source, QUERY_SIDE, crop, page)  # its copy must do for keypoints
            summary = summary_of(extractor.extract_with_regions(picture.pixels)[1])
            return to_bytes(summary), thumbnail(picture, 2 * QUERY_SIDE), picture.pages
        picture = decode(source, extractor.side, crop, page)
        return to_bytes(extractor.extract(picture.pixels)), thumbnail(picture), picture.pages


def _given_vector(collection: Collection, values: list[float]) -> tuple[bytes | None, bytes | None]:
    """Encode a caller's vector as (whole vector, None), or as (None, embedding) if it is that group alone."""
    layout, row = collection.layout, np.frombuffer(struct.pack(f"{len(values)}d", *values))[None]
    embedding = next((group for group in layout.groups if group.name == EMBEDDING), None)
    if embedding and len(values) == embedding.size:
        stored = to_bytes(check_vectors(row, ["the query"], embedding)[0])
        return (stored, None) if embedding.size == layout.width else (None, stored)
    check_dimensions(len(values), layout.width, "The query's vector")
    return to_bytes(check_vectors(row, ["the query"], Group("", layout.width, normalise=True))[0]), None
