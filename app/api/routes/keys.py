"""Routes of API keys."""

from typing import Annotated

from fastapi import Path, Request

from likelens.app.api.access.guard import key_of, router, runtime_of
from likelens.app.schemas.inputs import Label
from likelens.app.schemas.keys import IssuedKey, Key, KeyChange, KeyList, NewKey, Revocation, Revoked
from likelens.app.services.auth import keys

own = router("search", "keys")
managing = router("admin", "keys", service_wide=True)
ROUTERS = (own, managing)

KeyId = Annotated[Label, Path(description="The key's id, not its secret.", examples=["3f9a1c07be52"])]


@own.get("/v1/me")
def get_own_key(request: Request) -> Key:
    """Get the caller's own API key: its role and its collections."""
    return key_of(request)


@managing.get("/v1/admin/keys")
def list_keys(request: Request) -> KeyList:
    """List all API keys, without their secrets."""
    return KeyList(items=keys.list_keys(runtime_of(request)))


@managing.post("/v1/admin/keys", status_code=201)
def create_key(request: Request, new: NewKey) -> IssuedKey:
    """Create an API key. Its secret is shown only in this response."""
    return keys.create_key(runtime_of(request), new)


@managing.patch("/v1/admin/keys/{id}")
def change_key(request: Request, id: KeyId, change: KeyChange) -> Key:
    """Let a public key's marks teach, or stop that. Lenses follow when they are next retrained."""
    return keys.change_key(runtime_of(request), id, change)


@managing.post("/v1/admin/keys/{id}/revoke")
def revoke_key(request: Request, id: KeyId, body: Revocation | None = None) -> Revoked:
    """Revoke an API key, from the next call on and in every process. Tell how many marks it gave, or delete them."""
    return keys.revoke_key(runtime_of(request), id, delete_marks=bool(body and body.delete_marks))


@managing.delete("/v1/admin/keys/{id}", status_code=204)
def delete_key(request: Request, id: KeyId) -> None:
    """Revoke an API key, and keep its marks."""
    keys.revoke_key(runtime_of(request), id)
