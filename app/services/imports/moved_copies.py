"""Files that are moved by copying and then deleting, with an import between the two."""

from collections import defaultdict
from collections.abc import Container, Set
from itertools import filterfalse

import sqlalchemy as sa

from likelens.app.services.imports import folders
from likelens.app.services.imports.scan import Stamp
from likelens.app.storage.database import Row
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.images import edit_images, remove_images
from likelens.app.storage.statements import in_list
from likelens.app.storage.tables import dismissals, images, lenses, marks, pairs, searches

_IS_NAMED = sa.or_(
    *(
        sa.exists().where(key == images.c.key)
        for key in (marks.c.image_key, pairs.c.first_key, pairs.c.second_key, dismissals.c.image_key)
    )
)
_IMAGES = sa.select(images, _IS_NAMED.label("is_named")).order_by(images.c.key)


def take_over_copies(
    connection: sa.Connection, collection: Collection, keys: Set[int], unsettled: Container[int]
) -> set[int]:
    """Of these images whose files are gone, one that users have worked on takes the file of a later, blank copy.

    Gives the keys of those that did. The copies' images are deleted. The `unsettled` are no copies any more.
    """
    absent = connection.execute(_IMAGES.where(in_list(images.c.key, keys))).all()
    alike = connection.execute(_IMAGES.where(in_list(images.c.sha256, {row.sha256 for row in absent})))
    copies = [
        row for row in alike if row.collection_id == collection.id and row.path and row.key not in unsettled
    ]
    if not copies:
        return set()
    named = (
        sa.select(searches.c.like_keys, searches.c.unlike_keys)
        .join(lenses)
        .filter_by(collection_id=collection.id)
    )
    examples = {key for like, unlike in connection.execute(named) for key in like + unlike}

    def has_work(image: Row) -> bool:
        return bool(image.is_named or image.key in examples or image.metadata != image.file_info)

    blank: dict[str, list[Row]] = defaultdict(list)
    for row in filterfalse(has_work, copies):
        blank[row.sha256].append(row)
    known = {folder.id: folder for folder in folders.known_folders(connection, collection)}
    edits, taken = {}, []
    for image in filter(has_work, absent):
        if (free := blank[image.sha256]) and free[-1].key > image.key:
            taken.append((copy := free.pop()).key)
            stamp = Stamp(copy.file_size, copy.modified_ns)
            edits[image.key] = folders.placed(known[copy.folder_id], copy.path, stamp, image.file_info, image)
    remove_images(connection, collection, taken, files_gone=True)
    edit_images(connection, collection, edits)
    return set(edits)
