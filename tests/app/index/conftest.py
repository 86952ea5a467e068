import os

import pytest

from likelens.app.index import registry
from likelens.app.index.local import follower
from likelens.app.index.qdrant import follower as qdrant_follower
from tests.support.qdrant import EdgeClient
from tests.support.service import C, Service

QDRANT = os.environ.get("LIKELENS_TEST_QDRANT_URL")


@pytest.fixture(params=["faiss", "qdrant"])
def shortlisting(request, tmp_path, monkeypatch):
    """A service on each index, for which a collection is large from 100 images on."""
    monkeypatch.setattr(follower, "EXACT_ROWS", 100)
    monkeypatch.setattr(registry, "REFIT_AT_ONCE", 1_000)
    if not QDRANT:
        engine = EdgeClient(tmp_path / "qdrant")
        monkeypatch.setattr(qdrant_follower, "QdrantClient", lambda *_, **__: engine)
    url = (QDRANT or "embedded") if request.param == "qdrant" else None
    service = Service(data_dir=tmp_path, qdrant_url=url)
    yield service
    service.http.delete(C)
    service.stop()
