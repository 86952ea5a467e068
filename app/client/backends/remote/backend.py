"""The remote back end, with its calls on collections, lenses, jobs and keys."""

from collections.abc import Generator
from typing import Any, Literal

from likelens.app.client.backends.remote.calls import Body, collection_path
from likelens.app.client.backends.remote.images import ImageCalls
from likelens.app.client.backends.remote.searches import SearchCalls
from likelens.app.client.backends.remote.transport import segment
from likelens.app.client.errors import BadRequest
from likelens.app.schemas.collections import CollectionInfo, CollectionList
from likelens.app.schemas.explore import Groups, MapPoints
from likelens.app.schemas.images import (
    ImageList,
)
from likelens.app.schemas.jobs import ImportRoot, ImportRootList, Job, JobList, Started
from likelens.app.schemas.keys import IssuedKey, Key, KeyList, Revoked
from likelens.app.schemas.lenses import LensInfo, LensList


class Remote(ImageCalls, SearchCalls):
    """The REST API's calls. Those marked `idempotent` may be sent again when their answer is lost."""

    is_local: Literal[False] = False

    def collections(self) -> list[CollectionInfo]:
        return self._get(CollectionList, "/v1/collections").items

    def collection(self, name: str) -> CollectionInfo:
        return self._get(CollectionInfo, collection_path(name))

    def create_collection(self, body: Body, exist_ok: bool) -> None:
        self._send("POST", "/v1/collections", body, idempotent=exist_ok)

    def delete_collection(self, name: str) -> None:
        self._send("DELETE", collection_path(name))

    def groups(self, name: str, body: Body) -> Groups:
        return self._call(Groups, "POST", collection_path(name, "groups"), body, idempotent=True)

    def map(self, name: str, body: Body) -> MapPoints:
        return self._call(MapPoints, "POST", collection_path(name, "map"), body, idempotent=True)

    def area(self, name: str, body: Body) -> ImageList:
        return self._call(ImageList, "POST", collection_path(name, "map", "images"), body, idempotent=True)

    def export(self, name: str, body: Body) -> Generator[bytes, None, None]:
        return self._stream(collection_path(name, "export"), body)

    def neighbours(self, name: str, body: Body) -> Generator[bytes, None, None]:
        return self._stream(collection_path(name, "neighbours"), body)

    def start_import(self, name: str, body: Body) -> str:
        return self._start(name, "import", body=body)

    def import_roots(self) -> list[ImportRoot]:
        return self._get(ImportRootList, "/v1/admin/import-roots").items

    def change_features(self, name: str, body: Body) -> str:
        return self._start(name, "features", body=body)

    def change_details(self, name: str, body: Body) -> str:
        return self._start(name, "details", body=body)

    def lenses(self, name: str) -> list[LensInfo]:
        return self._get(LensList, collection_path(name, "lenses")).items

    def retrain(self, name: str, body: Body, pairs: bytes | None = None) -> str:
        if pairs is None:
            return self._start(name, "retrain", body=body)
        if body["field"] == "":  # which a form cannot tell from one that is left out
            raise BadRequest('To end learning from a field, call `retrain(field="")` first.', 422)
        fields = {field: value for field, value in body.items() if value is not None}
        return self._start(name, "retrain", "pairs", files={"file": ("pairs.csv", pairs)}, data=fields)

    def roll_back(self, name: str, lens: str, body: Body) -> LensInfo:
        path = _admin_path(name, "lenses", lens, "rollback")
        return self._call(LensInfo, "POST", path, body, idempotent=body["version"] is not None)

    def delete_lens(self, name: str, lens: str) -> None:
        self._send("DELETE", _admin_path(name, "lenses", lens))

    def job(self, id: str) -> Job:
        return self._get(Job, f"/v1/jobs/{segment(id)}")

    def jobs(self, limit: int) -> list[Job]:
        return self._get(JobList, "/v1/jobs", limit=limit).items

    def me(self) -> Key:
        return self._get(Key, "/v1/me")

    def keys(self) -> list[Key]:
        return self._get(KeyList, "/v1/admin/keys").items

    def create_key(self, body: Body) -> IssuedKey:
        return self._call(IssuedKey, "POST", "/v1/admin/keys", body)

    def change_key(self, id: str, body: Body) -> Key:
        return self._call(Key, "PATCH", f"/v1/admin/keys/{segment(id)}", body, idempotent=True)

    def revoke_key(self, id: str, body: Body) -> Revoked:
        return self._call(Revoked, "POST", f"/v1/admin/keys/{segment(id)}/revoke", body, idempotent=True)

    def _start(self, name: str, *action: str, **request: Any) -> str:
        return self._call(Started, "POST", _admin_path(name, *action), **request).job_id


def _admin_path(*parts: str) -> str:
    return "/".join(["/v1/admin/collections", *map(segment, parts)])
