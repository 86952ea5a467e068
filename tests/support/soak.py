"""Many clients mix searches, feedback and uploads against a real server. Each checks every answer it gets.

python -m tests.support.soak sqlite|postgres [CLIENTS] [SECONDS]
"""

import json
import sys
import time
from collections import Counter
from statistics import median

import psutil

from tests.support.ledger import Client, require_clean, require_no_errors, writing
from tests.support.postgres import scratch_places
from tests.support.service import Server, eventually

MIX = {"search": 10, "search_by_upload": 2, "feedback": 4, "upload": 3, "edit": 1, "delete": 1}


def soak(folder, place, count, seconds, pause):
    """A client rests for `pause` seconds on average between its calls. The collection stays the same size."""
    clients, memory = [Client(f"c{n}") for n in range(count)], []
    with Server(folder / "log", **place) as server:
        server.create()
        process, end = psutil.Process(server.process.pid), time.monotonic() + seconds
        with writing(server, clients, MIX, pause) as unanswered:
            while time.monotonic() < end or len(memory) < 10:
                assert server.http.get("/readyz").status_code == 200
                memory.append(process.memory_info().rss / 2**20)
                time.sleep(seconds / 100)
            eventually(lambda: unanswered or all(client.done.total() > 1 for client in clients))
        assert unanswered == []
        for client in clients:
            client.verify(server.http)
        require_no_errors(server)
    require_clean(place)
    tenths = [memory[n * len(memory) // 10 : (n + 1) * len(memory) // 10] for n in range(10)]
    return {
        "calls": dict(sum((client.done for client in clients), Counter())),
        "MiB by tenth of the run": [round(median(tenth)) for tenth in tenths],
    }


def main(database, clients=64, seconds=600):
    with scratch_places(database) as (folder, new_place):
        report = soak(folder, new_place(), int(clients), float(seconds), pause=0.5)
    print(json.dumps({"database": database, **report}, indent=2))
    memory = report["MiB by tenth of the run"]
    assert memory[-1] <= 1.05 * memory[4], "memory grew by more than a twentieth in the second half"


if __name__ == "__main__":
    main(*sys.argv[1:])
