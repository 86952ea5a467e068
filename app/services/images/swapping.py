"""The lock with which a change of features holds back new pictures, when it cannot catch up with them otherwise."""

from contextlib import AbstractContextManager

from likelens.app.runtime import Runtime
from likelens.app.storage.queries.collections import Collection
from likelens.app.storage.queries.jobs import is_changing_features


def hold_back_pictures(runtime: Runtime, collection: Collection) -> AbstractContextManager[None]:
    """Make this collection's uploads and imports wait. All other writes go on."""
    return runtime.lock(f"pictures-{collection.id}")


def wait_for_swap(runtime: Runtime, collection: Collection) -> bool:
    """Wait while pictures are held back. Returns whether the features may have changed."""
    with runtime.database.read() as connection:
        if not is_changing_features(connection, collection):
            return False
    with hold_back_pictures(runtime, collection):
        return True
