"""Starting an export."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from likelens.app import limits
from likelens.app.errors import Forbidden
from likelens.app.runtime import Runtime
from likelens.app.schemas.exports import Export
from likelens.app.schemas.keys import Key
from likelens.app.services.exports.entries import choose
from likelens.app.services.exports.folders import folders_of
from likelens.app.services.exports.tables import table_of
from likelens.app.services.filtering import require_field
from likelens.core.errors import BadInput, TooLarge
from likelens.core.tabular.writing import require_parquet


def export_images(runtime: Runtime, name: str, wanted: Export, caller: Key) -> Iterator[bytes]:
    """Stream an export, with no more than the caller may see. A wrong request raises at once."""
    is_admin = caller.role == "admin"
    if wanted.links and not is_admin:
        raise Forbidden("Links name paths on the server, which only an admin key may see. Export copies.")
    if wanted.format == "parquet":
        require_parquet()
    chosen = choose(runtime, name, wanted, caller)
    if wanted.format == "xlsx":
        entries = list(islice(chosen.entries, limits.WORKBOOK_ROWS + 1))
        if len(entries) > limits.WORKBOOK_ROWS:
            raise TooLarge(
                f"A workbook takes up to {limits.WORKBOOK_ROWS:,} rows. Add a filter, or export CSV."
            )
        chosen = replace(chosen, entries=entries)
    if wanted.format != "tar":
        return table_of(runtime, chosen, wanted, with_source=is_admin and chosen.collection.holds_pictures)
    chosen.collection.require_pictures()
    if wanted.class_by:
        if wanted.class_by == "$tag":
            raise BadInput("For a folder for each tag, name the tags to export.")
        require_field(runtime, name, wanted.class_by)
    return folders_of(runtime, chosen, wanted, with_originals=is_admin or caller.originals)
