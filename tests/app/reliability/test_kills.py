from functools import partial

import pytest

from tests.support.kills import Kills
from tests.support.ledger import Client
from tests.support.library import sql
from tests.support.postgres import place_in
from tests.support.soak import soak


@pytest.mark.parametrize(
    ("database", "activities"),
    [
        ("sqlite", ["upload", "importing", "index_saving", "migrating"]),
        ("postgres", ["feedback", "delete", "retraining", "migrating"]),
    ],
)
def test_a_killed_server_keeps_what_it_acknowledged(request, tmp_path, database, activities):
    server = request.getfixturevalue("postgres") if database == "postgres" else None
    report = Kills(tmp_path, partial(place_in, tmp_path, server), seed=1).run(activities)
    assert report["acknowledged calls"] > 0
    assert report["calls cut short"] > 0


def test_many_clients_get_right_answers(place, tmp_path):
    assert soak(tmp_path, place, count=24, seconds=2, pause=0.05)["calls"]["batch"] >= 24


@pytest.mark.parametrize(
    "loss", ["DELETE FROM marks", "UPDATE features SET vector = zeroblob(length(vector))"]
)
def test_the_clients_notice_a_loss(sqlite_service, loss):
    sqlite_service.create()
    client = Client("a")
    for _ in range(2):
        client.step(sqlite_service.http, {"feedback": 1})
    sql(sqlite_service, loss)
    with pytest.raises(AssertionError):
        client.verify(sqlite_service.http)
