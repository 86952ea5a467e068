"""A retrained lens forgets what has been taken back."""

import numpy as np

from likelens.app.schemas.lenses import Retraining
from likelens.app.services.backup.exporting import export
from likelens.app.services.backup.restoring import RestoreOptions, restore
from likelens.app.services.lenses.management import start_retraining
from tests.support.library import rankings, trained
from tests.support.service import C, ok


def test_a_lens_forgets_deleted_marks_down_to_no_lens(service, tmp_path):
    def retrain():
        result = service.job("retrain")["result"]
        return result["forgot"], result["version"]

    def mark(query):
        others = range(query + 1, query + 25)
        relevant, irrelevant = (
            [str(n) for n in others if (n % 4 == query % 4) is same] for same in (True, False)
        )
        return service.feedback(service.search(like=[str(query)]), relevant=relevant, irrelevant=irrelevant)

    service.create("vectors", dimensions=12)
    vectors = np.random.default_rng(0).normal(size=(160, 12))
    vectors[:, :2] = 0.3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]] * 40) + 0.03 * vectors[:, :2]
    service.put({str(n): vector for n, vector in enumerate(vectors)})
    untrained, pages = rankings(service), [mark(query) for query in range(0, 126, 9)]
    assert retrain() == (False, 1)
    export(service.runtime, tmp_path / "a.tar")
    restore(service.runtime, tmp_path / "a.tar", RestoreOptions(replace=True))
    service.feedback(pages[0], relevant=["40"])
    forgot, version = retrain()
    assert not forgot and version > 0

    service.feedback(pages[1], unmark=["13"], relevant=["41"])
    assert retrain() == (True, version + 1)
    ok(service.http.delete(f"{C}/marks", params={"lens": "default"}))
    assert (retrain(), retrain()) == ((True, 0), (False, 0))
    assert rankings(service) == untrained


def test_a_lens_forgets_a_field_that_is_unset(sqlite_service):
    trained(sqlite_service)
    assert sqlite_service.job("retrain", field="")["result"]["version"] == 0


def test_a_lens_forgets_a_field_that_is_switched(service):
    trained(service)
    assert not service.job("retrain", field="kind")["result"]["forgot"]
    ok(service.http.patch(f"{C}/images/0", json={"metadata": {"note": "only here"}}))
    result = service.job("retrain", field="note")["result"]
    assert (result["forgot"], result["version"]) == (True, 0)


def test_a_lens_forgets_pairs_that_a_new_file_lacks(sqlite_service):
    def retrain(count):
        rows = (f"{a},{b},{a % 4 == b % 4}\n" for a in range(count) for b in range(a + 1, a + 13))
        file = "".join(["first,second,similar\n", *rows]).encode()
        job = start_retraining(sqlite_service.runtime, "c", Retraining(lens="pairs"), file)
        sqlite_service.run_jobs()
        result = ok(sqlite_service.http.get(f"/v1/jobs/{job}"))["result"]
        return result["forgot"], result["version"] > 0

    trained(sqlite_service)
    assert [retrain(60), retrain(70), retrain(1)] == [(False, True), (False, True), (True, False)]
