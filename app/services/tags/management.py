"""Defining, describing, renaming and deleting tags."""

import time
from dataclasses import replace

from likelens.app import limits
from likelens.app.errors import Conflict
from likelens.app.index.transforms import changed_meanwhile, repeat_if_changed
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.schemas.search import Query
from likelens.app.schemas.tags import Remaining, TagDefinition, TagInfo
from likelens.app.services.search.marks import store_marks
from likelens.app.services.search.queries import look_up, new_search
from likelens.app.services.search.store import find_search, require_room
from likelens.app.services.tags.knowledge import labelled_keys
from likelens.app.services.tags.models import TagModel, load_model
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.auth.api_keys import may_teach
from likelens.app.storage.queries.collections import DEFAULT_LENS, Collection, find_collection
from likelens.app.storage.queries.feedback import searches, tags
from likelens.app.storage.queries.feedback.marks import marks_of
from likelens.app.storage.queries.feedback.searches import Search, new_search_id
from likelens.app.storage.queries.feedback.tags import TagRow
from likelens.core.errors import BadInput, TooLarge

_LABELS_AS_EXAMPLES = 12
"""So many of a field's members are the query of the tag's search, so that it can be opened like any other."""


@repeat_if_changed
def put_tag(runtime: Runtime, name: str, tag_name: str, wanted: TagDefinition, caller: Key) -> bool:
    """Define a tag, and tell whether it is new. One of that name is replaced, unless it is defined alike."""
    collection, search = _search_for(runtime, name, wanted, caller)
    labels = {"field": wanted.field, "value": wanted.value} if wanted.field else None
    with runtime.database.write() as connection:
        if find_collection(connection, name, collection.lens).lens_id != search.lens_id:
            raise changed_meanwhile(collection)
        existing = {tag.name: tag for tag in tags.tags_of(connection, collection)}
        if earlier := existing.get(tag_name):
            if wanted.new:
                raise _taken(tag_name)
            kept = searches.find_kept(connection, name, earlier.search_id)
            if kept and _is_alike(kept[1], search, earlier, wanted):
                return False
            _delete(connection, earlier, search.id)
        elif len(existing) >= limits.TAGS:
            raise TooLarge(f"A collection may have up to {limits.TAGS:,} tags. Delete some.")
        require_room(
            runtime, connection, search.key_id or caller.id, searches.keep_search(connection, search)
        )
        tags.insert_tag(connection, collection, tag_name, search.id, wanted.album is not None, labels)
        store_marks(runtime, connection, collection, search, wanted.album or (), (), (), caller, {})
    return earlier is None


def find_tags(runtime: Runtime, name: str, tag_names: list[str] | None = None) -> list[TagRow]:
    """Read some of a collection's tags, or all. Raises `NotFound` for an unknown one."""
    with runtime.database.read() as connection:
        collection = find_collection(connection, name)
        if tag_names is None:
            return tags.tags_of(connection, collection)
        return [tags.find_tag(connection, collection, each) for each in tag_names]


@repeat_if_changed
def describe_tags(runtime: Runtime, name: str, tag_names: list[str] | None = None) -> list[TagInfo]:
    """Describe some of a collection's tags, or all, with what they have found and how many are left."""
    return [_describe(load_model(runtime, name, tag)) for tag in find_tags(runtime, name, tag_names)]


def rename_tag(runtime: Runtime, name: str, tag_name: str, new_name: str) -> None:
    """Give a tag another name. Filters that have the old one stop working."""
    with runtime.database.write() as connection:
        collection = find_collection(connection, name)
        tag = tags.find_tag(connection, collection, tag_name)
        if any(each.name == new_name and each != tag for each in tags.tags_of(connection, collection)):
            raise _taken(new_name)
        tags.rename_tag(connection, tag.id, new_name)


def delete_tag(runtime: Runtime, name: str, tag_name: str) -> None:
    """Delete a tag. Its search stays with its marks, unless it is an album's."""
    with runtime.room_to_delete(), runtime.database.write() as connection:
        _delete(connection, tags.find_tag(connection, find_collection(connection, name), tag_name))


def _delete(connection: Connection, tag: TagRow, spared_search: str | None = None) -> None:
    tags.delete_tag(connection, tag.id)
    if (
        tag.album
        and tag.search_id != spared_search
        and not tags.names_on_searches(connection, [tag.search_id])
    ):
        searches.delete_kept(connection, tag.search_id)  # or a lens would learn that the picks are alike


def _is_alike(kept: Search, search: Search, tag: TagRow, wanted: TagDefinition) -> bool:
    """Tell whether a tag is defined as wanted already, so that repeating a call loses no marks."""
    if tag.album or wanted.album is not None or kept.lens_id != search.lens_id:
        return False
    if wanted.field:
        return repr(tag.labels) == repr({"field": wanted.field, "value": wanted.value})
    is_same_query = (kept.text, kept.like_keys) == (search.text, search.like_keys)
    return kept.id == search.id or (is_same_query and not (wanted.search_id or tag.labels or kept.vector))


def _taken(tag_name: str) -> Conflict:
    return Conflict(f"There is already a tag {tag_name!r}. Choose another name.")


def _search_for(runtime: Runtime, name: str, wanted: TagDefinition, caller: Key) -> tuple[Collection, Search]:
    """Find the search that a definition names, or make the one that it describes."""
    if wanted.search_id:
        collection, search = find_search(runtime, name, wanted.search_id)
        if search.finds_details:
            raise Conflict(
                "A tag is about whole pictures, and this search is for a detail. Search without `match`."
            )
        with runtime.database.read() as connection:
            is_liked = any(marks_of(connection, search.id).values())
            if not may_teach(connection, search.key_id):
                raise Conflict("This search is a visitor's, and an admin has not let that public key teach.")
        if not (is_liked or search.like_keys or search.vector or search.direction):
            raise Conflict(
                "A tag learns from pictures, and this search has none yet. Mark some as relevant first."
            )
        return collection, search
    if wanted.text or wanted.like:
        query = Query(text=wanted.text, like=wanted.like)
        collection, known = look_up(runtime, name, wanted.lens, [query])
        return collection, new_search(runtime, collection, query, known, None, caller.id)
    collection, now = runtime.collection(name, wanted.lens or DEFAULT_LENS), time.time()
    space = collection.layout.space
    empty = Search(
        new_search_id(now), collection.lens_id, [], [], None, {}, now, space, None, None, None, caller.id
    )
    if wanted.field is None:
        return collection, empty
    members, _ = labelled_keys(runtime, collection, {"field": wanted.field, "value": wanted.value})
    if not len(members):
        raise BadInput(
            f"No image of {name!r} has {wanted.value!r} in the field {wanted.field!r}. "
            "Letter case counts, and 1 is not '1'."
        )
    return collection, replace(empty, like_keys=members[:: 1 + len(members) // _LABELS_AS_EXAMPLES].tolist())


def _describe(model: TagModel) -> TagInfo:
    tag, (members, precision), (_, verdicts) = model.knowledge.tag, model.members, model.knowledge.known
    return TagInfo(
        name=tag.name,
        search_id=tag.search_id,
        album=tag.album,
        created=tag.created,
        **(tag.labels or {}),
        count=len(members),
        relevant=int(verdicts.sum()),
        irrelevant=int((~verdicts).sum()),
        remaining=Remaining(**model.remaining._asdict()),
        precision=precision,
        threshold=model.threshold,
    )
