"""Two Ray nodes on loopback, in a process of their own: python -m tests.support.cluster

It prints the cluster's address, kills the second node at the first line on its input, and stops at the end.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # loopback addresses only
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(16),
}
"""The environment of the nodes, and of whoever uses them."""


class Nodes:
    def __init__(self, process):
        self.process = process
        self.address = process.stdout.readline().strip()
        assert self.address.startswith("127.0.0.1:"), self.address

    def kill_one(self):
        self.process.stdin.write("kill\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "killed\n"


@contextmanager
def two_nodes():
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Without this file Ray asks the cloud providers' metadata addresses where it runs, statistics or not.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        env = os.environ | QUIET | {"HOME": home, "RAY_TMPDIR": home}
        env["LIKELENS_PROVIDERS"] = "CUDAExecutionProvider"  # Ray only counts GPUs, and `classic` needs none
        env.setdefault("LIKELENS_CACHE_DIR", str(user_cache_path("likelens")))
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        start = [sys.executable, "-m", __name__]
        with subprocess.Popen(start, env=env, cwd=Path(__file__).parents[2], **pipes) as process:
            yield Nodes(process)


def main():
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(
        initialize_head=True, head_node_args={"include_dashboard": False, "no_monitor": True, **node}
    )
    try:
        second = cluster.add_node(**node)
        print(cluster.address, flush=True)
        if sys.stdin.readline():
            cluster.remove_node(second, allow_graceful=False)
            print("killed", flush=True)
            sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
