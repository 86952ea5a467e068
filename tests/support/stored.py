"""Keeps a small data folder and an export of this release, which `test_stored.py` has every later one open.

python -m tests.support.stored

Run it once for each release, and never change what it wrote for an earlier one.
"""

import gzip
import hashlib
import json
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from likelens.app.services.backup.exporting import export
from likelens.app.services.check.checking import check
from tests.support.ledger import all_marks
from tests.support.library import imported, listed, sql
from tests.support.pictures import COLOURS, PATTERNS, jpeg, write_files
from tests.support.service import C, Service, bearer, ids, ok

RELEASES = Path(__file__).parents[1] / "app" / "releases"
KEY = "a key that works only in the stored folders"


def fill(service, photos):
    service.create()
    for seed in range(36):
        colour, pattern = list(COLOURS)[seed % 4], PATTERNS[seed % 3]
        ok(
            service.upload(jpeg(seed, colour, pattern), str(seed), {"colour": colour, "pattern": pattern}),
            201,
        )
    imported(service, write_files(photos, {"a.jpg": 100, "Ålesund/b.jpg": 101}))
    ok(service.http.delete(f"{C}/images/35"), 204)
    ok(service.upload(jpeg(102), "34"))
    assert service.job("retrain", lens="colours", field="colour")["result"]["went_live"]
    service.feedback(service.search(like=["0"]), relevant=["4", "8"], irrelevant=["1"])
    service.feedback(ok(service.http.post(f"{C}/search/upload", files={"file": jpeg(103)})), relevant=["2"])

    ok(service.http.post("/v1/collections", json={"name": "v", "features": "vectors", "dimensions": 6}), 201)
    vectors = np.random.default_rng(0).normal(size=(20, 6)).tolist()
    items = [{"id": str(n), "vector": vector} for n, vector in enumerate(vectors)]
    ok(service.http.put("/v1/collections/v/vectors", json={"items": items}))
    ok(service.http.post("/v1/admin/keys", json={"name": "stored", "collections": ["c"]}), 201)
    sql(service, "UPDATE keys SET sha256 = :known", known=hashlib.sha256(KEY.encode()).hexdigest())


def observe(service):
    """Rankings from marks are left out: they are learned at each call, and a later learner may do better."""
    http, original = service.http, service.http.get(f"{C}/images/5/original").content
    queries = {
        "plain": ("c", {"like": ["0"]}),
        "lens": ("c", {"like": ["1"], "lens": "colours"}),
        "filter": ("c", {"like": ["2"], "filter": {"pattern": "bars"}}),
        "l1": ("c", {"like": ["3"], "measure": "l1"}),
        "vectors": ("v", {"like": ["0"]}),
    }
    pages = {
        name: ok(http.post(f"/v1/collections/{collection}/search", json={"k": 100, **query}))
        for name, (collection, query) in queries.items()
    }
    pages["upload"] = ok(
        http.post(f"{C}/search/upload", files={"file": original}, data={"options": '{"k": 100}'})
    )
    return {
        "scores": {
            name: {r["id"]: round(r["score"], 6) for r in page["results"]} for name, page in pages.items()
        },
        "metadata": {image["id"]: image["metadata"] for image in listed(service)},
        "marks": sorted([mark["search_id"], mark["image_id"], mark["relevant"]] for mark in all_marks(http)),
        "original": hashlib.sha256(original).hexdigest(),
        "key": ok(http.get("/v1/me", headers=bearer(KEY)))["name"],
    }


def require_as_it_was(service, release):
    expected, found = json.loads((release / "expected.json").read_bytes()), observe(service)
    for name, scores in expected.pop("scores").items():
        assert found["scores"][name].keys() == scores.keys(), name
        if name in ("l1", "vectors"):
            assert found["scores"][name] == pytest.approx(scores, rel=1e-3, abs=1e-3), name
    assert max(found["scores"]["upload"].items(), key=lambda item: item[1]) == ("5", pytest.approx(1))
    colour_of = {id: fields["colour"] for id, fields in found["metadata"].items() if "colour" in fields}
    through_lens = [colour_of[id] for id in found["scores"]["lens"] if id in colour_of]
    assert set(through_lens[:4]) == {colour_of["1"]}
    assert {name: found[name] for name in expected} == expected
    assert check(service.runtime, repair=False).faults == []
    ok(service.upload(jpeg(200), "new"), 201)
    for search_id, *_ in expected["marks"]:
        assert "new" in ids(service.feedback({"search_id": search_id}, k=100))


def _ownerless(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    target = RELEASES / version("likelens")
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="likelens-") as name:
        folder = Path(name)
        service = Service(data_dir=folder / "data")
        fill(service, folder / "photos")
        (target / "expected.json").write_text(
            json.dumps(observe(service), ensure_ascii=False) + "\n", "utf-8"
        )
        export(service.runtime, folder / "export.tar", ())
        service.stop()
        (target / "export.tar.gz").write_bytes(gzip.compress((folder / "export.tar").read_bytes()))
        with tarfile.open(target / "data.tar.gz", "w:gz") as archive:
            archive.add(folder / "data", "data", filter=_ownerless)


if __name__ == "__main__":
    main()
