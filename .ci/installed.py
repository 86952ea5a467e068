"""Follow the Dockerfile's own steps in a scratch folder, and run the main job on what they install.

This needs no Docker engine. Pip builds a wheel on the way, so it also shows that the wheel is whole.
Differences from the image: its folders lie under the scratch folder, it keeps the user and the downloaded
model of this machine, and it listens on a free loopback port.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx2
from platformdirs import user_cache_path

PROJECT = Path(__file__).parent.parent
sys.path.insert(0, str(PROJECT))

from tests.support.pictures import COLOURS, PATTERNS, jpeg  # noqa: E402
from tests.support.service import bearer, eventually, ids, ok  # noqa: E402

root = Path(sys.argv[1]).resolve()
with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
text = (PROJECT / "Dockerfile").read_text().replace("\\\n", " ")
text = re.sub(r"(?<![\w/])/(opt/likelens|data|models|source)", rf"{root}/\1", text)
text = text.replace("0.0.0.0", "127.0.0.1").replace("8000", str(port))
build, image = (
    [line.split(" ", 1) for line in s.splitlines() if line[:1].isupper()] for s in text.split("\nFROM")
)

env = {name: value for name, value in os.environ.items() if not name.startswith(("LIKELENS_", "PYTHON"))}
env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
for word, rest in build:
    if word == "ARG":
        env.update([rest.split("=", 1)])
    elif word == "WORKDIR":
        (work := Path(rest)).mkdir(parents=True)
    elif word == "COPY":
        *sources, target = rest.split()
        (work / target).mkdir(parents=True, exist_ok=True)
        for source in map(PROJECT.joinpath, sources):
            if source.is_dir():
                shutil.copytree(source, work / target, dirs_exist_ok=True)
            else:
                shutil.copy(source, work / target)
    elif word == "RUN":  # with pip's cache, which changes only how long it takes
        subprocess.run(rest.replace("--no-cache-dir", ""), shell=True, cwd=work, env=env, check=True)
shutil.rmtree(work)

steps = dict(image)
env |= dict(pair.replace("$PATH", env["PATH"]).split("=", 1) for pair in steps["ENV"].split())
env["LIKELENS_CACHE_DIR"] = str(user_cache_path("likelens"))
health_check = json.loads(steps["HEALTHCHECK"].split("CMD ")[1])
server = subprocess.Popen(json.loads(steps["CMD"]), cwd=root, env=env)
try:
    eventually(lambda: not subprocess.run(health_check, env=env, capture_output=True).returncode)
    key = (root / "data" / "admin.key").read_text().strip()
    http = httpx2.Client(
        base_url=f"http://127.0.0.1:{port}", headers=bearer(key), timeout=600, trust_env=False
    )
    assert "<script" in http.get("/").text
    assert ok(http.post("/v1/collections", json={"name": "c"}), 201)["features"] == "dinov2"
    colours = {str(n): list(COLOURS)[n % 4] for n in range(96)}
    for id, colour in colours.items():
        picture = jpeg(int(id), colour, PATTERNS[int(id) % 3])
        ok(http.post("/v1/collections/c/images", files={"file": picture}, data={"id": id}), 201)

    def search(seed, colour):
        files = {"file": jpeg(seed, colour, PATTERNS[seed % 3])}
        return ok(http.post("/v1/collections/c/search/upload", files=files, data={"options": '{"k": 20}'}))

    def hits():
        return sum(
            colours[id] == colour for n, colour in enumerate(COLOURS) for id in ids(search(500 + n, colour))
        )

    before = hits()
    for seed, colour in enumerate([*COLOURS] * 3, 1_000):
        page = search(seed, colour)
        marks = {"relevant": [id for id in ids(page) if colours[id] == colour]}
        marks["irrelevant"] = [id for id in ids(page) if colours[id] != colour]
        assert ids(
            ok(http.post("/v1/collections/c/feedback", json={"search_id": page["search_id"], **marks}))
        )
    job = ok(http.post("/v1/admin/collections/c/retrain"), 202)["job_id"]
    result = eventually(lambda: ok(http.get(f"/v1/jobs/{job}"))["result"])
    assert result["went_live"], result
    assert hits() > before
    print(f"The installed package runs the main job: {before} of 80 right before retraining, {hits()} after.")
finally:
    server.terminate()
    server.wait()
