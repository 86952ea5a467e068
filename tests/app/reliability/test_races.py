"""Callers pull things away from under each other. Any of them may be refused, but none gets a 500."""

import random
from concurrent.futures import ThreadPoolExecutor

from hypothesis import settings

from likelens.app.services.check.checking import check
from likelens.app.worker import Worker
from tests.support.pictures import jpeg
from tests.support.service import C, eventually, ok

ADMIN = "/v1/admin/collections/c"


def calls(rng, page):
    """Each with its weight."""
    one, other = map(str, rng.sample(range(8), 2))
    file, lens = {"file": jpeg(rng.randrange(4))}, rng.choice(["default", "other"])
    options = rng.choice(
        [{}, {"explain": True}, {"collapse_copies": True}, {"group_by": "width"}, {"measure": "l1"}]
    )
    marks = {"search_id": page["search_id"], "relevant": [one], "irrelevant": [other]}
    return [
        (40, "POST", f"{C}/images", {"files": file, "data": {"id": one}}),
        (8, "DELETE", f"{C}/images/{one}", {}),
        (4, "PATCH", f"{C}/images/{one}", {"json": {"metadata": {"kind": other}}}),
        (4, "GET", f"{C}/images/{one}", {"params": {"vector": True}}),
        (8, "GET", f"{C}/images/{one}/{rng.choice(['thumbnail', 'original'])}", {}),
        (8, "GET", f"{C}/{rng.choice(['images', 'duplicates', 'marks.csv', 'lenses'])}", {}),
        (4, "GET", f"{C}/searches/{page['search_id']}", {}),
        (16, "POST", f"{C}/search", {"json": {"like": [one], "k": 2, "lens": lens, **options}}),
        (4, "POST", f"{C}/search", {"json": {"like": [one], "crop": [0, 0, 0.5, 0.5]}}),
        (4, "POST", f"{C}/search", {"json": {"cursor": page["next_cursor"] or "no.ne"}}),
        (4, "POST", f"{C}/search/upload", {"files": file}),
        (16, "POST", f"{C}/feedback", {"json": marks | options}),
        (4, "POST", f"{ADMIN}/retrain", {"json": {"lens": lens, "field": "kind"}}),
        (1, "DELETE", f"{ADMIN}/lenses/other", {}),
        (2, "POST", f"{ADMIN}/features", {"json": {"features": rng.choice(["classic", "shape"])}}),
        (1, "DELETE", C, {}),
        (16, "POST", "/v1/collections", {"json": {"name": "c"}}),
        (2, "GET", "/metrics", {}),
    ]


def test_no_interleaving_gives_a_500_or_leaves_a_fault(service, caplog):
    def caller(seed):
        rng, page, answered = random.Random(seed), {"search_id": "none", "next_cursor": None}, 0
        for _ in range(settings().max_examples):
            possible = calls(rng, page)
            [(_, method, path, content)] = rng.choices(possible, [call[0] for call in possible])
            response = service.http.request(method, path, **content)
            assert response.is_success or response.status_code in (404, 409, 422), (path, response.text)
            answered += response.is_success
            if response.is_success and path.endswith(("search", "upload")):
                page = response.json()
        return answered

    def jobs():
        return ok(service.http.get("/v1/jobs", params={"limit": 1_000}))["items"]

    service.create()
    caplog.set_level("WARNING", "likelens")  # below it, a job that is rightly refused has a stack too
    with Worker(service.runtime), ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(caller, range(8))) > settings().max_examples
        eventually(lambda: all(job["result"] for job in jobs()))
    assert [record for record in caplog.records if record.levelname == "ERROR" or record.exc_info] == []
    assert check(service.runtime, repair=False).faults == []
