"""Request and response models of API keys."""

from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import BaseModel, model_validator

from likelens.app.errors import Forbidden
from likelens.app.schemas.fields import doc
from likelens.app.schemas.inputs import Input, Label, Name

Role: TypeAlias = Literal["search", "write", "admin"]
"""Each may do all that the one before it may. `search` includes giving feedback."""
_ROLES = get_args(Role)


class NewKey(Input):
    """A request to create an API key."""

    name: Annotated[Label, doc("A label that says who uses it.", "shop")] = "unnamed"
    role: Annotated[
        Role, doc("Each role may do all that the one before it may. `search` includes feedback.")
    ] = "search"
    collections: Annotated[
        list[Name] | None,
        doc("The collections that it is for. Null for all.", ["photos"], min_length=1, max_length=1000),
    ] = None
    originals: Annotated[
        bool, doc("Let a `search` key download original files, with their EXIF and GPS position.", False)
    ] = False


class Key(BaseModel):
    """An API key, without its secret."""

    id: Annotated[str, doc("The key's public id.", "3f9a1c07be52")]
    name: Annotated[str, doc("A label that says who uses it.", "shop")]
    prefix: Annotated[
        str | None,
        doc("The secret's first characters. Null if it was made by release 0.2.0 or earlier.", "lk_Xq3f"),
    ] = None
    role: Annotated[Role | str, doc("What it may do. A later release may add roles.")]
    collections: Annotated[
        list[str] | None,
        doc("The collections that it is for, without those that were deleted. Null for all.", ["photos"]),
    ] = None
    originals: Annotated[
        bool, doc("Whether it may download original files. Only a `search` key may not.", False)
    ] = False
    created: Annotated[
        float | None, doc("In seconds since 1970. Null for LIKELENS_ADMIN_KEY.", 1767225600.0)
    ] = None
    revoked: Annotated[
        float | None, doc("When it was revoked, in seconds since 1970, or null.", 1767312000.0)
    ] = None

    @model_validator(mode="after")
    def _grant_originals(self) -> Self:
        self.originals |= self.role != "search"
        return self

    def reaches(self, collection: str) -> bool:
        """Return whether the key is valid for a collection."""
        return self.collections is None or collection in self.collections

    def require(self, role: Role, collection: str | None = None) -> None:
        """Raise `Forbidden` unless the key has at least `role`, and is valid for `collection` if one is given."""
        if _ROLES.index(self.role) < _ROLES.index(role):
            raise Forbidden(f"This call needs a key with the role {role!r}; this key has {self.role!r}.")
        if collection is not None and not self.reaches(collection):
            raise Forbidden(
                f"This key is not for the collection {collection!r}, or was for an earlier one of that name."
            )


class IssuedKey(Key):
    """A new API key, with its secret."""

    key: Annotated[
        str,
        doc("The secret to send as `Authorization: Bearer KEY`. Shown only once.", "lk_example", repr=False),
    ]


class KeyList(BaseModel):
    """A list of API keys."""

    items: Annotated[list[Key], doc("Oldest first, revoked ones included.")]


class Revocation(Input):
    """A request to revoke an API key."""

    delete_marks: Annotated[bool, doc("Also delete the marks that it gave, in all collections.", False)] = (
        False
    )


class Revoked(BaseModel):
    """The outcome of revoking an API key."""

    marks: Annotated[int, doc("The number of its marks that were stored.", 12)]
    marks_deleted: Annotated[
        bool, doc("Whether those were deleted. Lenses forget them when retrained.", False)
    ]
