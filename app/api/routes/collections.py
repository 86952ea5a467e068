"""Routes of collections."""

from fastapi import Request

from likelens.app.api.access.guard import key_of, router, runtime_of
from likelens.app.api.parameters import COLLECTION, CollectionName
from likelens.app.schemas.collections import CollectionInfo, CollectionList, NewCollection
from likelens.app.services.collections import deleting
from likelens.app.services.collections import management as collections
from likelens.app.services.collections.management import describe

reading = router("search", "collections")
managing = router("admin", "collections")
ROUTERS = (reading, managing)


@reading.get("/v1/collections")
def list_collections(request: Request) -> CollectionList:
    """List the collections that the API key is for."""
    found = collections.list_collections(runtime_of(request))
    return CollectionList(items=[describe(each) for each in found if key_of(request).reaches(each.name)])


@reading.get(COLLECTION)
def get_collection(request: Request, name: CollectionName) -> CollectionInfo:
    """Get a collection's size and features."""
    return describe(runtime_of(request).collection(name))


@managing.post("/v1/collections", status_code=201)
def create_collection(request: Request, new: NewCollection) -> CollectionInfo:
    """Create an empty collection, of pictures or of your own vectors."""
    key_of(request).require("admin", new.name)
    return describe(collections.create_collection(runtime_of(request), new))


@managing.delete(COLLECTION, status_code=204)
def delete_collection(request: Request, name: CollectionName) -> None:
    """Delete a collection with its uploads, marks and lenses. Imported files stay where they are."""
    deleting.delete_collection(runtime_of(request), name)
