"""Random histories, against a reference of plain dicts."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from likelens.app.services.check.checking import check
from tests.support.ledger import all_marks
from tests.support.library import listed
from tests.support.service import C, ids, ok, refused

ADMIN = "/v1/admin/collections/c"
IDS = st.sampled_from(["0", "1", "2", "3", "a", "b", "a/b", "é"])
VERDICTS = st.dictionaries(IDS, st.sampled_from([True, False, None]), min_size=1, max_size=2)
SEEDS = st.integers(0, 10**6)


def image(seed):
    """Its kind shows only in two quiet columns, so a lens has something to learn."""
    vector = np.random.default_rng(seed).normal(size=8)
    vector[:2] = 0.3 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]][seed % 4]) + 0.03 * vector[:2]
    return vector.astype(np.float32), {"kind": seed % 4, "seed": seed}


class History(RuleBasedStateMachine):
    def __init__(self, service):
        super().__init__()
        self.service = service
        self.images, self.marks, self.versions, self.live = {}, {}, [], 0
        self.rankings = {}
        """By lens version, since the images last changed."""

    @property
    def http(self):
        return self.service.http

    @initialize()
    def create(self):
        self.service.create("vectors", dimensions=8)
        self.put({"query": 0} | {str(n): n + 1 for n in range(59)})

    @rule(seeds=st.dictionaries(IDS, SEEDS, min_size=1, max_size=3))
    def put(self, seeds):
        """Adds or replaces."""
        new = {id: image(seed + 100 * len(id)) for id, seed in seeds.items()}
        written = self.service.put({id: vector for id, (vector, _) in new.items()}, lambda id: new[id][1])
        replaced = len(new.keys() & self.images.keys())
        assert written == {"added": len(new) - replaced, "replaced": replaced}
        self.images |= new
        self.rankings = {}

    @rule(id=IDS)
    def delete(self, id):
        deleted = ok(self.http.post(f"{C}/images/delete", json={"ids": [id]}))
        assert deleted["unknown"] == ([] if self.images.pop(id, None) else [id])
        self.marks = {place: verdict for place, verdict in self.marks.items() if place[1] != id}
        self.rankings = {}

    @rule(
        verdicts=VERDICTS,
        anew=st.booleans(),
    )
    def mark(self, verdicts, anew):
        search_id = (
            self.service.search(like=["query"])["search_id"]
            if anew or not self.marks
            else list(self.marks)[-1][0]
        )
        lists = {True: "relevant", False: "irrelevant", None: "unmark"}
        body = {name: [id for id in verdicts if verdicts[id] is verdict] for verdict, name in lists.items()}
        response = self.http.post(f"{C}/feedback", json={"search_id": search_id, "k": 100, **body})
        if verdicts.keys() - self.images.keys():
            return refused(response, 404, "no image")
        merged = self.marks | {(search_id, id): verdict for id, verdict in verdicts.items()}
        self.marks = {place: verdict for place, verdict in merged.items() if verdict is not None}
        marked = {id for search, id in self.marks if search == search_id}
        assert sorted(ids(ok(response))) == sorted(self.images.keys() - marked - {"query"})

    @precondition(lambda self: len(self.versions) < 2)
    @rule()
    def retrain(self):
        result = self.service.job("retrain", field="kind")["result"]
        if result["went_live"]:
            assert result["version"] > max(self.versions, default=0)
            self.versions.append(result["version"])
            self.live = result["version"]

    @rule(forward=st.booleans())
    def roll_back(self, forward):
        latest = max(self.versions, default=0)
        response = self.http.post(
            f"{ADMIN}/lenses/default/rollback", json={"version": latest} if forward else {}
        )
        if not (forward or self.live):
            return refused(response, 409, "nothing to roll back")
        self.live = (
            latest if forward else max(version for version in (0, *self.versions) if version < self.live)
        )
        assert ok(response)["live"] == self.live

    @rule()
    def restart(self):
        self.service.restart()

    @invariant()
    def holds_what_the_reference_holds(self):
        assert self.service.count() == len(self.images)
        assert [(each["id"], each["metadata"]) for each in listed(self.service)] == [
            (id, metadata) for id, (_, metadata) in self.images.items()
        ]
        assert {(m["search_id"], m["image_id"]): m["relevant"] for m in all_marks(self.http)} == self.marks
        [lens] = ok(self.http.get(f"{C}/lenses"))["items"]
        assert (lens["live"], [each["version"] for each in lens["versions"]]) == (self.live, self.versions)

    @invariant()
    def ranks_as_the_reference_ranks(self):
        """Untrained, by cosine. Under a lens, as that version did before any restart or roll back."""
        page = self.service.search(like=["query"], k=100)
        scores = {result["id"]: result["score"] for result in page["results"]}
        assert list(scores.values()) == sorted(scores.values(), reverse=True)
        unit = {id: vector / np.linalg.norm(vector) for id, (vector, _) in self.images.items()}
        cosines = {id: float(vector @ unit["query"]) for id, vector in unit.items() if id != "query"}
        assert scores.keys() == cosines.keys()
        assert (scores == pytest.approx(cosines, abs=1e-4)) == (self.live == 0)
        assert scores == pytest.approx(self.rankings.setdefault(self.live, scores), abs=1e-4)

    def teardown(self):
        assert check(self.service.runtime, repair=False).faults == []
        self.http.delete(C)


def test_any_history_agrees_with_the_reference(service):
    effort = settings(
        max_examples=settings().max_examples // 5,
        stateful_step_count=25,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: History(service), settings=effort)


def test_a_history_through_a_lens_and_back_agrees_too(service):
    """Which generated histories need not happen upon."""
    history, live = History(service), []
    for step in (
        history.create,
        history.retrain,
        lambda: history.roll_back(forward=False),
        history.restart,
        lambda: history.roll_back(forward=True),
    ):
        step()
        history.holds_what_the_reference_holds()
        history.ranks_as_the_reference_ranks()
        live.append(history.live)
    assert live == [0, 1, 0, 0, 1]
    history.teardown()
