"""Request and response models of keys."""

from typing import Literal, TypeAlias, get_args

from pydantic import BaseModel, Field

from likelens.app.errors import Forbidden
from likelens.app.schemas.inputs import Input, Label, Name

Role: TypeAlias = Literal["search", "write", "admin"]
"""Each may do all that the one before it may. `search` includes giving feedback."""
_ROLES = get_args(Role)


class NewKey(Input):
    name: Label = "unnamed"
    role: Role = "search"
    collections: list[Name] | None = Field(
        default=None, min_length=1, max_length=1_000, description="Null for all."
    )


class Key(BaseModel):
    id: str
    name: str
    role: Role
    collections: list[str] | None = None
    created: float | None = None
    revoked: float | None = None

    def reaches(self, collection: str) -> bool:
        return self.collections is None or collection in self.collections

    def require(self, role: Role, collection: str | None = None) -> None:
        if _ROLES.index(self.role) < _ROLES.index(role):
            raise Forbidden(f"This call needs a key with the role {role!r}; this key has {self.role!r}.")
        if collection is not None and not self.reaches(collection):
            raise Forbidden(f"This key is not for the collection {collection!r}.")


class IssuedKey(Key):
    key: str
    """Shown this once."""


class KeyList(BaseModel):
    items: list[Key]
