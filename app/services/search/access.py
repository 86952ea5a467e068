"""Who may do what with a search. Its id lets any key of the collection search on and add marks of its own.

A tag makes the id known to all keys, and its marks decide for all of them. So a tag's search is open only to its
curators: the key that started it, and those that may write.
"""

from likelens.app.errors import Forbidden
from likelens.app.schemas.keys import Key
from likelens.app.storage.database import Connection
from likelens.app.storage.queries.feedback.marks import givers_of, marks_of
from likelens.app.storage.queries.feedback.searches import Search
from likelens.app.storage.queries.feedback.tags import names_on_searches


def check_access(connection: Connection, search: Search, caller: Key) -> bool:
    """Raise `Forbidden` if a key may not read or mark a search. Tell whether it may also change other keys' marks."""
    if caller.role == "admin":
        return True
    tags = names_on_searches(connection, [search.id]).get(search.id)
    if tags and caller.is_public and not caller.teaches:
        raise Forbidden("This search is closed. Search again.")
    if tags and caller.role != "write" and caller.id != search.key_id:
        raise Forbidden(
            f"This search defines the tag {tags[0]!r}. Reading or changing it needs the role 'write'."
        )
    return bool(tags) and caller.role == "write"


def visible_marks(connection: Connection, search: Search, caller: Key) -> dict[int, bool]:
    """Read the marks that a key may see: all of a search that it started or curates, and otherwise its own."""
    given = marks_of(connection, search.id)
    if check_access(connection, search, caller) or caller.id == search.key_id:
        return given
    return {key: given[key] for key, giver in givers_of(connection, search.id).items() if giver == caller.id}
