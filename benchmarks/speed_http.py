"""Real servers on loopback: requests a second beside pgvector, memory and restarts."""

import asyncio
import os
import re
import shutil
import socket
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

from benchmarks.million import metadata, recall
from benchmarks.ratios import ROUNDS, cheapest_equal, report, timed
from benchmarks.speed_engine import cli, found_rows, load_likelens
from tests.support.postgres import Postgres

SEARCH = "/v1/collections/default/search"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(process, port):
    try:
        while True:
            assert process.poll() is None
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.01)
        yield process
    finally:
        process.terminate()
        process.wait()


def serving(data_dir, port, *options, **settings):
    process = cli(data_dir, "serve", "--port", port, *options, settings=settings, stderr=subprocess.DEVNULL)
    return running(process, port)


def bodies_of(million):
    return [orjson.dumps({"vector": query}, option=orjson.OPT_SERIALIZE_NUMPY) for query in million.queries]


def send_all(port, bodies, clients=1, until=None):
    """The answers and their seconds. A bare client, since it shares the cores with the server.

    With `until`, the bodies are sent over and over until it is true.
    """
    head = f"POST {SEARCH} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer benchmark\r\n"
    head += "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n"

    async def client(own):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        answers = []
        while not until() if until else len(answers) < len(own):
            body, start = own[len(answers) % len(own)], time.perf_counter()
            writer.write(head.encode() % len(body) + body)
            headers = await reader.readuntil(b"\r\n\r\n")
            assert headers.startswith(b"HTTP/1.1 200"), headers
            answer = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
            answers.append((answer, time.perf_counter() - start))
        writer.close()
        return answers

    async def together():
        return await asyncio.gather(*(client(bodies[at::clients]) for at in range(clients)))

    return [answer for answers in uvloop.run(together()) for answer in answers]


def recall_at(port, million, truth):
    return recall(
        [found_rows(orjson.loads(answer)) for answer, _ in send_all(port, bodies_of(million))], truth
    )


def load_pgvector(million, url):
    with psycopg.connect(url, autocommit=True) as connection:
        width = million.vectors.shape[1]
        connection.execute("CREATE EXTENSION vector")
        connection.execute(f"CREATE TABLE items (id int8, embedding vector({width}), metadata jsonb)")
        connection.execute("ALTER TABLE items ALTER embedding SET STORAGE PLAIN")
        with connection.cursor().copy("COPY items FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(["int8", "bytea", "jsonb"])
            for row, vector in enumerate(million.vectors):
                copy.write_row(
                    (row, struct.pack(">HH", width, 0) + vector.astype(">f4").tobytes(), metadata(row))
                )
        connection.execute("SET maintenance_work_mem = '2GB'")
        connection.execute("CREATE INDEX ON items USING hnsw (embedding vector_ip_ops)")
        connection.execute("VACUUM ANALYZE items")


@contextmanager
def pgvector(million, programs):
    """The peer's database, and an empty one on the same server."""
    postgres = Postgres(programs)
    try:
        url = postgres.new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("ALTER SYSTEM SET shared_buffers = '2GB'")
        postgres.stop()
        postgres.start()
        load_pgvector(million, url)
        yield url, postgres.new_database()
    finally:
        postgres.remove()


def seconds_a_request(port, bodies):
    """With 8 clients, for 3 seconds."""
    end = time.perf_counter() + 3
    seconds, answers = timed(send_all, port, bodies, 8, lambda: time.perf_counter() > end)
    return seconds / len(answers)


def requests_a_second(million, work, url, own_url):
    """Each side runs with one process and with two. Postgres uses all cores either way. The peer's best counts."""
    truth, bodies, own = million.truth(), bodies_of(million), {}
    with ExitStack() as servers:
        for database, settings in (("SQLite", {}), ("Postgres", {"database_url": own_url})):
            load_likelens(million, data_dir := work / f"http-{database}", settings)
            for processes in (1, 2):
                port = own[f"on {database}, --processes {processes}"] = free_port()
                servers.enter_context(serving(data_dir, port, "--processes", processes, **settings))
                seconds_a_request(port, bodies)
        ours, shares = min(recall_at(port, million, truth) for port in own.values()), {}
        with psycopg.connect(url) as connection:
            for ef in (20, 28, 40, 56, 80, 112, 160, 224, 320, 448):
                connection.execute(f"SET hnsw.ef_search = {ef}")
                sql = "SELECT id FROM items ORDER BY embedding <#> %s::vector LIMIT 20"
                found = [
                    connection.execute(sql, [str(query.tolist())]).fetchall() for query in million.queries
                ]
                shares[ef] = recall(found, truth)
                if shares[ef] > ours:
                    break
        ef = cheapest_equal(shares, ours)
        env = os.environ | {"PEER_DATABASE": url, "PGOPTIONS": f"-c hnsw.ef_search={ef}"}
        command = [sys.executable, "-m", "uvicorn", "benchmarks.pgvector_app:app", "--log-level", "warning"]
        ports = list(own.values())
        for workers in (1, 2):
            ports.append(free_port())
            options = ["--port", str(ports[-1]), "--workers", str(workers)]
            servers.enter_context(running(subprocess.Popen([*command, *options], env=env), ports[-1]))
            theirs = recall_at(ports[-1], million, truth)
        times = np.array([[seconds_a_request(at, bodies) for at in ports] for _ in range(ROUNDS)]).T
    peer = min(times[len(own) :], key=np.median)
    for way, seconds in zip(own, times, strict=False):
        rates = f"{1 / np.median(seconds):.0f} and {1 / np.median(peer):.0f} a second"
        note = f"{rates}; recall {ours:.3f}, pgvector {theirs:.3f} at ef {ef}"
        report(
            f"HTTP, 8 clients, {len(million.vectors):,}, {way}",
            "FastAPI with pgvector",
            seconds,
            peer,
            note=note,
        )


def restart_and_memory(million, data_dir):
    bodies = bodies_of(million)

    def first_answer():
        start = time.perf_counter()
        with serving(data_dir, port := free_port()) as process:
            send_all(port, bodies[:1])
            seconds = time.perf_counter() - start
            send_all(port, bodies * 10, 8)
            pids = [process.pid, *(child.pid for child in psutil.Process(process.pid).children())]
            statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in pids)
        return seconds, sum(map(int, re.findall(r"RssAnon:\s+(\d+)", statuses))) / 1024

    restarts, mebibytes = np.array([first_answer() for _ in range(3)]).T
    shutil.rmtree(data_dir / "index")
    report("Restart to first answer", "rebuilding the index", restarts, first_answer()[0], "s")
    report(
        "Own memory while serving", "FAISS flat's vectors", mebibytes, million.vectors.nbytes / 2**20, "MiB"
    )
