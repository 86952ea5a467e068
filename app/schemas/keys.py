"""Request and response models of API keys."""

import re
from typing import Annotated, Any, Literal, Self, TypeAlias, TypedDict, get_args

from pydantic import AfterValidator, BaseModel, model_validator

from likelens.app.errors import Forbidden
from likelens.app.schemas.fields import doc, example
from likelens.app.schemas.inputs import Input, Label, Name
from likelens.core.errors import BadInput

Role: TypeAlias = Literal["public", "search", "write", "admin"]
"""Each may do all that the one before it may. `search` includes giving feedback."""
_ROLES = get_args(Role)
PUBLIC_PREFIX = "public-"
"""The start of a public key's id. It tells whose a mark is even after a restore without the keys."""

_ORIGIN = re.compile(r"(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?/?")


def _as_browsers_send_it(origin: str) -> str:
    if origin == "*":
        return origin
    if not (parts := _ORIGIN.fullmatch(origin.lower())):
        raise ValueError(
            "an origin is like https://shop.example or http://localhost:3000, in ASCII and with no path"
        )
    scheme, host, port = parts.groups()
    return f"{scheme}://{host}" + ("" if port in (None, "443" if scheme == "https" else "80") else f":{port}")


class PublicKeywords(TypedDict, total=False):
    """The options of a public key, as keyword arguments."""

    origins: list[str] | None
    fields: list[str] | None
    filter: dict[str, Any] | None
    lenses: list[str] | None
    rate_limit: int | None
    visitor_rate_limit: int | None
    teaches: bool | None


class Confinement(BaseModel):
    """What confines a public key. All of it is null for any other."""

    origins: Annotated[
        list[Annotated[Label, AfterValidator(_as_browsers_send_it)]] | None,
        doc(
            "The web sites whose pages may use a public key, or `*` for all. None by default.",
            ["https://shop.example"],
            max_length=100,
        ),
    ] = None
    fields: Annotated[
        list[Label] | None,
        doc(
            "The metadata fields that a public key may see, filter, group and search on, with those nested in them. "
            "None by default. `$added` and `$tag` allow those filters.",
            ["product", "price"],
            max_length=1000,
        ),
    ] = None
    filter: Annotated[
        dict[str, Any] | None,
        doc(
            "A filter that no call can lift. To a public key, other images do not exist.", {"published": True}
        ),
    ] = None
    lenses: Annotated[
        list[Name] | None,
        doc(
            "The lenses that a public key may use; `default` by default.",
            ["default"],
            min_length=1,
            max_length=100,
        ),
    ] = None
    rate_limit: Annotated[
        int | None,
        doc(
            "A public key's calls a minute, by all visitors together; 6,000 by default.", 6000, ge=1, le=10**9
        ),
    ] = None
    visitor_rate_limit: Annotated[
        int | None,
        doc("A public key's calls a minute from one address; 600 by default.", 600, ge=1, le=10**9),
    ] = None


class NewKey(Input, Confinement):
    """A request to create an API key."""

    model_config = example(
        {
            "name": "shop",
            "role": "public",
            "collections": ["photos"],
            "origins": ["https://shop.example"],
            "fields": ["product", "price"],
            "filter": {"published": True},
        }
    )

    name: Annotated[Label, doc("A label that says who uses it.", "shop")] = "unnamed"
    role: Annotated[
        Role,
        doc(
            "Each role may do all that the one before it may. A `public` key may stand in a web page: it can "
            "search, and give feedback on its own searches. `search` adds browsing."
        ),
    ] = "search"
    collections: Annotated[
        list[Name] | None,
        doc(
            "The collections that it is for. Null for all; for a public key, all that there are now.",
            ["photos"],
            min_length=1,
            max_length=1000,
        ),
    ] = None
    originals: Annotated[
        bool, doc("Let a `search` key download original files, with their EXIF and GPS position.", False)
    ] = False
    teaches: Annotated[
        bool | None,
        doc("Let a public key's marks teach lenses and tags. Any other key's always do.", False),
    ] = None

    @model_validator(mode="after")
    def _fit_role(self) -> Self:
        """Fill in a public key's defaults, and refuse what the role would ignore."""
        is_public = self.role == "public"
        self.teaches = not is_public if self.teaches is None else self.teaches
        if not is_public:
            given = [name for name in Confinement.model_fields if getattr(self, name) is not None]
            if given := given + ["teaches"] * (not self.teaches):
                raise BadInput(f"`{given[0]}` confines only a key with the role 'public', not {self.role!r}.")
            return self
        if self.originals:
            raise BadInput("A public key cannot be granted `originals`.")
        self.origins, self.fields, self.filter = self.origins or [], self.fields or [], self.filter or {}
        self.lenses = self.lenses or ["default"]
        self.rate_limit, self.visitor_rate_limit = self.rate_limit or 6_000, self.visitor_rate_limit or 600
        return self


class KeyChange(Input):
    """A request to change a public key."""

    teaches: Annotated[bool, doc("Whether its marks, the earlier ones too, teach lenses and tags.")]


class Key(Confinement):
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
        bool, doc("Whether it may download original files. A `write` or `admin` key always may.", False)
    ] = False
    teaches: Annotated[bool, doc("Whether its marks teach lenses and tags. Only a public key's may not.")] = (
        True
    )
    created: Annotated[
        float | None, doc("In seconds since 1970. Null for LIKELENS_ADMIN_KEY.", 1767225600.0)
    ] = None
    revoked: Annotated[
        float | None, doc("When it was revoked, in seconds since 1970, or null.", 1767312000.0)
    ] = None

    @model_validator(mode="after")
    def _grant_originals(self) -> Self:
        self.originals |= self.role not in ("public", "search")
        return self

    @property
    def is_public(self) -> bool:
        """Whether it may stand in a web page, and so is confined."""
        return self.role == "public"

    def allows_origin(self, origin: str) -> bool:
        """Return whether pages of this origin may use the key."""
        return not {origin, "*"}.isdisjoint(self.origins or ())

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
