"""What a retraining says that it learned from."""

import numpy as np
import pytest

from tests.support.service import C, ok


@pytest.fixture
def service(sqlite_service):
    rng, kinds = np.random.default_rng(0), np.arange(120) % 4
    vectors = np.c_[np.eye(4)[kinds] + 0.1 * rng.normal(size=(120, 4)), rng.normal(size=(120, 12))]
    sqlite_service.create("vectors", dimensions=16)
    sqlite_service.put(
        {str(at): vector for at, vector in enumerate(vectors)},
        lambda id: {"kind": int(id) % 4, "serial": id, "shop": "ours"},
    )
    return sqlite_service


def test_a_version_counts_only_the_users_marks_and_a_field_can_be_taken_off(service):
    service.feedback(service.search(like=["0"]), relevant=["4"], irrelevant=["1", "2"])
    job = service.job("retrain", field="kind")
    [version] = ok(service.http.get(f"{C}/lenses"))["items"][0]["versions"]
    expected = {"marks": 3, "searches": 1, "pairs": 0, "field": "kind", "images": 120}
    assert (job["target"], version["report"]["learned_from"]) == ("default", expected)

    ok(service.http.post("/v1/admin/collections/c/lenses/default/rollback"))
    result = service.job("retrain", field="")["result"]
    assert (result["version"], result["report"]["learned_from"]) == (
        0,
        expected | {"field": None, "images": 0},
    )


@pytest.mark.parametrize(("field", "cause"), [("serial", "unique"), ("shop", "constant")])
def test_a_field_that_teaches_nothing_is_named_as_the_cause(service, field, cause):
    result = service.job("retrain", field=field)["result"]
    assert not result["went_live"]
    assert result["reason"].startswith(f"The field {field!r} teaches nothing: its value is {cause}")
