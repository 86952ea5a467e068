"""Files with pages in an import: grouping their images, and finding which image each page that was read has."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from likelens.app.runtime import Runtime
from likelens.app.services.images.pictures import Extracted
from likelens.app.services.imports.planning.replacements import Place, find_originals
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.content.folders import ImportedImage, appearances
from likelens.app.storage.queries.content.pages import skipped_pages_of


class Files(dict[int, list[ImportedImage]]):
    """The images of each file with pages, by the key of the one that stands for the file."""

    def representatives(self, images: Iterable[ImportedImage]) -> list[ImportedImage]:
        """Keep one image of each file, and note the others."""
        kept, first, seen = [], dict[object, int](), Counter[object]()
        for image in images:
            if image.page is not None:
                file = image.path, image.sha256, image.stat
                seen[file, image.page] += 1  # in two folders, two files can be alike in all of that
                key = first.setdefault((file, seen[file, image.page]), image.key)
                if key != image.key:
                    self[key].append(image)
                    continue
                self[key] = [image]
            kept.append(image)
        return kept

    def images_of(self, representatives: Iterable[ImportedImage]) -> list[ImportedImage]:
        """List all images of the files that these stand for."""
        return list(chain.from_iterable(self.get(image.key) or (image,) for image in representatives))


def deleted_pages(
    runtime: Runtime,
    collection: Collection,
    hashes: Mapping[bytes, str],
    earlier: Mapping[bytes, Sequence[ImportedImage]],
) -> set[Place]:
    """Find the pages that users deleted, of those files that have come back with the same bytes."""
    back = {path: sha256 for path, sha256 in hashes.items() if any(i.sha256 == sha256 for i in earlier[path])}
    with runtime.database.read() as connection:
        skipped = skipped_pages_of(connection, collection, back.values())
    return {(path, page) for path in back for page, why in skipped.get(back[path], {}).items() if why is None}


def find_earlier_images(
    runtime: Runtime, pictures: Mapping[Place, Extracted], earlier: Mapping[bytes, Sequence[ImportedImage]]
) -> dict[Place, ImportedImage]:
    """Find the image that each picture is a version of, among the `earlier` ones of its path.

    In an edited file, a page that looks the same keeps its image wherever it now stands. Any other page is
    compared with the one that had its number.
    """
    paths = {path for path, page in pictures if page}
    with runtime.database.read() as connection:
        looks = appearances(connection, [image.key for path in paths for image in earlier[path]])
    found: dict[Place, ImportedImage] = {}
    taken: set[int] = set()
    for used in ((0, 1), (1, 2), (2,)):  # of the hash, the number and the fingerprint
        free: dict[object, list[ImportedImage]] = defaultdict(list)
        for path in paths:
            for image in (each for each in earlier[path] if each.key not in taken and each.key in looks):
                traits: tuple[object, ...] = image.sha256, image.page or 1, looks[image.key][0]
                free[path, *(traits[at] for at in used)].append(image)
        for (path, page), picture in pictures.items():
            traits = picture.sha256, page, picture.fingerprint
            if (path, page) not in found and (alike := free.get((path, *(traits[at] for at in used)))):
                found[path, page] = alike.pop(0)
        taken = {image.key for image in found.values()}
    numbered: dict[Place, list[ImportedImage]] = defaultdict(list)
    for path in {path for path, _ in pictures}:
        for image in (each for each in earlier[path] if each.key not in taken):
            numbered[path, image.page or 1].append(image)
    rest = {place: picture for place, picture in pictures.items() if place not in found}
    return found | find_originals(
        runtime, rest, {(path, page): numbered[path, page or 1] for path, page in rest}
    )
