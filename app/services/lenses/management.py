"""Listing, retraining, rolling back and deleting lenses."""

from likelens.app.errors import Conflict, NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.lenses import LensInfo, Retraining
from likelens.app.services.filtering import require_field
from likelens.app.services.jobs import enqueue_retraining
from likelens.app.services.lenses.forgetting import flag_if_withdrawn, labels_of
from likelens.app.services.lenses.pair_files import read_pairs
from likelens.app.services.search.store import delete_recent_searches
from likelens.app.storage.database import Connection
from likelens.app.storage.fields import escaped
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_collection, with_each_lens
from likelens.app.storage.queries.feedback import lenses
from likelens.app.storage.queries.feedback.marks import count_marks
from likelens.app.storage.queries.feedback.tags import names_on_lens


def list_lenses(runtime: Runtime, name: str) -> list[LensInfo]:
    """Describe a collection's lenses, oldest first."""
    with runtime.database.snapshot() as connection:
        find_collection(connection, name)
        return [_describe(connection, each) for each in with_each_lens(connection, name)]


def start_retraining(runtime: Runtime, name: str, wanted: Retraining, pair_file: bytes | None = None) -> str:
    """Queue the retraining of a lens, which is created if it is new, and return the job's id.

    A file of labelled pairs replaces the lens's earlier one.
    """
    if wanted.field:
        require_field(runtime, name, escaped(wanted.field))
    labelled = None if pair_file is None else sorted(read_pairs(runtime, runtime.collection(name), pair_file))
    with runtime.database.write() as connection:
        lens = wanted.lens or DEFAULT_LENS
        if wanted.new and lens in (each.lens for each in with_each_lens(connection, name)):
            raise Conflict(f"There is already a lens {lens!r}. Choose another name, or retrain that one.")
        collection = lenses.ensure_lens(connection, name, lens)
        before = labels_of(connection, collection.lens_id)
        if wanted.field is not None:
            lenses.set_label_field(connection, collection.lens_id, wanted.field or None)
        if labelled:
            lenses.replace_pairs(connection, collection.lens_id, labelled)
        flag_if_withdrawn(connection, collection.lens_id, before)
        return enqueue_retraining(connection, collection, collection.lens)


def roll_back(runtime: Runtime, name: str, lens: str, version: int | None) -> LensInfo:
    """Put a stored version live: by default the one before the live one, and 0 for no learning at all."""
    with runtime.database.write() as connection:
        collection = find_collection(connection, name, lens)
        trained = lenses.versions_of(connection, collection.lens_id)
        spaces = {0: collection.layout.space} | {each.version: each.space for each in trained}
        usable = [number for number, space in spaces.items() if space == collection.layout.space]
        if version is None:
            version = max((number for number in usable if number < collection.lens_version), default=None)
        if version is None:
            raise Conflict(f"The lens {lens!r} is untrained, so there is nothing to roll back.")
        if version not in spaces:
            raise NotFound(f"The lens {lens!r} has no version {version}; it has {sorted(spaces)}.")
        if version not in usable:
            raise Conflict(
                f"Version {version} was learned on other features ({spaces[version]}). Retrain instead."
            )
        lenses.set_live_version(connection, collection.lens_id, version)
        return _describe(connection, find_collection(connection, name, lens))


def delete_lens(runtime: Runtime, name: str, lens: str) -> None:
    """Delete a lens with its searches and their marks."""
    if lens == DEFAULT_LENS:
        raise Conflict("Every collection keeps its `default` lens. Roll it back to version 0 instead.")
    with runtime.room_to_delete():
        with runtime.database.write() as connection:
            collection = find_collection(connection, name, lens)
            if tags := names_on_lens(connection, collection.lens_id):
                raise Conflict(
                    f"The tag {tags[0]!r} learns through the lens {lens!r}. Delete its tags first."
                )
            lenses.delete_lens(connection, collection.lens_id)
        delete_recent_searches(runtime, collection, lens_only=True)


def _describe(connection: Connection, collection: Collection) -> LensInfo:
    id = collection.lens_id
    return LensInfo(
        name=collection.lens,
        live=collection.lens_version,
        field=lenses.label_field(connection, id),
        marks=count_marks(connection, id),
        pairs=lenses.count_pairs(connection, id),
        versions=lenses.versions_of(connection, id),
    )
