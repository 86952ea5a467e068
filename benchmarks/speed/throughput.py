"""HTTP throughput against pgvector, memory use and restart time, of real servers on loopback."""

import asyncio
import os
import re
import shutil
import struct
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import orjson
import psutil
import psycopg
import uvloop

from benchmarks.processes import free_port, load_likelens, running, serving
from benchmarks.speed.dataset import metadata, recall
from benchmarks.timing import ROUNDS, cheapest_equal, report, timed
from tests.support.postgres import Postgres
from tests.support.service import ids

SEARCH = "/v1/collections/default/search"


def bodies_of(dataset):
    return [orjson.dumps({"vector": query}, option=orjson.OPT_SERIALIZE_NUMPY) for query in dataset.queries]


def send_all(port, bodies, clients=1, until=None):
    """Send the search requests, and return each response with its latency in seconds.

    The client is minimal, since it recalls the cores with the server. With `until`, the bodies are sent
    repeatedly until it returns true.
    """
    head = f"POST {SEARCH} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer benchmark\r\n"
    head += "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"

    async def client(own):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        responses = []
        while not until() if until else len(responses) < len(own):
            body, start = own[len(responses) % len(own)], time.perf_counter()
            writer.write(head.encode() % len(body) + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            response = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            responses.append((response, time.perf_counter() - start))
        writer.close()
        return responses

    async def run_clients():
        return await asyncio.gather(*(client(bodies[at::clients]) for at in range(clients)))

    return [response for responses in uvloop.run(run_clients()) for response in responses]


def recall_at(port, dataset, truth):
    pages = [orjson.loads(response) for response, _ in send_all(port, bodies_of(dataset))]
    return recall([list(map(int, ids(page))) for page in pages], truth)


def load_pgvector(dataset, url):
    with psycopg.connect(url, autocommit=True) as connection:
        width = dataset.vectors.shape[1]
        connection.execute("CREATE EXTENSION vector")
        connection.execute(f"CREATE TABLE items (id int8, embedding vector({width}), metadata jsonb)")
        connection.execute("ALTER TABLE items ALTER embedding SET STORAGE PLAIN")
        with connection.cursor().copy("COPY items FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "bytea", "jsonb"])
            for row, vector in enumerate(dataset.vectors):
                copy.write_row(
                    (row, struct.pack(">HH", width, 0) + vector.astype(">f4").tobytes(), metadata(row))
                )
        connection.execute("SET maintenance_work_mem = '2GB'")
        connection.execute("CREATE INDEX ON items USING hnsw (embedding vector_ip_ops)")
        connection.execute("VACUUM ANALYZE items")


@contextmanager
def pgvector(dataset, programs):
    """Start Postgres, and yield the URLs of the peer's loaded database and of an empty one."""
    postgres = Postgres(programs)
    try:
        url = postgres.new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET shared_buffers = '2GB'")
        postgres.stop()
        postgres.start()
        load_pgvector(dataset, url)
        yield url, postgres.new_database()
    finally:
        postgres.remove()


def seconds_per_request(port, bodies):
    """Measure the inverse throughput with 8 clients, for 3 seconds."""
    end = time.perf_counter() + 3
    seconds, responses = timed(send_all, port, bodies, 8, lambda: time.perf_counter() > end)
    return seconds / len(responses)


def requests_per_second(dataset, work, url, own_url):
    """Compare throughput at equal recall.

    Each side runs with one process and with two, and the peer's better figure counts. Postgres uses all cores
    either way.
    """
    truth, bodies, own = dataset.truth(), bodies_of(dataset), {}
    with ExitStack() as servers:
        for database, settings in (("SQLite", {}), ("Postgres", {"database_url": own_url})):
            load_likelens(dataset, data_dir := work / f"http-{database}", settings)
            for processes in (1, 2):
                port = own[f"on {database}, --processes {processes}"] = free_port()
                servers.enter_context(serving(data_dir, port, "--processes", processes, **settings))
                seconds_per_request(port, bodies)
        ours, recalls = min(recall_at(port, dataset, truth) for port in own.values()), {}
        with psycopg.connect(url) as connection:
            for ef in (20, 28, 40, 56, 80, 112, 160, 224, 320, 448):
                connection.execute(f"SET hnsw.ef_search = {ef}")
                sql = "SELECT id FROM items ORDER BY embedding <#> %s::vector LIMIT 20"
                found = [
                    connection.execute(sql, [str(query.tolist())]).fetchall() for query in dataset.queries
                ]
                recalls[ef] = recall(found, truth)
                if recalls[ef] > ours:
                    break
        ef = cheapest_equal(recalls, ours)
        env = os.environ | {"PEER_DATABASE": url, "PGOPTIONS": f"-c hnsw.ef_search={ef}"}
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "benchmarks.speed.pgvector_app:app",
            "--log-level",
            "warning",
        ]
        ports = list(own.values())
        for workers in (1, 2):
            ports.append(free_port())
            options = ["--port", str(ports[-1]), "--workers", str(workers)]
            servers.enter_context(running(subprocess.Popen([*command, *options], env=env), ports[-1]))
            theirs = recall_at(ports[-1], dataset, truth)
        times = np.array([[seconds_per_request(at, bodies) for at in ports] for _ in range(ROUNDS)]).T
    peer = min(times[len(own) :], key=np.median)
    for way, seconds in zip(own, times, strict=False):
        rates = f"{1 / np.median(seconds):.0f} and {1 / np.median(peer):.0f} a second"
        note = f"{rates}; recall {ours:.3f}, pgvector {theirs:.3f} at ef {ef}"
        report(
            f"HTTP, 8 clients, {len(dataset.vectors):,}, {way}",
            "FastAPI with pgvector",
            seconds,
            peer,
            note=note,
        )


def restart_and_memory(dataset, data_dir):
    """Measure the time from a start to the first response, and the anonymous memory while serving."""
    bodies = bodies_of(dataset)

    def first_response():
        start = time.perf_counter()
        with serving(data_dir, port := free_port()) as process:
            send_all(port, bodies[:1])
            seconds = time.perf_counter() - start
            send_all(port, bodies * 10, 8)
            pids = [process.pid, *(child.pid for child in psutil.Process(process.pid).children())]
            statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return seconds, sum(map(int, re.findall(r"RssAnon:\s+(\d+)", statuses))) / 1024

    restarts, mebibytes = np.array([first_response() for _ in range(3)]).T
    shutil.rmtree(data_dir / "index")
    report("Restart to first answer", "rebuilding the index", restarts, first_response()[0], "s")
    report(
        "Own memory while serving", "FAISS flat's vectors", mebibytes, dataset.vectors.nbytes / 2**20, "MiB"
    )
