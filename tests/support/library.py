"""Small libraries for the tests of importing, archives and checks."""

import numpy as np
import pytest
import sqlalchemy as sa

from likelens.app.services.imports.importing import ImportOptions, import_folder
from tests.support.pictures import jpeg
from tests.support.service import C, ok

_DETAILS = ("folder", "ignored_kinds", "ignored_files")


def sql(service, statement, **values):
    """Behind the service's back."""
    with service.runtime.database.write() as connection:
        result = connection.execute(sa.text(statement), values)
        return result.all() if result.returns_rows else None


def listed(service):
    return ok(service.http.get(f"{C}/images", params={"limit": 1_000}))["items"]


def fill(service, count):
    """Uploads with the ids "0", "1" and so on."""
    service.create()
    for seed in range(count):
        ok(service.upload(jpeg(seed), str(seed), {"seed": seed}), 201)


def imported(service, folder, **options):
    """The counts of the summary that are not zero, and each image's id by its path."""
    if not service.runtime.has_collection("c"):
        service.create()
    summary = import_folder(service.runtime, "c", folder, ImportOptions(**options))
    counts = {name: value for name, value in vars(summary).items() if value and name not in _DETAILS}
    return counts, {image["metadata"].get("path"): image["id"] for image in listed(service)}


def scored(page):
    return [(result["id"], pytest.approx(result["score"], abs=1e-5)) for result in page["results"]]


def rankings(service, **options):
    return [scored(service.search(like=[image["id"]], **options)) for image in listed(service)[:4]]


def trained(service):
    """Vectors whose `kind` shows only in two quiet columns, and a default lens that has learned it."""
    service.create("vectors", dimensions=12)
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(160, 12))
    vectors[:, :2] = 0.3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]] * 40) + 0.03 * vectors[:, :2]
    service.put({str(n): vector for n, vector in enumerate(vectors)}, lambda id: {"kind": int(id) % 4})
    assert service.job("retrain", field="kind")["result"]["went_live"]


def by_path(service):
    return {image["metadata"].get("path"): image for image in listed(service)}


def mark(service, query, relevant):
    """Gives a function that tells what the search holds as relevant by then."""
    page = service.feedback(service.search(like=[query]), relevant=[relevant])
    return lambda: ok(service.http.get(f"{C}/searches/{page['search_id']}"))["relevant"]


def spy(monkeypatch, module, name):
    """The list to which each call of the function adds its arguments."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *given: calls.append(given) or function(*given))
    return calls
