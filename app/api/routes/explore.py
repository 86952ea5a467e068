"""Routes of a collection's groups and its map."""

from fastapi import Request

from likelens.app.api.access.guard import is_admin, key_of, router, runtime_of
from likelens.app.api.parameters import COLLECTION, CollectionName
from likelens.app.schemas.explore import Area, AreaIds, AreaRequest, Grouping, Groups, MapPoints, MapRequest
from likelens.app.schemas.images import ImageList
from likelens.app.services.explore import views

reading = router("search", "explore", only_reads=True)
ROUTERS = (reading,)


@reading.post(COLLECTION + "/groups")
def list_groups(request: Request, name: CollectionName, body: Grouping | None = None) -> Groups:
    """Part the images into groups of like ones. While `status.state` is `working`, a job makes them: ask again."""
    return views.list_groups(runtime_of(request), name, body or Grouping(), with_source=is_admin(request))


@reading.post(COLLECTION + "/map")
def get_map(request: Request, name: CollectionName, body: MapRequest | None = None) -> MapPoints:
    """Get the images' places on a map. While `status.state` is `working`, a job makes it: ask again."""
    return views.list_points(runtime_of(request), name, body or MapRequest(), key_of(request))


@reading.post(COLLECTION + "/map/images")
def list_area(request: Request, name: CollectionName, body: AreaRequest) -> ImageList:
    """List all the images in a group or inside a lasso, in a fixed random order."""
    return views.list_area(runtime_of(request), name, body, with_source=is_admin(request))


@reading.post(COLLECTION + "/map/ids")
def list_area_ids(request: Request, name: CollectionName, body: Area) -> AreaIds:
    """List only the ids of those images, all in one answer, to edit, tag or export them."""
    return views.list_area_ids(runtime_of(request), name, body)
