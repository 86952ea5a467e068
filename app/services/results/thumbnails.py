"""Tokens that let a plain `<img>` fetch the thumbnail of a public key's result.

A token is the key's id and a signature of one picture under one id. It is the same in every process and at any
time, so that it can be cached, and each use checks that the key still sees the image.
"""

import hmac
from collections.abc import Sequence

import orjson

from likelens.app.errors import NotFound
from likelens.app.runtime import Runtime
from likelens.app.schemas.keys import Key
from likelens.app.services.results.confinement import visible_keys
from likelens.app.storage.queries.auth import api_keys
from likelens.app.storage.queries.collections import find_collection
from likelens.app.storage.queries.content.images import ImageFile, image_files, known_keys


def sign_thumbnails(
    runtime: Runtime, name: str, key_id: str, ids: Sequence[str]
) -> dict[str, tuple[str, ImageFile]]:
    """Make a token for each of these images that has a picture, by id. A revoked key gets none."""
    with runtime.database.snapshot() as connection:
        if not (secret := api_keys.signing_secret(connection, key_id)):
            return {}
        files = image_files(
            connection, known_keys(connection, find_collection(connection, name), ids).values()
        )

    def token(file: ImageFile) -> str:
        signed = orjson.dumps([name, file.id, file.thumbnail_name])
        return f"{key_id}.{hmac.new(secret.encode(), signed, 'sha256').hexdigest()[:32]}"

    return {file.id: (token(file), file) for file in files.values() if file.sha256}


def signed_image(runtime: Runtime, name: str, id: str, token: str) -> tuple[Key, ImageFile]:
    """Find the API key and the image of a token. Whatever is wrong with it raises the same `NotFound`."""
    with runtime.database.read() as connection:
        api_key = api_keys.find(connection, token.rpartition(".")[0])
    if api_key and api_key.reaches(name) and (signed := sign_thumbnails(runtime, name, api_key.id, [id])):
        expected, file = signed[id]
        is_genuine = hmac.compare_digest(token.encode(), expected.encode())
        if is_genuine and visible_keys(runtime, runtime.collection(name), api_key, [id]):
            return api_key, file
    raise NotFound("This thumbnail's address is wrong, or no longer valid. Search again.")
