"""Checking that an archive's records agree with each other, and that their vectors and models can be used."""

from array import array
from collections.abc import Sequence

import numpy as np

from likelens.app.services.backup import archive_records as types
from likelens.app.services.backup.archive_file import Damaged
from likelens.app.services.validation import (
    is_valid_details,
    is_valid_lens,
    is_valid_transform,
    is_valid_vector,
)
from likelens.app.storage.queries.collections import DEFAULT_LENS
from likelens.app.storage.queries.content.regions import Details
from likelens.core.layout import EMBEDDING


def require(condition: object, fault: str) -> None:
    """Raise `Damaged` unless the condition holds."""
    if not condition:
        raise Damaged(fault)


class ArchiveChecker:
    """A checker of an archive's records, which it is given member by member."""

    def __init__(self, manifest: types.Manifest) -> None:
        self._manifest, self._unseen = manifest, set(manifest.collections)
        self._current: _CollectionChecker | None = None

    def add(self, records: Sequence[types.Record]) -> None:
        """Check a member's records against all before them."""
        if isinstance(first := records[0], types.CollectionRecord):
            require(len(records) == 1 and first.name in self._unseen, "the manifest lists no such collection")
            if self._current:
                self._current.finish()
            self._unseen.remove(first.name)
            self._current = _CollectionChecker(self._manifest, first)
        elif not isinstance(first, types.ApiKeyRecord):
            if self._current is None:
                raise Damaged("it belongs to no collection")
            self._current.add(records)

    def finish(self) -> None:
        """Check that nothing is missing."""
        if self._current:
            self._current.finish()
        require(not self._unseen, f"it lacks the collections {', '.join(sorted(self._unseen))}")


class _CollectionChecker:
    """What the records of one collection have defined so far, for later ones to refer to."""

    def __init__(self, manifest: types.Manifest, collection: types.CollectionRecord) -> None:
        self._manifest, self._collection = manifest, collection
        self._keys, self._soft_deleted = array("q"), 0
        self._with_details = 0
        self._ids: dict[str, set[int | str]] = {"folder_id": set(), "lens_id": set(), "search_id": set()}
        self._lenses: dict[int, types.LensRecord] = {}
        self._usable_versions: set[tuple[int, int]] = set()

    def add(self, records: Sequence[types.Record]) -> None:
        for name in type(records[0]).model_fields:
            values = (getattr(record, name) for record in records)
            if name in self._ids:
                require(set(values) - {None} <= self._ids[name], f"a {name} refers to nothing")
            elif name in ("image_key", "first_key", "second_key"):
                require(np.isin(list(values), self._keys).all(), f"a {name} refers to no image")
        for record in records:
            self._check(record)

    def _check(self, record: types.Record) -> None:
        layout = self._collection.layout
        match record:
            case types.ImageRecord():
                self._check_image(record)
            case types.RegionsRecord():
                is_valid = is_valid_details(Details(record.vectors, record.keypoints), layout)
                require(
                    is_valid and record.space == self._collection.region_space,
                    "an image's details are damaged",
                )
                self._with_details += 1
            case types.TransformRecord():
                require(is_valid_transform(record.model, layout), "the feature transform is damaged")
            case types.FolderRecord():
                self._define("folder_id", record.id)
            case types.LensRecord():
                self._define("lens_id", record.id)
                self._lenses[record.id] = record
            case types.LensVersionRecord():
                lens = self._lenses[record.lens_id]
                require(record.version <= lens.latest, "a version is later than its lens's latest")
                if record.space == layout.space:
                    require(is_valid_lens(record.model, layout), f"the lens {lens.name!r} is damaged")
                    self._usable_versions.add((lens.id, record.version))
            case types.SearchRecord():
                self._define("search_id", record.id)
                embedding = next((group.size for group in layout.groups if group.name == EMBEDDING), -1)
                whole = embedding if record.options.get("match") == "detail" else layout.width
                for stored, width in ((record.vector, whole), (record.direction, embedding)):
                    is_used = stored is not None and record.space == layout.space
                    require(not is_used or is_valid_vector(stored, width), "a query's vector is damaged")

    def _check_image(self, image: types.ImageRecord) -> None:
        first, last, collection = self._manifest.first_key, self._manifest.last_key, self._collection
        require(0 < first <= image.key <= last, "a key lies outside those of the manifest")
        require((image.sha256 is None) == (collection.features == "vectors"), "an image is of the wrong kind")
        is_valid = image.soft_deleted or is_valid_vector(image.vector, collection.layout.width)
        require(is_valid, f"the vector of {image.id!r} is damaged")
        self._soft_deleted += image.soft_deleted
        self._keys.append(image.key)

    def _define(self, reference: str, id: int | str) -> None:
        require(id not in self._ids[reference], f"the id {id!r} is given twice")
        self._ids[reference].add(id)

    def finish(self) -> None:
        name, lenses = self._collection.name, self._lenses.values()
        count, size = len(self._keys) - self._soft_deleted, self._manifest.collections[name]
        require(count == size, f"{name!r} has {count:,} images instead of {size:,}")
        has_details = self._collection.region_space is not None
        require(self._with_details == count * has_details, f"some images of {name!r} lack their details")
        require(any(lens.name == DEFAULT_LENS for lens in lenses), f"{name!r} has no default lens")
        for lens in lenses:
            is_there = not lens.live or (lens.id, lens.live) in self._usable_versions
            require(is_there, f"the live version of the lens {lens.name!r} is missing")
