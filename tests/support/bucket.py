"""A real S3 server (SeaweedFS) on loopback."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from likelens.app.settings import Settings
from likelens.app.storage.files.buckets import open_bucket
from tests.support.service import eventually

_COMPOSE = Path(__file__).parents[2] / "docker-compose.scaled.yml"
_PORTS = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def claim_ports(count, claims):
    """Ports that stay free while the server is down.

    They lie below those that the system hands to outgoing connections. A UDP socket of the same number,
    held in `claims`, keeps other test processes off each.
    """
    ports = []
    for port in range(20_000, 32_768):
        with suppress(OSError):
            claims.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
            ports.append(port)
        if len(ports) == count:
            break
    return ports


class S3:
    """It has the bucket `test`, which SeaweedFS makes at an admin's first write."""

    def __init__(self, folder):
        if not shutil.which("weed"):
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("SeaweedFS is not installed: micromamba install -c conda-forge seaweedfs")
        self.folder, self.claims = folder, ExitStack()
        self.ports = dict(zip(_PORTS, claim_ports(len(_PORTS), self.claims), strict=True))
        self.settings = {
            "s3_endpoint": f"http://127.0.0.1:{self.ports['-s3.port']}",
            "s3_access_key": "tests",
            "s3_secret_key": "the-secret-of-the-tests",
        }
        self.start()

    def start(self):
        """Run the compose file's command, with other ports and smaller volumes."""
        command = re.search("command: (server .*)", _COMPOSE.read_text())[1].split()
        assert {"-ip.bind=127.0.0.1", "-master.telemetry=false"} <= set(command)
        assert all(flag.endswith("=127.0.0.1") for flag in command if "bind" in flag)
        options = {"-dir": self.folder, "-volume.preStopSeconds": 0}
        options |= {"-master.volumeSizeLimitMB": 64, "-volume.max": 50, "-master.electionTimeout": "1s"}
        flags = [f"{name}={value}" for name, value in (options | self.ports).items()]
        keys = {"AWS_ACCESS_KEY_ID": "tests", "AWS_SECRET_ACCESS_KEY": self.settings["s3_secret_key"]}
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                ["weed", *command, *flags],
                cwd=self.folder,
                env=os.environ | keys,
                stdout=log,
                stderr=log,
            )

        def takes_writes():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(Exception):
                return self.store().put("ready", b"x" * 5_000)

        eventually(takes_writes)

    def store(self, prefix=""):
        return open_bucket(f"s3://test/{prefix}", Settings(**self.settings))

    def stop(self):
        self.process.kill()
        self.process.wait()
