"""Importing from a bucket, and extracting on a Ray cluster."""

import json
import subprocess
import sys

from tests.support.cluster import QUIET, two_nodes
from tests.support.pictures import jpeg, write_files
from tests.support.service import C, Service, command, environment, eventually, ok

FROM_ANOTHER_MACHINE = """
import functools, sys, ray
from ray._private import services
from likelens.app.runtime import Runtime, Settings
from likelens.app.services.imports.ray_reading import on_ray

services.find_gcs_addresses = functools.cache(set)  # no process of the cluster is in sight
for gpus in on_ray(sys.argv[1], Runtime(Settings()).collection("c"), lambda *_: len(ray.get_gpu_ids()), [0]):
    print(gpus, sum(node["Alive"] and "CPU" not in node["Resources"] for node in ray.nodes()))
"""


def start_import(*arguments, **settings):
    arguments = command("import", *arguments, "--json")
    return subprocess.Popen(arguments, env=environment(**settings) | QUIET, stdout=subprocess.PIPE, text=True)


def summary(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return {name: value for name, value in json.loads(output).items() if value and name != "folder"}


def vectors(service, collection):
    images = f"/v1/collections/{collection}/images"
    listed = ok(service.http.get(images, params={"limit": 2_000}))["items"]
    found = (ok(service.http.get(f"{images}/{item['id']}", params={"vector": True})) for item in listed)
    return {image["metadata"]["path"]: image["features"] for image in found}


def test_a_bucket_is_read_in_place_and_synchronised(s3, tmp_path):
    store, settings = s3.store("kept"), {"data_dir": tmp_path, **s3.settings}
    for path, data in {
        "a/1.jpg": jpeg(1),
        "a/2.jpg": jpeg(2),
        "3.jpg": jpeg(3),
        ".hidden/4.jpg": jpeg(4),
    }.items():
        store.put(path, data)
    assert summary(start_import("s3://test/kept/", "-c", "c", **settings)) == {"added": 3}
    store.put("b/1.jpg", jpeg(1))
    store.delete(["a/1.jpg", "a/2.jpg"])
    assert summary(start_import("s3://test/kept", "-c", "c", **settings)) == {
        "moved": 1,
        "removed": 1,
        "unchanged": 1,
    }
    service = Service(**settings)
    [moved] = ok(service.http.get(f"{C}/images", params={"filter": '{"folder": "b"}'}))["items"]
    assert service.http.get(f"{C}/images/{moved['id']}/original").content == jpeg(1)
    service.stop()


def test_ray_gives_the_local_vectors_though_the_import_and_a_node_are_killed(s3, tmp_path):
    count, settings = 900, {"data_dir": tmp_path / "data", **s3.settings}
    files = {f"{n}.jpg": jpeg(n, size=(1_200, 900)) if n < 30 else None for n in range(count)}
    files = {path: files[f"{n % 30}.jpg"] + b"%d" % n for n, path in enumerate(files)} | {"bad.jpg": b"junk"}
    photos = write_files(tmp_path / "photos", dict(list(files.items())[: count // 2]))
    s3.store("ray").put("0.jpg", files["0.jpg"])
    service = Service(**settings)
    service.create()
    with two_nodes() as nodes:
        on_ray = (photos, "-c", "c", "--ray", nodes.address)
        with start_import(*on_ray, **settings) as first:
            eventually(service.count)
            first.kill()
        begun = service.count()
        write_files(photos, dict(list(files.items())[count // 2 :]))  # so the second has work in any case
        second = start_import(*on_ray, **settings)
        eventually(lambda: service.count() > begun)
        nodes.kill_one()
        done = summary(second)
        assert (done["added"] + done["unchanged"], done["skipped"][0]["path"]) == (count, "bad.jpg")
        assert summary(start_import("s3://test/ray", "-c", "bucket", "--ray", nodes.address, **settings)) == {
            "added": 1
        }
        script = [sys.executable, "-c", FROM_ANOTHER_MACHINE, nodes.address]
        printed = subprocess.check_output(script, env=environment(**settings) | QUIET, text=True)
        assert printed.split()[-2:] == ["1", "1"], "a GPU for the task, and a node of its own that takes none"
    assert summary(start_import(photos, "-c", "local", "--exclude", "???.jpg", **settings))["added"] == 100
    local, spread = vectors(service, "local"), vectors(service, "c")
    assert len(spread) == count
    assert {path: spread[path] for path in local} == local
    assert vectors(service, "bucket") == {"0.jpg": local["0.jpg"]}
    service.stop()
